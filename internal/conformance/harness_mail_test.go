//go:build linux

package conformance

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry"
)

// An outgoing send has been started by a command. pending is nil if it ended at once.
type outgoing struct {
	pending *ferry.Pending
	data    []byte
}

// sendLetters sends with the calls that wait, and spoils the bytes as soon as it may.
var sendLetters = action(func(n *node, letters []letter) error {
	return patiently(func(ctx context.Context) error {
		for _, l := range letters {
			data, err := n.write(l)
			if err != nil {
				return err
			}
			send := n.peer.Send
			if l.Sync {
				send = n.peer.SendSync
			}
			if err := send(ctx, l.Tag, data); err != nil {
				return err
			}
			fillWithPoison(data)
		}
		return nil
	})
})

// startSend returns the send's number.
var startSend = define(func(n *node, l letter) (int, error) {
	data, err := n.write(l)
	if err != nil {
		return 0, err
	}
	start := n.peer.StartSend
	if l.Sync {
		start = n.peer.StartSendSync
	}
	pending, err := start(l.Tag, data)
	if pending == nil {
		fillWithPoison(data)
	} else if err != nil {
		return 0, fmt.Errorf("a send gives both a Pending and the error %q", err.Error())
	}
	n.sends = append(n.sends, &outgoing{pending, data})
	return len(n.sends) - 1, err
})

// awaitSend returns a send's outcome, and spoils its bytes.
var awaitSend = action(func(n *node, number int) error {
	send := n.sends[number]
	if send == nil {
		return nil
	}
	n.sends[number] = nil
	if send.pending == nil {
		return nil
	}
	defer fillWithPoison(send.data)
	_, err := awaitPending(send.pending)
	return err
})

// awaitSends is awaitSend for all that have not had it.
var awaitSends = action(func(n *node, _ nothing) error {
	for number := range n.sends {
		if _, err := awaitSend.run(n, number); err != nil {
			return err
		}
	}
	return nil
})

var cancelSend = action(func(n *node, number int) error {
	if pending := n.sends[number].pending; pending != nil {
		pending.Cancel()
	}
	_, err := awaitSend.run(n, number)
	return err
})

var sendHasEnded = define(func(n *node, number int) (bool, error) {
	pending := n.sends[number].pending
	return pending == nil || isClosed(pending.Done()), nil
})

var flush = action(func(n *node, _ nothing) error { return patiently(n.peer.Flush) })

// queue returns, with the sends' numbers, when the letters wait at the party's peer.
func (p *party) queue(letters ...letter) (numbers []int) {
	p.t.Helper()
	for _, l := range letters {
		numbers = append(numbers, startSend.on(p, l))
	}
	flush.on(p, nothing{})
	return numbers
}

// A wish describes a receive.
type wish struct {
	Tag, Mask uint64
	Room      int
}

// An incoming receive has been started by a command. info and err are its results if pending is nil.
type incoming struct {
	landing
	pending *ferry.Pending
	info    ferry.RecvInfo
	err     error
}

var recvLetter = define(func(n *node, w wish) (got delivery, err error) {
	into := newLanding(w.Room)
	err = patiently(func(ctx context.Context) error {
		got, err = into.judge(n.agent.Recv(ctx, w.Tag, w.Mask, into.buf))
		return err
	})
	return got, err
})

// startRecv returns the receive's number.
var startRecv = define(func(n *node, w wish) (int, error) {
	in := &incoming{landing: newLanding(w.Room)}
	in.info, in.pending, in.err = n.agent.StartRecv(w.Tag, w.Mask, in.buf)
	n.receives = append(n.receives, in)
	return len(n.receives) - 1, nil
})

var awaitRecv = define(func(n *node, number int) (delivery, error) {
	in := n.receives[number]
	n.receives[number] = nil
	return in.judge(concluded(in.info, in.pending, in.err))
})

var wantNoMail = action(func(n *node, _ nothing) error {
	if info, err := n.agent.TryProbe(0, anyTag); !errors.Is(err, ferry.ErrWouldBlock) {
		return fmt.Errorf("a further message waits, with tag %#x and length %d; error %w", info.Tag, info.Len, err)
	}
	return nil
})

// wantLetters checks that the far party's next messages are these, from the near party.
func (r *rig) wantLetters(letters ...letter) {
	r.Helper()
	for _, l := range letters {
		r.near.wantDelivery(recvLetter.on(r.far, wish{Mask: anyTag, Room: l.Size}), l, l.Size)
	}
}

// wantNoLetters checks that the near party has sent no more, and that all its sends succeed.
func (r *rig) wantNoLetters() {
	r.Helper()
	flush.on(r.near, nothing{})
	wantNoMail.on(r.far, nothing{})
	awaitSends.on(r.near, nothing{})
}

// passEarly has a letter arrive before its receive, and passLate after.
func (r *rig) passEarly(l letter, room int) {
	r.Helper()
	number := r.near.queue(l)[0]
	r.near.wantDelivery(recvLetter.on(r.far, wish{l.Tag, exactly, room}), l, room)
	awaitSend.on(r.near, number)
}

func (r *rig) passLate(l letter, room int) {
	r.Helper()
	number := startRecv.on(r.far, wish{l.Tag, exactly, room})
	sendLetters.on(r.near, []letter{l})
	r.near.wantDelivery(awaitRecv.on(r.far, number), l, room)
}

// warm opens whatever messages need, in both directions.
func (r *rig) warm() {
	r.Helper()
	for _, size := range bothSizes {
		r.passLate(r.letter(0, size), size)
		r.reversed().passLate(r.letter(0, size), size)
	}
}
