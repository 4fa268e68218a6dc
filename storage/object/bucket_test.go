package object_test

import (
	"errors"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage/object"
)

func TestErrorsAreFerrys(t *testing.T) {
	_, making := object.New(nil, nil)
	_, opening := new(object.Bucket).Open(t.Context(), nil, "key", nil)
	_, asking := new(object.Bucket).Stat(t.Context(), nil)
	for op, err := range map[string]error{"open bucket": making, "open object": opening, "stat objects": asking} {
		testkit.Want(t, err, ferry.ErrInvalid)
		if failure, ok := errors.AsType[*ferry.Error](err); !ok || failure.Op != op {
			t.Errorf("%s gave %#v", op, err)
		}
	}
}
