package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/gpu"
	"github.com/ferry/ferry/internal/grant"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/stage"
	"github.com/ferry/ferry/internal/wire"
)

// reach is how one of this agent's GPUs addresses a transfer's regions, to copy without buffers. It is
// empty if none needs to.
type reach struct {
	device *gpu.Device
	// bases are by side and region.
	bases [2][]uint64
	// whyNotLocal holds for the whole transfer, and whyNot is by remote region.
	whyNotLocal string
	whyNot      []string
}

// firstGPU returns the one that a transfer's copies run on, or nil.
func (t *Transfer) firstGPU() *gpu.Device {
	if t.local.device != nil || t.peer.remote != nil {
		return t.local.device
	}
	own, _ := t.findOwn() // the run reports it
	return own.device
}

func (t *Transfer) reachLocal(ctx context.Context, device *gpu.Device) reach {
	remotes := len(t.plan.Keys(fault.Remote))
	r := reach{device: device, bases: [2][]uint64{make([]uint64, len(t.local.all)), make([]uint64, remotes)}, whyNot: make([]string, remotes)}
	for i, local := range t.local.all {
		var whyNot error
		if r.bases[fault.Local][i], whyNot = local.ReachFrom(ctx, device); whyNot != nil {
			r.whyNotLocal = "as for a local region, " + whyNot.Error()
			break
		}
	}
	return r
}

func (t *Transfer) reachOwn(ctx context.Context, own regions) (reach, error) {
	r := t.reachLocal(ctx, cmp.Or(t.local.device, own.device))
	for i, remote := range own.all {
		if r.whyNotLocal != "" || remote.GPU == nil && t.local.device == nil {
			continue
		}
		var whyNot error
		if r.bases[fault.Remote][i], whyNot = remote.ReachFrom(ctx, r.device); whyNot != nil {
			r.whyNot[i] = "as for the target, " + whyNot.Error()
		}
	}
	return r, ctx.Err()
}

func onGPU(i *grant.Import) bool { return i.Kind == wire.OnGPU }

func (t *Transfer) reachImports(ctx context.Context, imports []*grant.Import) (reach, error) {
	if t.local.device == nil || !t.peer.routes.Allows(route.IPC) || !slices.ContainsFunc(imports, onGPU) {
		return reach{}, nil
	}
	r := t.reachLocal(ctx, t.local.device)
	if r.whyNotLocal != "" {
		return r, ctx.Err()
	}
	if err := t.peer.remote.imports.OpenOn(ctx, r.device, imports); err != nil {
		return r, err
	}
	for i, imported := range imports {
		switch lease := imported.Lease(); {
		case !onGPU(imported):
		case lease.TriedOn(r.device):
			r.bases[fault.Remote][i], r.whyNot[i] = lease.On(r.device)
		default: // another run has just replaced a spoilt one
			return t.reachImports(ctx, imports)
		}
	}
	return r, ctx.Err()
}

// withGPUs adds what the local side means for a remote region. With an empty reach it hopes.
func (t *Transfer) withGPUs(target route.Target, r *reach, region int) route.Target {
	target.FromGPU = t.local.device != nil
	if !target.FromGPU && target.Kind != wire.OnGPU {
		return target
	}
	if device := cmp.Or(t.local.device, r.device); device != nil && device.WhyNoKernel != "" {
		target.WhyNoKernel = "at this agent, " + device.WhyNoKernel
	}
	if r.device != nil {
		target.WhyIndirect = cmp.Or(r.whyNotLocal, r.whyNot[region])
	} else if !target.FromGPU && t.peer.remote != nil {
		target.WhyIndirect = route.WhyNoLocalGPU
	}
	return target
}

func (t *Transfer) newDirect(b *binding, p *pass) *gpu.Direct {
	direct := &gpu.Direct{Device: b.reach.device, Bases: b.reach.bases}
	direct.OnHost[fault.Local], direct.OnHost[fault.Remote] = t.local.gpus == nil || slices.Contains(t.local.gpus, nil), p.medium != stage.GPU
	if b.access != nil {
		direct.Check = b.access.Check
	}
	return direct
}

// flushNIC follows a READ by the NIC into these regions.
func (rs *regions) flushNIC() error {
	var flushed [wire.MaxGPUs]bool
	for _, m := range rs.gpus {
		if m != nil && !flushed[m.Device.Ordinal] {
			if err := m.Device.FlushNIC(); err != nil {
				return err
			}
			flushed[m.Device.Ordinal] = true
		}
	}
	return nil
}

// whyNotExposed keeps from peers' NICs a region whose WRITEs they couldn't prove.
func whyNotExposed(r *region.Region) string {
	if r.GPU != nil && r.Key().Prot&wire.RemoteRead == 0 {
		return "the region is on a GPU and write-only, and only a READ of it would prove a WRITE"
	}
	return ""
}
