package settings

import "testing"

func TestListenAddress(t *testing.T) {
	for typed, want := range map[string]string{
		"": "", " :7000\n": ":7000", "7000": ":7000", "0.0.0.0": "0.0.0.0:0", "host:1": "host:1",
		"::": "[::]:0", "[::1]": "[::1]:0", "[::1]:7": "[::1]:7",
	} {
		if got := Address(typed); got != want {
			t.Errorf("Address(%q) = %q, want %q", typed, got, want)
		}
	}
}
