package s3url

import (
	"testing"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/testkit"
)

func TestParse(t *testing.T) {
	for text, want := range map[string][2]string{
		"s3://b":              {"b", ""},
		"s3://b/":             {"b", ""},
		" S3://my.b-1/a/b \n": {"my.b-1", "a/b/"},
		"s3://b/a/":           {"b", "a/"},
		"s3://b/50% off?x#y":  {"b", "50% off?x#y/"},
	} {
		if name, prefix, err := parse(text); err != nil || [2]string{name, prefix} != want {
			t.Errorf("%q gave %q, %q, %v", text, name, prefix, err)
		}
	}
	for _, text := range []string{"", "s3:", "s3://", "s3:///a", "s3://user@b/a", "s3://b:9000/a", "s3://b?region=x", "s3://b/\xff", "gs://b"} {
		_, _, err := parse(text)
		testkit.Want(t, err, fault.ErrInvalid)
	}
}
