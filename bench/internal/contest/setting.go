package contest

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// A Setting is environment variables and flags for a program, as they would be typed.
type Setting string

// Defaults is no setting.
const Defaults Setting = ""

var (
	variable = regexp.MustCompile(`^[A-Z][A-Z0-9_]*=`)
	// tuning matches the variables that would change a measured program behind the tables' back.
	tuning = regexp.MustCompile(`^(UCX_|NIXL_|MC_|FERRY_|RSYNC_|TAR_OPTIONS=|PYTHON)`)
)

// String is the setting's cell in a table.
func (s Setting) String() string {
	if s == Defaults {
		return "the defaults"
	}
	return "`" + string(s) + "`"
}

// With adds words. Of two equal variables or flags, the later counts.
func (s Setting) With(more Setting) Setting {
	return Setting(strings.TrimSpace(string(s + " " + more)))
}

// Split parts the variables from the flags.
func (s Setting) Split() (variables, flags []string) {
	for word := range strings.FieldsSeq(string(s)) {
		if variable.MatchString(word) {
			variables = append(variables, word)
		} else {
			flags = append(flags, word)
		}
	}
	return variables, flags
}

// Environment is this process's, with variables in place of any that tune a measured program.
func Environment(variables ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), tuning.MatchString), variables...)
}
