// Package commas reads the lists that people type.
package commas

import "strings"

// Split cuts lists at commas and white space.
func Split(lists ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " "))
}
