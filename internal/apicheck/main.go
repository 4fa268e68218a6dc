// Command apicheck compares a module's public packages with their record in api/go. scripts/api-check runs it.
//
// The record is Go declarations without bodies, one file for each package. Unlike the compiler's export
// data, which apidiff usually reads, they can be reviewed, and every later Go can read them.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	record := flag.Bool("record", false, "record the additions, unless there is a break")
	flag.Parse()
	if err := check(".", *record); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(root string, record bool) error {
	m, err := loadModule(root)
	if err != nil {
		return err
	}
	if err := m.checkRules(); err != nil {
		return err
	}
	present, err := m.declare()
	if err != nil {
		return err
	}
	folder := filepath.Join(root, "api", "go")
	recorded, err := readRecord(folder)
	if err != nil || maps.Equal(recorded, present) {
		return err
	}
	breaks, additions, err := m.compare(recorded, present)
	switch {
	case err != nil:
		return err
	case len(breaks) > 0:
		return errors.New(list("These changes break the Go API that api/go promises:", breaks))
	case record:
		return present.write(folder)
	}
	return errors.New(list("api/go is behind, and nothing breaks. To support this for good, run scripts/api-check --record", additions))
}

func list(heading string, items []string) string {
	return strings.Join(append([]string{heading}, items...), "\n  ")
}
