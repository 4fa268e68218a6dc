//go:build linux && cuda

package rc_test

import (
	"bytes"
	"crypto/rand"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/testkit/cudauser"
	"github.com/ferry/ferry/internal/testkit/fakeverbs"
)

func TestGPUsMeetTheNICDirectlyOrElseThroughBuffers(t *testing.T) {
	const size, skew = 3 << 20, 100
	for name, c := range map[string]struct {
		noDMABuf, peerMem int
		kinds             [2]cudauser.Kind
		prot              ferry.Prot
		dmaBufs           int
		whyPacked         string
	}{
		"dma-buf":    {dmaBufs: 2},
		"peermem":    {noDMABuf: 1, peerMem: 1},
		"neither":    {noDMABuf: 1, whyPacked: "dma-buf (cuMemGetHandleForAddressRange: CUDA_ERROR_NOT_SUPPORTED) or the module nvidia-peermem"},
		"write-only": {prot: ferry.RemoteWrite, dmaBufs: 2, whyPacked: "write-only"},

		"managed here":  {peerMem: 1, kinds: [2]cudauser.Kind{0: cudauser.Managed}, dmaBufs: 1, whyPacked: "managed memory"},
		"managed there": {peerMem: 1, kinds: [2]cudauser.Kind{1: cudauser.Managed}, dmaBufs: 1, whyPacked: "managed memory"},
	} {
		t.Run(name, func(t *testing.T) {
			cudauser.NoDMABuf.Set(c.noDMABuf)
			cudauser.PeerMem.Set(c.peerMem)
			r := newRig(t)
			r.BesideGPUs(cudauser.Symbol("double_for_nic"))
			user, err := cudauser.Open(0)
			must(t, err)
			t.Cleanup(user.Close)
			var pointers [2]uintptr
			configs := [2]ferry.Config{r.config("rdma", on("fake0")), r.config("rdma", on("fake1"))}
			for i := range pointers {
				start, free, err := user.Alloc(c.kinds[i], 2*size)
				must(t, err)
				t.Cleanup(func() { must(t, free()) })
				pointers[i], configs[i].Drivers = start+size/3+skew, append(configs[i].Drivers, cuda.New(nil))
			}
			r.connect(configs[0], configs[1])
			blocks := func(agent *ferry.Agent, pointer uintptr, prot ferry.Prot) ferry.Blocks {
				region, err := agent.RegisterGPU(pointer, size, &ferry.RegionOptions{Prot: prot})
				must(t, err)
				list, err := ferry.NewList(region.Key().Span())
				must(t, err)
				return list.All()
			}
			local, remote := blocks(r.near, pointers[0], 0), blocks(r.far, pointers[1], c.prot)
			for from, op := range []ferry.Op{ferry.Write, ferry.Read} {
				if op == ferry.Read && c.prot != 0 {
					continue
				}
				sent, got, flushes := make([]byte, size), make([]byte, size), cudauser.Flushes.Count()
				_, _ = rand.Read(sent)
				must(t, user.Upload(pointers[from], sent))
				transfer, err := r.peer.NewTransfer(ferry.Request{Op: op, Local: local, Remote: remote})
				must(t, err)
				must(t, transfer.Post(r.ctx))
				must(t, transfer.Wait())
				must(t, user.Download(got, pointers[1-from]))
				r.wantRoute(transfer.Stats(), "rdma", "rdma/zero-copy", c.whyPacked)
				if flushed := cudauser.Flushes.Count() > flushes; !bytes.Equal(got, sent) || flushed != (op == ferry.Read && c.whyPacked == "") {
					t.Errorf("a %v: right bytes %v, flushed %v", op, bytes.Equal(got, sent), flushed)
				}
			}
			r.wantCount(fakeverbs.DMABufs, "dma-bufs", c.dmaBufs)
		})
	}
}
