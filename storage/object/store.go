package object

import (
	"context"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage/object/internal/service"
)

// A store is one opened object.
type store struct {
	bucket    *Bucket
	key       string
	size      int64
	anyLength bool
	depth     int
}

func (s *store) Tuning(op ferry.Op) ferry.Tuning {
	return ferry.Tuning{BatchBytes: service.PartBytes, Depth: s.depth, Ordered: op == ferry.Write}
}

func (s *store) Begin(ctx context.Context, access ferry.Access) (ferry.StoreRun, error) {
	if err := s.bucket.check(ctx); err != nil {
		return nil, named(s.key, err)
	}
	if access.Op == ferry.Read {
		return &reading{store: s, end: access.End, slots: make(chan struct{}, s.depth)}, nil
	}
	if err := s.checkWhole(access); err != nil {
		return nil, named(s.key, err)
	}
	return s.newWriting(access), nil
}
