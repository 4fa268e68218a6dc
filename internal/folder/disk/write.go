package disk

import (
	"os"

	"github.com/ferry/ferry/internal/folder"
)

// roomAhead bounds the zeros that a pull which is cut off leaves for the next to hash.
const roomAhead = 256 << 20

// writePart sends a large part past the page cache, whose filling takes longer than a fast disk does. It lets go
// of the item meanwhile. A file that Recall reads is left to the cache, or its read-ahead could keep old bytes there.
func (b *batch) writePart(f *os.File, it *item, part *folder.Part) error {
	size, length, done := b.manifest[part.File].Size, int64(len(part.Data)), 0
	if length >= folder.LargePart && it.basis != b.partial {
		if length < size && part.Offset+length > it.room {
			it.room = min(size, part.Offset+roomAhead)
			preallocate(f, part.Offset, it.room-part.Offset)
		}
		it.mu.Unlock()
		done = writeDirect(f, part.Data, part.Offset)
		it.mu.Lock()
	}
	return write(f, part.Data[done:], part.Offset+int64(done))
}

func write(f *os.File, data []byte, offset int64) error {
	_, err := f.WriteAt(data, offset)
	if err == nil && len(data) >= folder.LargePart {
		startWriteback(f, offset, int64(len(data)))
	}
	return err
}
