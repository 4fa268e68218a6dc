package client

import (
	"sync"

	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
)

// A batcher deals out the manifest's files in order: small ones whole and many at a time, large
// ones in parts that start a slot.
type batcher struct {
	manifest folder.Manifest

	mu     sync.Mutex
	file   int
	offset int64
}

// next appends the parts that fit in a slot's memory, which are none at the end.
func (b *batcher) next(parts []folder.Part, memory []byte) []folder.Part {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.file < len(b.manifest) && len(parts) < protocol.MaxParts {
		entry := &b.manifest[b.file]
		if entry.Kind != folder.File {
			b.file++
			continue
		}
		length := min(entry.Size-b.offset, protocol.SlotSize)
		if length > int64(len(memory)) || length >= folder.LargePart && len(parts) > 0 {
			break
		}
		parts = append(parts, folder.Part{File: b.file, Offset: b.offset, Data: memory[:length]})
		memory = memory[length:]
		if b.offset += length; b.offset == entry.Size {
			b.file, b.offset = b.file+1, 0
		}
	}
	return parts
}
