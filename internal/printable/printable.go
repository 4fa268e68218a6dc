// Package printable makes text from elsewhere safe to show on a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Line escapes, as Go does, every control character and every byte that isn't UTF-8.
func Line(text string) string {
	var line strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && r != utf8.RuneError {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return line.String()
}
