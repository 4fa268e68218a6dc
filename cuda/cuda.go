// Package cuda lets agents have regions in the memory of NVIDIA's GPUs. It loads NVIDIA's driver on first
// use, so a build needs neither cgo nor the CUDA toolkit, and an agent without GPU regions needs no GPU.
//
//	agent, err := ferry.New(ferry.Config{Drivers: []ferry.Driver{cuda.New(nil)}})
//	...
//	cache, err := agent.AllocGPU(0, 1<<30, nil)
//
// The package is experimental: it is tested against a double of the driver, and has not yet run on a real
// GPU. docs/gpu.md has more.
//
// A program that imports this package needs glibc's dynamic linker, even with CGO_ENABLED=0. The build
// tag nodlopen makes it static again, with a driver that finds nothing.
package cuda

import (
	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/cu"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/gpu"
	"github.com/ferry/ferry/internal/native/dl"
)

// Options override what the driver finds by itself. There are none yet.
type Options struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice
}

// New returns the driver for [ferry.Config.Drivers]. nil means the defaults.
func New(opts *Options) ferry.Driver {
	return engine.CUDA{Linker: dl.Linker(), Library: cu.SystemLibrary}
}

// Stream is all that is queued on a CUstream or cudaStream_t, for [ferry.Transfer.PostAfter]. The default
// streams, 0 to 2, are those of the GPU that the transfer's regions are on, or else of the agent's only
// one, or else of the calling thread's current context.
func Stream(handle uintptr) ferry.GPUWork { return gpu.Work{Handle: handle} }

// Event is what a CUevent or cudaEvent_t was last recorded behind, for [ferry.Transfer.PostAfter]. Once that
// has returned, the event may be recorded again or destroyed.
func Event(handle uintptr) ferry.GPUWork { return gpu.Work{Handle: handle, IsEvent: true} }
