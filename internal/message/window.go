package message

import "github.com/ferry/ferry/internal/chain"

// window is the sends that share some credit, in order. It is under its channel's lock.
type window struct {
	chain.List[send]
	credit int
	// listed says that it is among those that wait for the link.
	listed bool
	// refusal fails every later send.
	refusal error
}

// open says whether the first send has its credit.
func (w *window) open() bool { return !w.Empty() && w.First().cost <= w.credit }

// fail ends the sends that wait.
func (w *window) fail(cause error) {
	for !w.Empty() {
		w.First().finish(cause)
	}
}
