package printable

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text" \ 模型`: `plain "text" \ 模型`,
		"two\nlines\r":      `two\nlines\r`,
		"\x1b[2J\u009b":     `\x1b[2J\u009b`,
		"caf\xe9":           `caf\xe9`,
		"\u202eexe.txt":     `\u202eexe.txt`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %s, want %s", text, got, want)
		}
	}
}
