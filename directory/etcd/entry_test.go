package etcd

import "testing"

// A fleet is upgraded one agent at a time, so every release must agree on these bytes.
func TestTheWrittenForm(t *testing.T) {
	for want, r := range map[string]record{
		`{"version":1,"ticket":"T","holder":"H","place":"P"}`: {Version: recordVersion, Ticket: "T", Holder: "H", Place: "P"},
		`{"version":1,"ticket":"T","holder":"H"}`:             {Version: recordVersion, Ticket: "T", Holder: "H"},
	} {
		if got := r.encode(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A release that tried another socket would take a live holder for dead, and its name away.
func TestTheLifelinesAddress(t *testing.T) {
	if got := lifeline("H"); got.Net != "unixgram" || got.Name != "@ferry-holder-H" {
		t.Errorf("got %s %s", got.Net, got.Name)
	}
}
