package region

import (
	"context"

	"github.com/ferry/ferry/internal/wire"
)

// Store mirrors ferry.Store.
type Store interface {
	Ordered(op wire.Op) bool
	Begin(ctx context.Context, op wire.Op, bytes, end int64) (StoreRun, error)
}

// StoreRun mirrors ferry.StoreRun.
type StoreRun interface {
	Move(ctx context.Context, pieces []Piece) error
	Commit(ctx context.Context) error
	Abort()
}

// Piece mirrors ferry.Piece.
type Piece struct {
	Offset int64
	Data   []byte
}
