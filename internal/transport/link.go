package transport

import "github.com/ferry/ferry/internal/wire"

// A Link carries small frames both ways between two agents, each once and in order. No call but Wait
// blocks, so whoever waits for a frame can poll for it. One goroutine at a time sends, one at a time
// receives, and one is in Wait.
type Link interface {
	// Put sends a frame whose body is meta and then data, unless there is no room. A memory fault in
	// data leaves the link as it was.
	Put(head wire.Head, word uint64, meta, data []byte) bool
	// WantRoom makes Wait return when there is more. Try Put again after it.
	WantRoom()

	// Next returns a frame, or a Head of 0. The body is valid until the next call, and the peer may
	// still change it.
	Next() (head wire.Head, word uint64, body []byte)
	// Arm makes Wait return for the next frame, or says that one is there. Disarm undoes it, which
	// spares the peer a system call and this side a wake-up.
	Arm() (armed bool)
	Disarm()
	// PollCost is how many loads from the cache a Next without a frame costs.
	PollCost() int

	// Wait may return early. It returns false if it will never have more to tell.
	Wait() bool

	// Delivered says whether the peer will find every frame although the session ends now. It is
	// asked by the sender, over and over.
	Delivered() bool
	// Rest is called by the sender every few seconds, and gives back memory that lies idle.
	Rest()
	// Close ends Wait. No other call may be under way, or follow.
	Close()
}
