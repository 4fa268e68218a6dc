package grant

import (
	"context"
	"slices"

	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/session"
	"github.com/ferry/ferry/internal/wire"
)

// Exposure returns one of the peer's answers to Expose, a success if there is any, or nil.
func (i *Import) Exposure() *wire.Exposure { return i.exposure.Load() }

// An exposing is a call for one of the peer's RDMA addresses, which any number of runs may wait for.
type exposing struct {
	address uint8
	done    chan struct{}
	answers []wire.Exposure
	err     error
}

// asked is an import's place in a call.
type asked struct {
	*exposing
	n int
}

// Exposing is the calls for some imports. A store has none.
type Exposing []asked

// Expose has the peer pin the imports that are memory, for the NIC with that address. Each is asked for
// once, since an answer can take seconds, and the calls that a session may have open are few.
func (m *Imports) Expose(address uint8, imports []*Import) Exposing {
	find := func(i *Import) int {
		return slices.IndexFunc(i.asked, func(a asked) bool { return a.address == address })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	missing := slices.DeleteFunc(slices.Clone(imports), func(i *Import) bool { return i.Kind == wire.Staged || find(i) >= 0 })
	for batch := range slices.Chunk(missing, wire.MaxKeys) {
		call := &exposing{address: address, done: make(chan struct{})}
		for n, i := range batch {
			i.asked = append(i.asked, asked{call, n})
		}
		go func() {
			call.err = m.askToExpose(call, batch)
			close(call.done)
		}()
	}
	calls := make(Exposing, len(imports))
	for n, i := range imports {
		if at := find(i); at >= 0 {
			calls[n] = i.asked[at]
		}
	}
	return calls
}

// Wait returns the answers. The calls go on if ctx ends.
func (calls Exposing) Wait(ctx context.Context) ([]wire.Exposure, error) {
	answers := make([]wire.Exposure, len(calls))
	for n, call := range calls {
		if call.exposing == nil {
			continue
		}
		select {
		case <-call.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if call.err != nil {
			return nil, call.err
		}
		answers[n] = call.answers[call.n]
	}
	return answers, nil
}

// askToExpose fails only with the session.
func (m *Imports) askToExpose(call *exposing, batch []*Import) error {
	handles := make([]wire.Handle, len(batch))
	for n, i := range batch {
		handles[n] = i.Handle
	}
	var request wire.Encoder
	request.U8(call.address)
	request.Handles(handles)
	return m.session.Call(context.Background(), wire.Expose, request, func(d *wire.Decoder) error {
		if call.answers = d.Exposures(); len(call.answers) != len(batch) {
			return wire.Malformed("%d exposures for %d handles", len(call.answers), len(batch))
		}
		for n, i := range batch {
			if i.Exposure() == nil || call.answers[n].WhyNot == "" {
				i.exposure.Store(&call.answers[n])
			}
		}
		return nil
	})
}

// Expose answers an Expose call. pin may take long, and answers for each region that it is given.
func (e *Exports) Expose(call session.Call, handles []wire.Handle, pin func([]*region.Region) ([]wire.Exposure, error)) {
	var regions []*region.Region
	e.mu.RLock()
	for _, handle := range handles {
		if x := e.byHandle[handle]; x != nil {
			regions = append(regions, x.region)
		}
	}
	e.mu.RUnlock()
	pinned, err := pin(regions)
	if err != nil {
		e.session.Reply(call, err, nil)
		return
	}
	// Replying under the lock puts any Revoke after the key that it ends.
	e.offering.Lock()
	defer e.offering.Unlock()
	e.mu.RLock()
	defer e.mu.RUnlock()
	exposures := make([]wire.Exposure, len(handles))
	for i, handle := range handles {
		exposures[i].WhyNot = errRevoked.Error()
		if len(regions) > 0 && regions[0].Handle() == handle {
			if x := e.byHandle[handle]; x != nil {
				exposures[i], x.exposed = pinned[0], x.exposed || pinned[0].WhyNot == ""
			}
			regions, pinned = regions[1:], pinned[1:]
		}
	}
	var reply wire.Encoder
	reply.Exposures(exposures)
	e.session.Reply(call, nil, reply)
}
