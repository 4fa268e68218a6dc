package opsbench

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferry/ferry"
)

// newTransfer moves the whole buffer a number of times: from the far side for Read, and otherwise
// to it.
func (t *trial) newTransfer(times int) (*ferry.Transfer, error) {
	if t.Test == Read {
		return t.transferBetween(ferry.Read, t.regions[destination].Key(), t.farKeys[source], times)
	}
	return t.transferBetween(ferry.Write, t.regions[source].Key(), t.farKeys[destination], times)
}

func (t *trial) transferBetween(op ferry.Op, local, remote ferry.Key, times int) (*ferry.Transfer, error) {
	var blocks [2]ferry.Blocks
	for i, key := range []ferry.Key{local, remote} {
		list, err := ferry.NewList(slices.Repeat([]ferry.Span{{Key: key, Len: int64(t.Size)}}, times)...)
		if err != nil {
			return nil, err
		}
		blocks[i] = list.All()
	}
	return t.peer.NewTransfer(ferry.Request{Op: op, Local: blocks[0], Remote: blocks[1]})
}

func (t *trial) prepareTransfers(count int) error {
	for range count {
		transfer, err := t.newTransfer(1)
		if err != nil {
			return err
		}
		t.transfers = append(t.transfers, transfer)
	}
	return nil
}

func (t *trial) write(ctx context.Context, b batch, laps *histogram) error {
	transfer, out := t.transfers[0], t.out
	for n := b.First; n <= b.Last; n++ {
		stamp(out, n)
		if err := transfer.Post(ctx); err != nil {
			return err
		}
		if err := transfer.Wait(); err != nil {
			return err
		}
		laps.lap()
	}
	return nil
}

func (t *trial) read(ctx context.Context, b batch, laps *histogram) error {
	transfer, in := t.transfers[0], t.in
	for n := b.First; n <= b.Last; n++ {
		stamp(in, 0) // the far side's number stays the same, so each read has to bring it anew
		if err := transfer.Post(ctx); err != nil {
			return err
		}
		if err := transfer.Wait(); err != nil || stampOf(in) != b.Last {
			return wrongMessage(err, len(in), in, stampOf(in), b.Last)
		}
		laps.lap()
	}
	return nil
}

func (t *trial) transferWindow(ctx context.Context, b batch) error {
	return slide(b, len(t.transfers),
		func(slot int, _ uint64) error { return t.transfers[slot].Post(ctx) },
		func(slot int, _ uint64) error { return t.transfers[slot].Wait() })
}

// add reads no clock if laps is nil.
func (t *trial) add(ctx context.Context, b batch, laps *histogram) error {
	peer, counter := t.peer, t.farKeys[destination]
	for n := b.First; n <= b.Last; n++ {
		old, err := peer.FetchAdd(ctx, counter, 0, 1)
		if err != nil {
			return err
		}
		if old != n-1 {
			return fmt.Errorf("the counter was %d after %d additions", old, n-1)
		}
		if laps != nil {
			laps.lap()
		}
	}
	return nil
}

// atomicRoute asks a read of the counter whether that is mapped here. If not, atomics travel as
// small messages do.
func (t *trial) atomicRoute(ctx context.Context) (string, error) {
	read, err := t.transferBetween(ferry.Read, t.regions[destination].Key(), t.farKeys[destination], 1)
	if err == nil {
		err = read.Post(ctx)
	}
	if err == nil {
		err = read.Wait()
	}
	if err != nil {
		return "", err
	}
	if route := read.Stats().Route; route == "shm/map" {
		return route, nil
	}
	return t.peer.MessageStats().Route, nil
}
