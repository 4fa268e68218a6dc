//go:build linux

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// A journal has what happened in this storm and the last, and what went wrong.
type journal struct {
	mu             sync.Mutex
	earlier, lines []string
	complaints     map[string][]string
	// failed closes with the first complaint.
	failed chan struct{}
}

func (j *journal) add(format string, args ...any) {
	line := time.Now().Format("15:04:05.000000 ") + fmt.Sprintf(format, args...)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) turnPage() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.earlier, j.lines = j.lines, nil
}

func (j *journal) complain(who, line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.complaints == nil {
		j.complaints = map[string][]string{}
		close(j.failed)
	}
	if j.complaints[who] = append(j.complaints[who], line); len(j.complaints[who]) == 1 {
		j.lines = append(j.lines, time.Now().Format("15:04:05.000000 ")+"FAILED at "+who+": "+line)
	}
}

// String ends with the complaints, since a log may be cut to its last lines.
func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	var text strings.Builder
	fmt.Fprintf(&text, "== the last two storms\n%s\n", strings.Join(slices.Concat(j.earlier, j.lines), "\n"))
	for _, who := range slices.Sorted(maps.Keys(j.complaints)) {
		fmt.Fprintf(&text, "== %s\n%s\n", who, strings.Join(j.complaints[who], "\n"))
	}
	return text.String()
}
