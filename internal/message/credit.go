package message

import "github.com/ferry/ferry/internal/wire"

// What a peer may have sent and not had read. A message counts its bytes in the frame, and an
// overhead for what else it takes at its receiver: for an active one, perhaps a goroutine.
const (
	tagWindow, tagOverhead       = 32 << 20, 256
	activeWindow, activeOverhead = 4 << 20, 1 << 10
	streamWindow                 = 1 << 20
	// requestWindow counts unanswered requests.
	requestWindow = 1024
)

// ledger is the receiver's side of a window.
type ledger struct {
	window int
	// unpaid is what the sender has spent and not got back, and owed the part that has been read.
	unpaid, owed int
}

// charge counts what has arrived.
func (l *ledger) charge(cost int) error {
	if l.unpaid += cost; l.unpaid > l.window {
		return wire.Malformed("it sends past its credit")
	}
	return nil
}

// repay counts what has been read, and returns the credit to send now. Each frame of it may wake the
// sender, so they are few unless that is about to stall.
func (l *ledger) repay(cost int) (credit int) {
	const nearlyFull, worthAFrame = 2 * wire.MaxInline, 4 << 10
	if l.owed += cost; l.owed < l.window/4 && (l.owed < worthAFrame || l.unpaid < l.window-nearlyFull) {
		return 0
	}
	credit, l.unpaid, l.owed = l.owed, l.unpaid-l.owed, 0
	return credit
}
