package shm

import "sync/atomic"

// table is the memory through which an owner revokes one peer's one-sided access. Each region on
// offer has a slot: a generation in the high half of a word, and a count of marks in the low half.
//
// The initiator marks a slot before a run, by a compare-and-swap that fails if the generation has
// changed, and unmarks it after its last store is fenced. The owner bumps the generation and then
// the epoch, and waits for the count to reach zero. The initiator looks at the epoch between chunks
// to stop early. A mark is void only once its process is gone, never after a timeout: a stopped
// process would resume and write.
type table []atomic.Uint64

const (
	epochWord = 0
	// endedWord is set when the owner has ended the session.
	endedWord = 1
	// soleWord is a mark too: it holds a slot's number. It has one writer at a time, who needs no
	// compare-and-swap.
	soleWord  = 8
	firstSlot = 16
	// tableBytes holds a slot for every region that an agent can have. Only used pages take memory.
	tableBytes = (firstSlot + 1<<20) * 8

	generationShift = 32
)

func (t table) generation(slot uint32) uint32 { return uint32(t[slot].Load() >> generationShift) }

func (t table) marked(slot uint32) bool {
	return uint32(t[slot].Load()) != 0 || t[soleWord].Load() == uint64(slot)
}

func (t table) mark(slot, generation uint32) bool {
	for {
		word := t[slot].Load()
		if uint32(word>>generationShift) != generation {
			return false
		}
		if t[slot].CompareAndSwap(word, word+1) {
			return true
		}
	}
}

func (t table) unmark(slot uint32) { t[slot].Add(^uint64(0)) }

func (t table) revoke(slot uint32) {
	t[slot].Add(1 << generationShift)
	t[epochWord].Add(1)
}
