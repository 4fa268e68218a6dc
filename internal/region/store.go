package region

import (
	"context"

	"github.com/ferry/ferry/internal/wire"
)

// Store mirrors ferry.Store.
type Store interface {
	Tuning(op wire.Op) wire.Tuning
	Begin(ctx context.Context, access Access) (StoreRun, error)
}

// Access mirrors ferry.Access.
type Access struct {
	Op         wire.Op
	Bytes, End int64
	Sole       bool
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
