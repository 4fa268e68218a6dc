package stage

import "context"

const (
	// Shares is how many a peer has, for all the runs that use stores. One stands for SlotsPerShare MiB of
	// buffers on each side. A run takes at least one, and at most MostShares.
	Shares, SlotsPerShare, MostShares = 64, 8, 8
)

// A Budget bounds the buffers of the runs with one peer. Runs get their shares in the order of asking.
type Budget struct{ turn, taken chan struct{} }

// NewBudget returns one with every share free.
func NewBudget() Budget { return Budget{make(chan struct{}, 1), make(chan struct{}, Shares)} }

// Take waits for shares.
func (b Budget) Take(ctx context.Context, shares int) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for had := range shares {
		select {
		case b.taken <- struct{}{}:
		case <-ctx.Done():
			b.Return(had)
			return ctx.Err()
		}
	}
	return nil
}

// Return gives shares back.
func (b Budget) Return(shares int) {
	for range shares {
		<-b.taken
	}
}
