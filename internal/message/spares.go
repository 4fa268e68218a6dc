package message

import (
	"math/bits"

	"github.com/ferry/ferry/internal/latch"
)

// spares keeps operations for reuse. Unlike a sync.Pool it never drops one at random.
type spares[T any] struct {
	mu   latch.Latch
	free []*T
}

const maxSpares = 64

func (s *spares[T]) take() *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		return new(T)
	}
	item := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	return item
}

func (s *spares[T]) put(item *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) < maxSpares {
		s.free = append(s.free, item)
	}
}

// storedBytes bounds a parcelStore, counted like credit.
const storedBytes = 4 << 20

// parcelStore keeps parcels with their buffers, by size. It is under the hub's lock.
type parcelStore struct {
	bySize [17 * 8]*Parcel
	bytes  int
}

// sizeClass rounds a size up by at most an eighth.
func sizeClass(n int) (class, size int) {
	shift := max(bits.Len(uint(n))-4, 3)
	steps := (n + 1<<shift - 1) >> shift
	return (shift-3)*8 + steps, steps << shift
}

// take returns a parcel with a copy of header and then data.
func (s *parcelStore) take(header, data []byte) *Parcel {
	class, size := sizeClass(len(header) + len(data))
	p := s.bySize[class]
	if p == nil {
		if s.bytes > storedBytes/2 { // the sizes in use have changed
			*s = parcelStore{}
		}
		p = &Parcel{data: make([]byte, 0, size)}
	} else {
		s.bySize[class], p.nextSpare = p.nextSpare, nil
		s.bytes -= size + tagOverhead
	}
	p.data = append(append(p.data, header...), data...)
	return p
}

// put takes back a small parcel that nobody else knows of.
func (s *parcelStore) put(p *Parcel) {
	class, size := sizeClass(cap(p.data))
	if s.bytes+size > storedBytes {
		return
	}
	*p = Parcel{data: p.data[:0], nextSpare: s.bySize[class]}
	s.bySize[class] = p
	s.bytes += size + tagOverhead
}
