package message

// window is the sends that share some credit, in order. It is under its channel's lock.
type window struct {
	credit      int
	first, last *send
	// listed says that it is among those that wait for the link.
	listed bool
	// refusal fails every later send.
	refusal error
}

// insertAfter queues a send behind another, which is nil only if there is none.
func (w *window) insertAfter(prev, s *send) {
	if s.prev, s.queued = prev, true; prev != nil {
		s.next, prev.next = prev.next, s
	} else {
		w.first = s
	}
	if s.next != nil {
		s.next.prev = s
	} else {
		w.last = s
	}
}

func (w *window) remove(s *send) {
	if s.prev != nil {
		s.prev.next = s.next
	} else {
		w.first = s.next
	}
	if s.next != nil {
		s.next.prev = s.prev
	} else {
		w.last = s.prev
	}
	s.prev, s.next, s.queued = nil, nil, false
}

// open says whether the first send has its credit.
func (w *window) open() bool { return w.first != nil && w.first.cost <= w.credit }

// fail ends the sends that wait.
func (w *window) fail(cause error) {
	for w.first != nil {
		w.first.finish(cause)
	}
}
