//go:build linux

package conformance

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/ferry/ferry"
)

// What a receiver holds for one sender, and what each message counts beside a small one's bytes.
const unreadLimit, messageOverhead = 32 * mib, 256

var heapInUse = define(func(*node, nothing) (int64, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc), nil
})

// A flood is Count copies of a letter, with tags that count up from its own.
type flood struct {
	letter
	Count int
}

func (r *rig) flood(size int) flood {
	return flood{r.letter(0, size), unreadLimit / (size + messageOverhead)}
}

// overflow fills the far party to its limit, and checks that no more fits.
func (r *rig) overflow(f flood) {
	r.Helper()
	ctx, data := r.ctx(), f.bytes()
	for i := range f.Count {
		if err := r.peer().Send(ctx, uint64(i), data); err != nil {
			r.Fatalf("message %d of %d: %v", i, f.Count, err)
		}
	}
	must(r, r.peer().Flush(ctx))
	want(r, r.peer().Send(within(r.T, moment), pongTag, data), context.DeadlineExceeded)
}

type draining struct {
	Letter   letter
	From, To int
}

var drain = action(func(n *node, d draining) error {
	return patiently(func(ctx context.Context) error {
		data, buf := d.Letter.bytes(), make([]byte, d.Letter.Size)
		for i := d.From; i < d.To; i++ {
			info, err := n.peer.Recv(ctx, 0, anyTag, buf)
			if err := wantEcho("a message", buf[:min(info.Len, len(buf))], data, err); err != nil {
				return err
			}
			if info.Tag != uint64(i) {
				return fmt.Errorf("message %d has come in place of %d", info.Tag, i)
			}
		}
		return nil
	})
})

func TestAReceiverThatNeverReadsStaysWithinItsLimitAndDropsNothing(t *testing.T) {
	for name, size := range map[string]int{"empty": 0, "full": largestSmall - messageOverhead} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, linkRoutes, func(r *rig) {
				f, before := r.flood(size), heapInUse.on(r.far, nothing{})
				r.overflow(f)
				// The margin is for the link's own buffers.
				if grown := heapInUse.on(r.far, nothing{}) - before; grown > unreadLimit+4*mib {
					r.Fatalf("%d unread messages take %d bytes", f.Count, grown)
				}

				const more = 100
				for i := range more {
					l := f.letter
					l.Tag = uint64(f.Count + i)
					if sendHasEnded.on(r.near, startSend.on(r.near, l)) {
						r.Fatal("a send has ended though its message has no room")
					}
				}
				drain.on(r.far, draining{f.letter, 0, f.Count + more})
				r.wantNoLetters()
			})
		})
	}
}

func TestAFullReceiverDelaysOnlyThatPeersMessages(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		r.far.serve()
		f := r.flood(largestSmall - messageOverhead)
		r.overflow(f)
		blocked := r.sentLater(r.peer().StartSend(uint64(f.Count), f.bytes()))

		c := r.conversation(3)
		c.NoTags = true
		converse.on(r.near, c)
		r.stillWorks()
		other := &rig{T: r.T, route: r.route, near: here(r.T, r.config), far: r.far}
		connect.on(other.near, r.far.Ticket)
		other.talks(3)
		if r.route != selfRoute {
			r.reversed().passEarly(r.letter(1, large), large)
		}
		must(r, r.peer().Notify(r.ctx(), []byte("passes")))
		if got := nextNotification.on(r.far, nothing{}); got.Data != "passes" {
			r.Fatalf("got notification %q", got.Data)
		}

		r.wantUnderWay(blocked)
		drain.on(r.far, draining{f.letter, 0, f.Count + 1})
		must(r, sent(blocked, nil))
	})
}

// A receiver may make room for one message and then wait for that very one.
func TestReadingOneMessageMakesRoomForOne(t *testing.T) {
	onRoutes(t, linkRoutes, func(r *rig) {
		f := r.flood(largestSmall - messageOverhead)
		r.overflow(f)
		for i := range 3 {
			l := r.letter(pingTag, f.Size)
			number := startSend.on(r.near, l)
			drain.on(r.far, draining{f.letter, i, i + 1})
			r.near.wantDelivery(recvLetter.on(r.far, wish{l.Tag, exactly, l.Size}), l, l.Size)
			awaitSend.on(r.near, number)
			l.Tag = pongTag
			sendLetters.on(r.near, []letter{l})
		}
	})
}

func TestAClaimedMessageCountsUntilItIsDiscarded(t *testing.T) {
	onTwins(t, linkRoutes, func(r *rig) {
		f := r.flood(largestSmall - messageOverhead)
		r.overflow(f)
		var discards []func()
		for i := range f.Count {
			discards = append(discards, r.reversed().claim(uint64(i)).Discard)
		}
		blocked := r.sentLater(r.peer().StartSend(0, f.bytes()))
		wantSilence(r, blocked.Done())
		for _, discard := range discards {
			discard()
		}
		must(r, sent(blocked, nil))
		r.wantLetters(f.letter)
	})
}

func TestUnreadLargeMessagesStayAtTheirSender(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		data := r.near.written(r.letter(0, mib))
		before := heapInUse.on(r.far, nothing{})
		for range 4 * unreadLimit / mib {
			r.sentLater(r.peer().StartSend(1, data))
		}
		r.passEarly(r.letter(2, largestSmall), largestSmall)
		if grown := heapInUse.on(r.far, nothing{}) - before; grown > 4*mib {
			r.Fatalf("unread large messages take %d bytes", grown)
		}
	})
}

func TestASmallMessagePassesAnEndlessTransfer(t *testing.T) {
	onRoutesAndOps(t, allRoutes, func(r *rig, op ferry.Op) {
		r.far.serve()
		local, remote := r.watchedPair()
		transfer := r.underWay(r.ctx(), endless(op, local, remote))
		r.talks(5)
		must(r, awaitProgress(transfer))
	})
}
