package plan

import (
	"fmt"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/wire"
)

// check returns the span's number of blocks, or an error and the first of its blocks at fault.
func (s Span) check() (count, block int64, err error) {
	switch count = s.Count; {
	case s.Len < 0 || s.Stride < 0 || s.Count < 0:
		return 0, 0, fault.New(fault.ErrInvalid, "Len %d, Stride %d and Count %d may not be negative", s.Len, s.Stride, s.Count)
	case s.Stride == 0 && s.Count > 1:
		return 0, 0, fault.New(fault.ErrInvalid, "Count %d needs a Stride", s.Count)
	case s.Stride == 0:
		count = 1
	}
	if count == 0 || s.Len == 0 {
		return count, 0, nil
	}
	if s.Key == (wire.Key{}) {
		return 0, 0, fault.New(fault.ErrInvalid, "a block of %d bytes has no key", s.Len)
	}
	size := s.Key.Size
	if s.Offset < 0 || s.Len > size || s.Offset > size-s.Len {
		return 0, 0, fault.New(fault.ErrOutOfRange, "%d bytes at offset %d lie outside a region of %d bytes", s.Len, s.Offset, size)
	}
	if count > 1 {
		if fit := (size-s.Len-s.Offset)/s.Stride + 1; count > fit {
			return 0, fit, fault.New(fault.ErrOutOfRange,
				"only %d of %d blocks of %d bytes, %d apart from offset %d, lie in a region of %d bytes",
				fit, count, s.Len, s.Stride, s.Offset, size)
		}
	}
	return count, 0, nil
}

func inSpan(index int, err error) error { return fmt.Errorf("span %d: %w", index, err) }
