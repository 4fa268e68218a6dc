package kvbench

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/testkit/cudadouble"
)

func TestPoolsOnGPUs(t *testing.T) {
	driver := cuda.New(nil).(engine.CUDA)
	driver.Library = filepath.Join(cudadouble.Build(t), cudadouble.Library)
	agent, err := ferry.New(ferry.Config{Drivers: []ferry.Driver{driver}})
	must(t, err)
	t.Cleanup(func() { must(t, agent.Close()) })
	client, w := Within(agent), tiny
	w.Memory = CUDA.Facing(OnGPU(1))

	t.Run("each side has its GPU", func(t *testing.T) {
		for s, want := range []int{near: 0, far: 1} {
			p, err := openPool(t.Context(), agent, w, side(s), 0)
			must(t, err)
			if _, got, ok := p.regions[0].GPU(); !ok || got != want {
				t.Errorf("side %d is on GPU %d (%t), want %d", s, got, ok, want)
			}
			must(t, p.close())
		}
	})
	t.Run("a wrong byte is found", func(t *testing.T) {
		must(t, client.With(t.Context(), w, func(cache *Cache) error {
			for _, op := range bothOps {
				for _, block := range []int{0, w.Moved - 1, w.Moved, w.Blocks() - 1} {
					round := runRound(t, cache, op)
					flipByTransfer(t, round, block, w.Block-1)
					wantError(t, round.Check(t.Context()), fmt.Sprintf("wrong bytes in block %d,", block))
				}
			}
			return nil
		}))
	})
	t.Run("a run passes once", func(t *testing.T) {
		must(t, client.With(t.Context(), w, func(cache *Cache) error {
			for _, op := range []ferry.Op{ferry.Read, ferry.Write, ferry.Read} {
				round := runRound(t, cache, op)
				must(t, round.Check(t.Context()))
				wantError(t, round.Check(t.Context()), "wrong bytes")
			}
			return nil
		}))
	})
	t.Run("a pool larger than the GPU", func(t *testing.T) {
		huge := w
		huge.Regions, huge.Pool = 1, MaxPool
		_, err := client.Open(t.Context(), huge)
		wantError(t, err, "CUDA_ERROR_OUT_OF_MEMORY")
	})
}
