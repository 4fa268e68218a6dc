//go:build linux && cuda

package storagetest

import (
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/cudauser"
)

func TestSaveAndLoadAGPUsMemory(t *testing.T) {
	drivers = []ferry.Driver{cuda.New(nil)}
	defer func() { drivers = nil }()
	onEveryKind(t, placements(), func(r *rig) {
		user, err := cudauser.Open(0)
		testkit.Must(r, err)
		defer user.Close()
		region, err := r.user.AllocGPU(0, 2*severalParts, nil)
		testkit.Must(r, err)
		defer func() { testkit.Must(r, region.Close(r.ctx)) }()
		pointer, _, _ := region.GPU()
		half := func(n int64) ferry.Span {
			return ferry.Span{Key: region.Key(), Offset: n * severalParts, Len: severalParts}
		}

		content, loaded := noise(0, severalParts), guards(severalParts)
		stored := r.region("x", options{size: severalParts}).Key().Span()
		testkit.Must(r, user.Upload(pointer, content))
		testkit.Must(r, r.move(save, stored, half(0)))
		r.wantBytes("the storage", r.get("x"), content)
		testkit.Must(r, r.move(load, stored, half(1)))
		testkit.Must(r, user.Download(loaded, pointer+severalParts))
		r.wantBytes("the GPU", loaded, content)
	})
}
