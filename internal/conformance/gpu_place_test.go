//go:build linux && cuda

package conformance

import (
	"testing"

	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/testkit/fakesys"
	"github.com/ferry/ferry/internal/topo"
)

func TestGPUMemoryLiesAtItsGPU(t *testing.T) {
	needDouble(t)
	a, err := engine.New(engine.Config{
		Drivers: []engine.Driver{cuda.New(nil), engine.Sysfs(fakesys.TwoSockets(t).Root)}, Facade: func(p *engine.Peer) any { return p },
	})
	must(t, err)
	defer a.Close()
	for ordinal, nic := range []string{"mlx5_0", "mlx5_5"} {
		r, err := a.Regions().AllocGPU(ordinal, 4096, region.Options{})
		must(t, err)
		if d := topo.Between(r.Place(), a.Regions().Machine.OfRDMA(nic)); d != topo.SameSwitch {
			t.Errorf("the distance from GPU %d to %s is %v", ordinal, nic, d)
		}
		must(t, r.Close(t.Context()))
	}
}
