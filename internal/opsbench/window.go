package opsbench

import (
	"context"

	"github.com/ferry/ferry"
)

// slide keeps up to size operations outstanding: start begins operation n in a slot, and finish
// waits for it before the slot is used again.
func slide(b batch, size int, start, finish func(slot int, n uint64) error) error {
	width, slot := uint64(size), 0
	for n := b.First; n <= b.Last+width; n++ {
		if n >= b.First+width {
			if err := finish(slot, n-width); err != nil {
				return err
			}
		}
		if n <= b.Last {
			if err := start(slot, n); err != nil {
				return err
			}
		}
		if slot++; slot == size {
			slot = 0
		}
	}
	return nil
}

// cancelAll takes the buffer back after a failure, so that it can be unmapped.
func cancelAll(window []*ferry.Pending) {
	for _, pending := range window {
		if pending != nil {
			pending.Cancel()
		}
	}
}

func (e *end) sendWindow(ctx context.Context, b batch, send func(n uint64) (*ferry.Pending, error)) error {
	window := make([]*ferry.Pending, e.Window)
	defer cancelAll(window)
	start := func(slot int, n uint64) (err error) {
		window[slot], err = send(n)
		return err
	}
	return slide(b, e.Window, start, func(slot int, _ uint64) (err error) {
		if window[slot] != nil {
			_, err = window[slot].Wait(ctx)
		}
		return err
	})
}

func (e *end) receiveWindow(ctx context.Context, b batch) error {
	window, got := make([]*ferry.Pending, e.Window), make([]ferry.RecvInfo, e.Window)
	defer cancelAll(window)
	start := func(slot int, _ uint64) (err error) {
		got[slot], window[slot], err = e.peer.StartRecv(windowTag, windowTag, e.in)
		return err
	}
	return slide(b, e.Window, start, func(slot int, n uint64) (err error) {
		if window[slot] != nil {
			got[slot], err = window[slot].Wait(ctx)
		}
		if number := got[slot].Tag &^ windowTag; err != nil || got[slot].Len != len(e.in) || number != n {
			return wrongMessage(err, got[slot].Len, e.in, number, n)
		}
		return nil
	})
}
