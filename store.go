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

// An OrderedStore can ask for a run's batches one at a time, in the order of the transfer's blocks.
type OrderedStore interface {
	Store
	// Ordered says whether runs that do op need that. It is asked once, at registration.
	Ordered(op Op) bool
}

// Access says what one run will do to a store.
type Access struct {
	_ struct{}

	// Op is Read if bytes leave the store and Write if they enter it, on either side of a transfer.
	Op Op
	// Bytes is the sum of the lengths of the run's pieces.
	Bytes int64
	// End is the offset at which the furthest piece ends.
	End int64
}

// A StoreRun is one run's use of a [Store]. Exactly one of Commit and Abort ends it, after every
// Move has returned.
type StoreRun interface {
	// Move fills the pieces from the store, or writes them to it: all of them, or it fails. It is
	// called concurrently, must not keep the pieces, and should return soon after ctx ends.
	Move(ctx context.Context, pieces []Piece) error
	// Commit is called when every byte has moved. The transfer succeeds only if Commit does. A
	// source is committed before its destination, so it can still report that it has changed.
	Commit(ctx context.Context) error
	// Abort is called when the run has failed.
	Abort()
}

// A Piece is a range of a store, and the memory that it is read into or written from.
type Piece struct {
	_      struct{}
	Offset int64
	Data   []byte
}

// RegisterStore makes a region of a store, for either side of a transfer. size is a limit on
// offsets, of at most 2^62; the store may hold less. The options about memory don't apply.
func (a *Agent) RegisterStore(store Store, size int64, opts *RegionOptions) (*Region, error) {
	var adapted region.Store
	if store != nil {
		adapted = storeAdapter{store}
	}
	r, err := a.core.Regions().RegisterStore(adapted, size, opts.core())
	return newRegion("register store", r, err)
}

type storeAdapter struct{ store Store }

func (s storeAdapter) Ordered(op wire.Op) bool {
	ordered, ok := s.store.(OrderedStore)
	return ok && ordered.Ordered(Op(op))
}

func (s storeAdapter) Begin(ctx context.Context, op wire.Op, bytes, end int64) (region.StoreRun, error) {
	run, err := s.store.Begin(ctx, Access{Op: Op(op), Bytes: bytes, End: end})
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
