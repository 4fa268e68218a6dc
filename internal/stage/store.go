// Package stage moves blocks to and from stores: it opens them for a run, feeds them batches from
// several goroutines, and commits or aborts them.
package stage

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/wire"
)

// Runs are the opened stores of one side of a run, by region. Memory has nil.
type Runs []region.StoreRun

// shield keeps a store's panic, or a fault in the memory given to it, from ending the process: a
// peer can make a store run at any time.
func shield(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fault.New(fault.ErrOutOfRange, "memory fault in a store's copy: a mapping has shrunk, is gone or forbids the access")
		default:
			err = fmt.Errorf("the store panicked: %v", r)
		}
	}()
	return call()
}

// fanOut is how many stores of a run open or end at once.
const fanOut = 16

// spread calls do for each index below n, and tells it whether another has failed. It returns the
// failure with the lowest index.
func spread(n int, side fault.Side, do func(i int, failed bool) error) error {
	var next atomic.Int64
	var failed atomic.Bool
	errs := make([]error, n)
	together(min(n, fanOut), func() {
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			if errs[i] = fault.Region(side, i, shield(func() error { return do(i, failed.Load()) })); errs[i] != nil {
				failed.Store(true)
			}
		}
	})
	return cmp.Or(errs...)
}

// together runs work on the caller's goroutine and n-1 others.
func together(n int, work func()) {
	var others sync.WaitGroup
	for range n - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

// Begin opens the regions that are stores. After a failure too, the runs must be ended.
func Begin(ctx context.Context, side fault.Side, regions []*region.Region, access func(i int) region.Access) (Runs, error) {
	runs := make(Runs, len(regions))
	return runs, spread(len(regions), side, func(i int, failed bool) error {
		if failed || regions[i].Store == nil {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		run, err := regions[i].Store.Begin(ctx, access(i))
		if err == nil {
			runs[i] = run
		}
		return err
	})
}

// Place is extents and the memory that they lie in.
type Place struct {
	Memory  [][]byte
	Extents []wire.Extent
}

// Packed lays ranges as long as the extents end to end in a buffer.
func Packed(buffer []byte, like []wire.Extent) Place {
	extents := make([]wire.Extent, len(like))
	offset := int64(0)
	for i, x := range like {
		extents[i] = wire.Extent{Offset: offset, Len: x.Len}
		offset += int64(x.Len)
	}
	return Place{[][]byte{buffer}, extents}
}

// Move pairs extents of the stores with those of a place, and gives each store its pieces at once.
func (runs Runs) Move(ctx context.Context, side fault.Side, extents []wire.Extent, place Place) error {
	var order []uint32
	pieces := map[uint32][]region.Piece{}
	for i, x := range extents {
		if pieces[x.Region] == nil {
			order = append(order, x.Region)
		}
		at := place.Extents[i]
		data := place.Memory[at.Region][at.Offset:][:at.Len:at.Len]
		pieces[x.Region] = append(pieces[x.Region], region.Piece{Offset: x.Offset, Data: data})
	}
	for _, store := range order {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := shield(func() error { return runs[store].Move(ctx, pieces[store]) }); err != nil {
			return &fault.InRegion{Side: side, Region: store, Offset: pieces[store][0].Offset, Err: err}
		}
	}
	return nil
}

// End commits the stores, until there is a failure, and aborts the rest. It returns that failure.
func (runs Runs) End(ctx context.Context, side fault.Side, failure error) error {
	err := spread(len(runs), side, func(i int, failed bool) error {
		if runs[i] == nil {
			return nil
		}
		stopped := ctx.Err()
		if failure == nil && !failed && stopped == nil {
			return runs[i].Commit(ctx)
		}
		runs[i].Abort()
		return stopped
	})
	return cmp.Or(failure, err)
}
