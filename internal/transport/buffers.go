package transport

import (
	"sync"

	"github.com/ferry/ferry/internal/wire"
)

// A Buffer holds one chunk on its way to or from a store. Go aligns one so large to a page, as
// O_DIRECT wants it.
type Buffer struct{ Bytes []byte }

// Slots says how many times MaxChunkBytes the buffer for a chunk takes. There are two sizes.
func Slots(bytes int64) int {
	if bytes > wire.MaxChunkBytes {
		return wire.MaxStoreChunk / wire.MaxChunkBytes
	}
	return 1
}

// Buffers are an agent's reused buffers. The collector takes back those that lie idle.
type Buffers struct{ small, large sync.Pool }

func (b *Buffers) pool(bytes int64) *sync.Pool {
	if Slots(bytes) > 1 {
		return &b.large
	}
	return &b.small
}

// Take returns a buffer of that length, with any contents.
func (b *Buffers) Take(bytes int64) *Buffer {
	buffer, ok := b.pool(bytes).Get().(*Buffer)
	if !ok {
		buffer = &Buffer{make([]byte, Slots(bytes)*wire.MaxChunkBytes)}
	}
	buffer.Bytes = buffer.Bytes[:bytes]
	return buffer
}

// Return gives a buffer back.
func (b *Buffers) Return(buffer *Buffer) { b.pool(int64(len(buffer.Bytes))).Put(buffer) }
