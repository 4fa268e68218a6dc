// Package storagetest holds the one suite that every kind of storage passes: files, with each of
// their options, and objects on a real server. It uses the public API alone, and has only tests.
package storagetest
