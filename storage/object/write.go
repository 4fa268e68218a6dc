package object

import (
	"context"
	"strings"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
)

func partial(format string, args ...any) error {
	return fault.New(ferry.ErrInvalid, "a WRITE must replace the whole object, and this one "+format, args...)
}

// checkWhole refuses all that can be known before any piece is seen.
func (s *store) checkWhole(access ferry.Access) error {
	switch {
	case strings.HasSuffix(s.key, "/"):
		return fault.New(ferry.ErrInvalid, "some servers take a key that ends in a slash for a folder, and drop its bytes")
	case access.Bytes < access.End:
		return partial("leaves a gap: it has %d bytes for the first %d", access.Bytes, access.End)
	case access.Bytes > access.End:
		return partial("overlaps itself: it has %d bytes for the first %d", access.Bytes, access.End)
	case access.End < s.size && !s.anyLength:
		return partial("ends at byte %d of %d; Options.AnyLength allows a shorter object", access.End, s.size)
	case access.End > mostWriteBytes:
		return fault.New(ferry.ErrLimit, "a WRITE of %d bytes is over the 5 TiB that an object may have", access.End)
	}
	return nil
}

// A writing is one run's WRITE. Its pieces come in order, and are copied into parts: the SDK then
// never sees the caller's memory, and sends several parts while the next one fills.
type writing struct {
	*store
	length, partBytes int64
	parallel          int
	// sole holds the new object back until Commit.
	sole bool

	copied int64
	// part is being filled, or is the whole of a small object. It is nil between parts.
	part *buffer
	// upload is nil until an object of several parts has filled its first.
	upload *upload
}

func (s *store) newWriting(access ferry.Access) *writing {
	w := &writing{store: s, length: access.End, sole: access.Sole}
	w.partBytes, w.parallel = s.bucket.service.Parts(w.length, s.depth)
	return w
}

func (w *writing) Move(ctx context.Context, pieces []ferry.Piece) error {
	if err := w.checkNext(pieces); err != nil {
		return named(w.key, err)
	}
	for _, piece := range pieces {
		if err := w.append(ctx, piece.Data); err != nil {
			return named(w.key, err)
		}
	}
	if w.copied == w.length && !w.sole {
		return named(w.key, w.finish(ctx))
	}
	return nil
}

func (w *writing) checkNext(pieces []ferry.Piece) error {
	at := w.copied
	for _, piece := range pieces {
		switch {
		case piece.Offset < at:
			return partial("overlaps itself at byte %d", piece.Offset)
		case piece.Offset > at:
			return partial("leaves a gap at byte %d, or has over 1,048,576 blocks that don't ascend", at)
		}
		at = endOf(piece)
	}
	return nil
}

func (w *writing) append(ctx context.Context, data []byte) (err error) {
	for len(data) > 0 {
		filled := w.copied % w.partBytes
		if w.part == nil {
			if w.part, err = w.bucket.buffers.take(ctx, min(w.partBytes, w.length-w.copied)); err != nil {
				return err
			}
		}
		n := copy(w.part.data[filled:], data)
		w.copied, data = w.copied+int64(n), data[n:]
		if int(filled)+n < len(w.part.data) {
			continue
		}
		w.part.full()
		if w.length > w.partBytes {
			if w.upload == nil {
				w.upload = w.startUpload(ctx)
			}
			if err := w.upload.send(ctx, w.part); err != nil {
				return err
			}
			w.part = nil
		}
	}
	return nil
}

// finish makes the new object visible.
func (w *writing) finish(ctx context.Context) error {
	if w.upload != nil {
		return w.upload.complete(ctx)
	}
	err := w.bucket.service.Put(ctx, w.bucket.blob, w.key, w.part.data)
	w.part.release(err == nil)
	w.part = nil
	return w.bucket.explainWrite(ctx, err)
}

func (w *writing) Commit(ctx context.Context) error {
	var err error
	if w.copied < w.length {
		err = partial("stopped at byte %d of %d", w.copied, w.length)
	} else if w.sole && w.length > 0 {
		err = w.finish(ctx)
	}
	if err != nil {
		w.Abort()
	}
	return named(w.key, err)
}

func (w *writing) Abort() {
	if w.part != nil {
		w.part.release(true)
		w.part = nil
	}
	if w.upload != nil {
		w.bucket.aborts.start(w.upload)
	}
}
