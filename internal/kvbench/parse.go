package kvbench

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

// decimalComma finds the comma of "1,5g", which humanize would drop as it does that of "4,096".
var decimalComma = regexp.MustCompile(`,\d{0,2}(\D|$)`)

// ParseSize reads a number of bytes such as "4096", "32KiB" or "1.5 GB". A lone k, m, g or t is
// binary, as is usual for memory.
func ParseSize(text string) (int64, error) {
	size := strings.ToLower(strings.TrimSpace(text))
	if strings.TrimRight(size, "kmgt") != size {
		size += "ib"
	}
	n, err := humanize.ParseBytes(size)
	if err != nil || n > math.MaxInt64 || decimalComma.MatchString(size) {
		return 0, fmt.Errorf("%q is not a size such as 32KiB or 1GiB", text)
	}
	return int64(n), nil
}

// Choose returns the options that texts name, once each, in the order named. Names are as fmt
// prints the options, in any case, with commas or spaces between them; "all" names every one.
func Choose[T any](options []T, texts ...string) ([]T, error) {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = fmt.Sprint(option)
	}
	words := strings.FieldsFunc(strings.Join(texts, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(words) == 0 {
		return nil, fmt.Errorf("name at least one of %s", strings.Join(names, ", "))
	}
	var chosen []T
	taken := make([]bool, len(options))
	for _, word := range words {
		known := false
		for i, option := range options {
			if strings.EqualFold(word, names[i]) || strings.EqualFold(word, "all") {
				if known = true; !taken[i] {
					chosen, taken[i] = append(chosen, option), true
				}
			}
		}
		if !known {
			return nil, fmt.Errorf("%q is not one of %s", word, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

// A BlockSize prints as "256 B" or "4 KiB".
type BlockSize int

func (b BlockSize) String() string { return strings.Replace(byteCount(int64(b)), ".0 ", " ", 1) }
