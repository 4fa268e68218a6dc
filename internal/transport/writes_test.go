package transport

import "testing"

func TestACutWaitsForEveryEarlierWriteAndNoLaterOne(t *testing.T) {
	drained := func(cut <-chan struct{}) bool {
		select {
		case <-cut:
			return true
		default:
			return false
		}
	}
	var w Writes
	if !drained(w.Cut()) {
		t.Fatal("a cut with no writes waits")
	}
	early := w.Begin()
	first, second := w.Cut(), w.Cut()
	w.Begin()
	if drained(first) || drained(second) {
		t.Fatal("a cut passed an earlier write")
	}
	early.Release()
	if !drained(first) || !drained(second) {
		t.Fatal("a cut waits for a later write")
	}
	if early.next != nil {
		t.Fatal("a drained epoch keeps the later ones alive")
	}
}
