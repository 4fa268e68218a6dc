// Package doctest holds the manual to the code. Its tests run the examples and the README's commands, follow the
// links, and look for the names, messages and packages that the pages cite.
//
// Each block of Go needs a place in testdata: a line "//block PAGE N" for the page's Nth, after the variables that
// it takes and before the checks of what it did. Those in run are run. Those in compile need a cloud, etcd or a GPU.
package doctest
