package benchkit

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferry/ferry"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"256": 256, "256 B": 256, "32k": 32 << 10, "32K": 32 << 10, "32KiB": 32 << 10, "32kB": 32_000,
		" 1 GiB ": 1 << 30, "1g": 1 << 30, "1Gi": 1 << 30, "1.5 M": 3 << 19, "4,096": 4096,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "k", "-1", "lots", "1 parsec", "9 EiB", "99999 EiB", "1,5g", "0,25 GiB"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d, want an error", text, got)
		}
	}
}

func TestChoose(t *testing.T) {
	both := []ferry.Op{ferry.Read, ferry.Write}
	for text, want := range map[string][]ferry.Op{
		"READ, write": both, "All": both, "write read,write,": {ferry.Write, ferry.Read}, " Read ": {ferry.Read},
	} {
		if got, err := Choose(both, text); !slices.Equal(got, want) || err != nil {
			t.Errorf("Choose(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"read,copy": `"copy" is not one of read, write`, " , ": "name at least one of read, write",
	} {
		if _, err := Choose(both, text); err == nil || err.Error() != want {
			t.Errorf("Choose(%q): %v, want %s", text, err, want)
		}
	}
}

func TestParseSizes(t *testing.T) {
	for text, want := range map[string]string{
		"8,32k": "[8 B 32 KiB]", " 8 32 KIB, 1 m 1kB,": "[8 B 32 KiB 1 MiB 1,000 B]", "1.5M": "[1,536 KiB]",
	} {
		if got, err := ParseSizes(text); fmt.Sprint(got) != want || err != nil {
			t.Errorf("ParseSizes(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", " , ", "8,k", "8 lots", "8,-1"} {
		if got, err := ParseSizes(text); err == nil {
			t.Errorf("ParseSizes(%q) = %v, want an error", text, got)
		}
	}
}
