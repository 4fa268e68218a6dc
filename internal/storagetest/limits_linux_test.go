package storagetest

import (
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func TestASizeLimit(t *testing.T) {
	const size = 6 << 40 // no object may be so large
	onEveryKind(t, placements(), func(r *rig) {
		r.put("vast", noise(0, 10))
		key := r.region("vast", options{size: size}).Key()
		err := testkit.Under(r, syscall.RLIMIT_FSIZE, 64*mib, func() error { return r.move(save, key.Span(), r.store(size, endless).Span()) })
		r.wantFailure(err, ferry.ErrLimit, "vast", strconv.FormatInt(size, 10))
		r.wantBytes("the storage", r.get("vast"), noise(0, 10))
	})
}

// The blocks go round all of the files twice, as the layers of a cache do.
func TestAThousandInOneTransfer(t *testing.T) {
	const count, half, spare = 1000, 1500, 64
	onEveryKind(t, []placement{overTCP}, func(r *rig) {
		held := openDescriptors(r)
		names, regions, spans := make([]string, count), make([]*ferry.Region, count), make([]ferry.Span, 2*count)
		for i := range count {
			names[i] = strconv.Itoa(i)
			regions[i] = r.region(names[i], options{size: 2 * half})
			spans[i] = ferry.Span{Key: regions[i].Key(), Len: half}
			spans[count+i] = ferry.Span{Key: regions[i].Key(), Offset: half, Len: half}
		}
		if f, ok := r.shelf.(*folder); ok {
			held += len(f.lent)
		}
		content, memory := noise(0, 2*count*half), guards(2*count*half)
		withFewDescriptors := func(d direction, bytes []byte) {
			request := r.request(d, r.blocks(spans...), r.blocks(ferry.Span{Key: r.memory(bytes), Len: half, Stride: half, Count: 2 * count}))
			testkit.Must(r, testkit.Under(r, syscall.RLIMIT_NOFILE, uint64(held+spare), func() error { return r.run(request) }))
		}
		withFewDescriptors(save, content)
		withFewDescriptors(load, memory)
		r.wantBytes("the memory", memory, content)

		for i := 0; i < count; i += 111 {
			r.wantBytes(names[i], r.get(names[i]), append(content[i*half:][:half:half], content[(count+i)*half:][:half]...))
		}
		for _, region := range regions {
			testkit.Must(r, region.Close(r.ctx))
		}
	})
}

func openDescriptors(r *rig) int {
	open, err := os.ReadDir("/proc/self/fd")
	testkit.Must(r, err)
	return len(open)
}
