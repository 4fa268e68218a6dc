package storagetest

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/storage"
)

func TestStatAnswersForEachInOrder(t *testing.T) {
	onEveryKind(t, []placement{own}, func(r *rig) {
		var names []string
		var want []storage.Info
		for i := range 70 {
			name, info := fmt.Sprintf("block %d é+%%20#", i), storage.Info{}
			if i%3 != 1 {
				r.put(name, noise(i, i))
				info = storage.Info{Exists: true, Size: int64(i)}
			}
			names, want = append(names, name), append(want, info)
		}
		tooLong := strings.Repeat("n", 2000)
		names, want = append(names, names[2], tooLong), append(want, want[2])

		got, err := r.stat(r.ctx, names)
		testkit.Must(r, err)
		if len(got) != len(names) {
			r.Fatalf("%d answers to %d names", len(got), len(names))
		}
		for i := range want {
			if !reflect.DeepEqual(got[i], want[i]) {
				r.Errorf("%q: got %+v, want %+v", names[i], got[i], want[i])
			}
		}
		if last := got[len(want)]; last.Exists || last.Err == nil || !strings.Contains(last.Err.Error(), tooLong[:100]) {
			r.Errorf("a name that is too long: got %+v, want an error with the name", last)
		}

		if got, err = r.stat(r.ctx, nil); len(got) != 0 || err != nil {
			r.Errorf("no names: got %v, %v", got, err)
		}
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		_, err = r.stat(ended, names)
		testkit.Want(r, err, context.Canceled)
	})
}
