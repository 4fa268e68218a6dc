package route

import (
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/commas"
	"github.com/ferry/ferry/internal/fault"
)

// words splits names in any case, at commas, spaces, and the plus signs of a Set's own text.
func words(list []string) []string {
	return commas.Split(strings.ReplaceAll(strings.Join(list, " "), "+", " "))
}

// named returns the routes that a word stands for, or none.
func named(word string) Set {
	if strings.EqualFold(word, "shm") {
		return Shm
	}
	if r := slices.Index(names[:], strings.ToLower(word)); r >= 0 {
		return 1 << r
	}
	return 0
}

// Parse reads Config.Transports.
func Parse(transports []string) (Set, error) {
	var set Set
	for _, word := range words(transports) {
		routes := named(word) & All
		if routes == 0 {
			return 0, fault.New(fault.ErrInvalid, "%q is not a transport; there are shm, %s", word, strings.Join(names[Map:], ", "))
		}
		set |= routes
	}
	if set == 0 {
		return All, nil
	}
	return set, nil
}

// ParseBarred reads Request.Routes, and returns the routes that it rules out.
func ParseBarred(list []string) (Set, error) {
	if len(list) == 0 {
		return 0, nil
	}
	var demanded, forbidden Set
	for _, word := range words(list) {
		name, forbids := strings.CutPrefix(word, "^")
		switch routes := named(name); {
		case routes == 0:
			return 0, fault.New(fault.ErrInvalid, "Routes has %q, which is not a route; there are shm, %s", word, strings.Join(names[:], ", "))
		case forbids:
			forbidden |= routes
		case forbidden != 0: // UCX would forbid it too
			return 0, fault.New(fault.ErrInvalid, "Routes has %q after a forbidden route; write ^%s to forbid it, or put it first to demand it", word, word)
		default:
			demanded |= routes
		}
	}
	if demanded != 0 {
		forbidden |= every &^ demanded
	}
	if forbidden == every {
		return 0, fault.New(fault.ErrInvalid, "Routes %q leaves no route", list)
	}
	return forbidden, nil
}
