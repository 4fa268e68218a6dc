package cuda_test

import (
	"strings"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/testkit"
)

func TestWithoutNVIDIAsDriverOnlyGPURegionsFail(t *testing.T) {
	absent := cuda.New(nil).(engine.CUDA)
	absent.Library = "libcuda-absent.so.1"
	for _, c := range []struct {
		drivers []ferry.Driver
		kind    error
		says    string
	}{
		{nil, ferry.ErrInvalid, "Config.Drivers"},
		{[]ferry.Driver{absent}, ferry.ErrUnreachable, "NVIDIA's driver can't be loaded"},
	} {
		agent, err := ferry.New(ferry.Config{Drivers: c.drivers})
		testkit.Must(t, err)
		_, allocating := agent.AllocGPU(0, 1, nil)
		_, registering := agent.RegisterGPU(1<<40, 1, nil)
		for _, err := range []error{allocating, registering} {
			if testkit.Want(t, err, c.kind); !strings.Contains(err.Error(), c.says) {
				t.Errorf("%q doesn't say %q", err, c.says)
			}
		}
		_, err = agent.Register(make([]byte, 1), nil)
		testkit.Must(t, err)
		testkit.Must(t, agent.Close())
	}
}

func TestTwoDriversAreOneTooMany(t *testing.T) {
	_, err := ferry.New(ferry.Config{Drivers: []ferry.Driver{cuda.New(nil), cuda.New(&cuda.Options{})}})
	testkit.Want(t, err, ferry.ErrInvalid)
}
