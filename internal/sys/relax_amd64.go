package sys

// Relax belongs between two looks at a word that another core is about to write. On a Xeon a loop
// without it sees the store later.
func Relax()
