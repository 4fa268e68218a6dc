package perftest

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	const (
		warning  = "[1766689964.1] [host:7:0] perftest.c:900 UCX WARN one, two\n"
		headings = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
		figures  = "2000000,0.320,0.364,0.348,20.96,21.93,2747906,2874276\n"
	)
	if got, err := parse(warning + headings + warning + figures + warning); got != 2874276 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, output := range []string{"", headings, figures, headings + figures[:20], headings + "0,0,0,0,0,0,0,-nan\n"} {
		if got, err := parse(output); err == nil {
			t.Errorf("got %v from %q, want an error", got, output)
		}
	}
}

func TestASettingComesAfterWhatItOverrules(t *testing.T) {
	work := Work{Test: "tag_bw", Transport: "tcp", Size: 1 << 20, Window: 32, Time: time.Second, Iteration: time.Millisecond}
	variables, flags := work.call("UCX_TLS=posix -O 4")
	want := "UCX_NET_DEVICES=lo UCX_TLS=tcp UCX_TLS=posix -t tag_bw -s 1048576 -O 32 -n 1000 -w 200 -f -v -O 4"
	if got := strings.Join(slices.Concat(variables, flags), " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
