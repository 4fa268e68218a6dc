package bucket

import (
	"context"
	"fmt"
	"io"

	"github.com/ferry/ferry"
)

// A stream is a pipe as the source of one transfer.
type stream struct {
	pipe   *io.PipeReader
	offset int64
}

func (s *stream) Tuning(ferry.Op) ferry.Tuning                                { return ferry.Tuning{Ordered: true} }
func (s *stream) Begin(context.Context, ferry.Access) (ferry.StoreRun, error) { return s, nil }
func (s *stream) Commit(context.Context) error                                { return nil }
func (s *stream) Abort()                                                      {}

func (s *stream) Move(ctx context.Context, pieces []ferry.Piece) error {
	defer context.AfterFunc(ctx, func() { s.pipe.CloseWithError(ctx.Err()) })()
	for _, piece := range pieces {
		if piece.Offset != s.offset {
			return fmt.Errorf("byte %d was asked for in place of byte %d", piece.Offset, s.offset)
		}
		if _, err := io.ReadFull(s.pipe, piece.Data); err != nil {
			return err
		}
		s.offset += int64(len(piece.Data))
	}
	return nil
}
