package transport

import (
	"sync"

	"github.com/ferry/ferry/internal/wire"
)

// Buffer holds one chunk on its way to or from a store.
type Buffer [wire.MaxChunkBytes]byte

// Buffers are an agent's reused buffers. The collector takes back those that lie idle.
type Buffers struct{ pool sync.Pool }

// Take returns a buffer with any contents.
func (b *Buffers) Take() *Buffer {
	if buffer, ok := b.pool.Get().(*Buffer); ok {
		return buffer
	}
	return new(Buffer)
}

// Return gives a buffer back.
func (b *Buffers) Return(buffer *Buffer) { b.pool.Put(buffer) }
