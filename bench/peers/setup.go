package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/ferry/ferry/bench/internal/netns"
	"github.com/ferry/ferry/bench/internal/report"
)

// setup says what was measured, and on what.
func (b *bench) setup(ctx context.Context) report.Table {
	t := report.Table{
		Title:   "Setup",
		Note:    "Everything runs on loopback, in a network namespace of its own. A GB is 10⁹ bytes.",
		Columns: []string{"Part", "Version"},
	}
	t.Add("Processor", fmt.Sprintf("%d cores of %s (%s)", runtime.NumCPU(), findIn("/proc/cpuinfo", `model name\s*: (.*)`), runtime.GOARCH))
	t.Add("Linux", findIn("/proc/sys/kernel/osrelease", `([\d.]+)`))
	t.Add("Transparent huge pages", findIn("/sys/kernel/mm/transparent_hugepage/enabled", `\[(.*)\]`))
	t.Add("TCP's congestion control", findIn(netns.CongestionControl, `(\w+)`))
	commit, err := command(ctx, "git", "-C", b.module, "describe", "--always", "--dirty").text()
	if err != nil {
		commit = unknown
	}
	t.Add("ferry", commit+", built with "+runtime.Version())
	for _, pin := range slices.Concat(wheelPeers, condaPeers) {
		name, version, _ := strings.Cut(pin, "=")
		t.Add("`"+name+"`", strings.TrimPrefix(version, "="))
	}
	return t
}

const unknown = "unknown"

// findIn returns the pattern's first group.
func findIn(file, pattern string) string {
	text, _ := os.ReadFile(file) // what can't be read is unknown
	if found := regexp.MustCompile(pattern).FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return unknown
}
