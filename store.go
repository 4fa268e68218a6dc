package ferry

import (
	"context"

	"github.com/ferry/ferry/internal/region"
	"github.com/ferry/ferry/internal/wire"
)

// A Store holds a region's bytes where they can't be addressed, as a file does. Its errors reach
// the initiator, on any host, with their text and with the Err value of this package that they
// wrap.
type Store interface {
	// Begin opens the store for one run of a transfer, before any byte of that run moves. Several
	// runs may be open at once. ctx ends when the run does. A read past the store's present end
	// should be refused here, with ErrOutOfRange.
	Begin(ctx context.Context, access Access) (StoreRun, error)
}

// A TunedStore says how it is best fed.
type TunedStore interface {
	Store
	// Tuning is for the runs that do op. It is asked once, at registration.
	Tuning(op Op) Tuning
}

// Tuning shapes the calls of [StoreRun.Move]. The zero value has the defaults. A run with several
// stores takes the largest BatchBytes and Depth among them.
type Tuning struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// BatchBytes is the most that one call moves. The default is 1 MiB, and the limit 8 MiB.
	BatchBytes int64
	// Depth is how many calls a run has going at once. The default is 8, and the limit 256. Where the
	// bytes pass through buffers, it is at most 64, or 8 with batches over 1 MiB.
	Depth int
	// Ordered asks for this store's calls one at a time, by ascending offset. A transfer whose blocks
	// don't ascend is sorted, 1,048,576 blocks at a time. Between two such stores only the
	// destination's ascend.
	Ordered bool
}

// Access says what one run will do to a store.
type Access struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Op is Read if bytes leave the store and Write if they enter it, on either side of a transfer.
	Op Op
	// Bytes is the sum of the lengths of the run's pieces.
	Bytes int64
	// End is the offset at which the furthest piece ends.
	End int64
	// Sole says that the run has no other store on this side. Otherwise it may have thousands, so a
	// store should free what it holds once Bytes have moved, and not wait for Commit.
	Sole bool
}

// A StoreRun is one run's use of a [Store]. Exactly one of Commit and Abort ends it, after every
// Move has returned.
type StoreRun interface {
	// Move fills the pieces from the store, or writes them to it: all of them, or it fails. It is
	// called concurrently, must not keep the pieces, and should return soon after ctx ends. ferry
	// sorts a transfer's blocks by store and offset, so pieces that are neighbours tend to come together.
	Move(ctx context.Context, pieces []Piece) error
	// Commit is called when every byte has moved. The transfer succeeds only if Commit does. A
	// source is committed before its destination, so it can still report that it has changed.
	Commit(ctx context.Context) error
	// Abort is called when the run has failed.
	Abort()
}

// A Piece is a range of a store, and the memory that it is read into or written from.
type Piece struct {
	_ struct{}

	// Offset is where in the store the range starts.
	Offset int64
	// Data is the memory, and as long as the range.
	Data []byte
}

// RegisterStore makes a region of a store, for either side of a transfer. size is a limit on
// offsets, of at most 2^62; the store may hold less. The options about memory don't apply.
func (a *Agent) RegisterStore(store Store, size int64, opts *RegionOptions) (*Region, error) {
	var adapted region.Store
	if store != nil {
		adapted = storeAdapter{store}
	}
	r, err := a.core.Regions().RegisterStore(adapted, size, opts.core())
	return a.newRegion("register store", r, err)
}

type storeAdapter struct{ store Store }

func (s storeAdapter) Tuning(op wire.Op) wire.Tuning {
	var t Tuning
	if tuned, ok := s.store.(TunedStore); ok {
		t = tuned.Tuning(Op(op))
	}
	return wire.Tuning{BatchBytes: t.BatchBytes, Depth: t.Depth, Ordered: t.Ordered}
}

func (s storeAdapter) Begin(ctx context.Context, a region.Access) (region.StoreRun, error) {
	run, err := s.store.Begin(ctx, Access{Op: Op(a.Op), Bytes: a.Bytes, End: a.End, Sole: a.Sole})
	return runAdapter{run}, err
}

type runAdapter struct{ StoreRun }

func (r runAdapter) Move(ctx context.Context, pieces []region.Piece) error {
	public := make([]Piece, len(pieces))
	for i, piece := range pieces {
		public[i] = Piece{Offset: piece.Offset, Data: piece.Data}
	}
	return r.StoreRun.Move(ctx, public)
}
