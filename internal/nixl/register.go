//go:build linux

package nixl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// Descriptors are a list for registration.
type Descriptors struct {
	Kind Kind
	// Rows have an address, a length and a device for each of Metas.
	Rows  []uint64
	Metas [][]byte
}

func (d Descriptors) place(i int) place {
	return place{space{d.Kind, d.Rows[3*i+2]}, d.Rows[3*i], d.Rows[3*i+1]}
}

// Register adds all of the descriptors or none.
func (a *Agent) Register(d Descriptors) error {
	for i, meta := range d.Metas {
		if err := a.register(d.place(i), string(meta)); err != nil {
			_ = a.Deregister(Descriptors{d.Kind, d.Rows[:3*i], d.Metas[:i]})
			return refuse(Backend, "can't register descriptor %d, %v: %w", i, d.place(i), err)
		}
	}
	return nil
}

func (a *Agent) register(p place, meta string) (err error) {
	if p.start > wire.MaxSize || p.length > wire.MaxSize-p.start {
		return errors.New("it ends past 2^62")
	}
	e := &entry{place: p, end: p.start + p.length, meta: meta}
	switch p.kind {
	case DRAM:
		if a.repeat(p) {
			return nil
		}
		if p.start == 0 && p.length > 0 {
			return errors.New("its address is null")
		}
		e.origin = p.start
		e.region, err = a.core.Register(sys.Foreign(uintptr(p.start), int(p.length)), nil)
	case File:
		err = a.openFile(e)
	case Object:
		err = a.openObject(e)
	default:
		err = fmt.Errorf("ferry has no back end for %v", p.kind)
	}
	if err != nil {
		e.closeFile()
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.generation++
	e.key, e.serial, a.self.newest = e.region.Key(), a.generation, a.generation
	a.self.table.add(e)
	return nil
}

// repeat shares a region, so that transfers outlive all but the last of equal registrations.
func (a *Agent) repeat(p place) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	same := a.self.table.exactly(p)
	if len(same) > 0 {
		same[0].repeats++
	}
	return len(same) > 0
}

// Deregister revokes the descriptors. If one is unknown it changes nothing. If a stopped peer still
// holds one after the PeerTimeout, the same call may be made again.
func (a *Agent) Deregister(d Descriptors) error {
	closing, err := a.withdraw(d)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for _, e := range closing { // all are revoked before any is waited for
		_ = e.region.Close(ctx)
	}
	ctx, cancel = a.patience(context.Background())
	defer cancel()
	for _, e := range closing {
		if held := e.region.Close(ctx); held != nil {
			a.keepHeld(closing)
			return refuse(Backend, "%v may still be touched, so keep it and deregister again: %w", e.place, held)
		}
		e.closeFile()
	}
	return nil
}

func (a *Agent) keepHeld(entries []*entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range entries {
		a.held[e.place] = append(a.held[e.place], e)
	}
}

func (a *Agent) withdraw(d Descriptors) (closing []*entry, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wanted := map[place]int{}
	for i := range d.Metas {
		p := d.place(i)
		have := len(a.held[p])
		for _, e := range a.self.table.exactly(p) {
			have += 1 + e.repeats
		}
		if wanted[p]++; wanted[p] > have {
			return nil, refuse(NotFound, "descriptor %d, %v, is not registered", i, p)
		}
	}
	for i, meta := range d.Metas {
		closing = append(closing, a.withdrawOne(d.place(i), string(meta))...)
	}
	return closing, nil
}

func (a *Agent) withdrawOne(p place, meta string) []*entry {
	if held := a.held[p]; len(held) > 0 {
		if a.held[p] = held[1:]; len(held) == 1 {
			delete(a.held, p)
		}
		return held[:1]
	}
	same := a.self.table.exactly(p)
	e := same[max(0, slices.IndexFunc(same, func(e *entry) bool { return e.meta == meta }))]
	if e.repeats > 0 {
		e.repeats--
		return nil
	}
	a.generation++
	a.self.table.remove(e)
	return []*entry{e}
}

// bound gives a file or an object its end. A length of 0 is unbounded.
func (e *entry) bound() int64 {
	e.end = e.start + cmp.Or(e.length, wire.MaxSize-e.start)
	return int64(e.end)
}
