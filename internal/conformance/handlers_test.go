//go:build linux

package conformance

import (
	"context"
	"encoding/binary"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferry/ferry"
)

func numbered(i int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(i)) }

func numberOf(m ferry.ActiveMessage) int { return int(binary.LittleEndian.Uint32(m.Header())) }

func TestOnePeersActiveMessagesRunOneAtATimeAndInOrder(t *testing.T) {
	const count = 500
	onTwins(t, allRoutes, func(r *rig) {
		var running atomic.Int32
		started := make(chan int, count)
		must(r, r.far.agent.Handle(1, func(m ferry.ActiveMessage) {
			if running.Add(1) != 1 {
				r.Error("two handlers run at once")
			}
			defer running.Add(-1)
			runtime.Gosched()
			started <- numberOf(m)
		}))
		// The first ones are started while the id is still being looked up.
		data := r.near.written(r.letter(0, large))
		var pendings []*ferry.Pending
		for i := range count {
			pending, err := r.peer().StartSendActive(1, numbered(i), data[:[]int{0, 8, 8, 1000, large}[i%5]])
			must(r, err)
			pendings = append(pendings, pending)
		}
		for i, pending := range pendings {
			if got := await(r, started); got != i {
				r.Fatalf("message %d has started in place of %d", got, i)
			}
			must(r, sent(pending, nil))
		}
	})
}

// blockOn installs a handler that reports each message's number, and holds those numbered 0 until
// release is called.
func (r *rig) blockOn(id uint32) (started <-chan int, release func()) {
	numbers, gate := make(chan int, 1000), make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	r.Cleanup(release)
	must(r, r.far.agent.Handle(id, func(m ferry.ActiveMessage) {
		if numbers <- numberOf(m); numberOf(m) == 0 {
			<-gate
		}
	}))
	return numbers, release
}

func TestASlowHandlerDelaysOnlyWhatMustFollowIt(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		r.far.serve()
		started, release := r.blockOn(1)
		must(r, r.peer().SendActive(r.ctx(), 1, numbered(0), nil))
		must(r, r.peer().SendActive(r.ctx(), 1, numbered(1), nil))
		await(r, started)

		r.talks(3)
		r.stillWorks()
		flush.on(r.near, nothing{})
		other := here(r.T, r.config).dial(r.far.Ticket)
		must(r, other.SendActive(r.ctx(), 1, numbered(2), nil))
		first := await(r, started)
		wantSilence(r, started)
		release()
		if second := await(r, started); first != 2 || second != 1 {
			r.Fatalf("messages %d and %d have started, want 2 and 1", first, second)
		}
	})
}

func TestACallRunsAlongsideWhatFollows(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		started, release := r.blockOn(1)
		ctx := r.ctx()
		var calling []chan error
		for range 20 {
			calling = append(calling, inBackground(func() error { return errorOf(r.peer().Call(ctx, 1, numbered(0), nil, nil)) }))
			await(r, started)
		}
		must(r, r.peer().SendActive(ctx, 1, numbered(1), nil))
		await(r, started)
		must(r, errorOf(r.peer().Call(ctx, 1, numbered(2), nil, nil)))
		wantSilence(r, calling...)
		release()
		for _, call := range calling {
			must(r, await(r, call))
		}
	})
}

func TestAHandlerThatFallsBehindSlowsItsSenderAndLosesNothing(t *testing.T) {
	const fit = 4 * mib / largestSmall
	onTwins(t, allRoutes, func(r *rig) {
		r.far.serve()
		started, release := r.blockOn(1)
		data, count := make([]byte, largestSmall), 0
		// Each message counts a little more than its payload.
		for ; count < fit-2; count++ {
			must(r, r.peer().SendActive(r.ctx(), 1, numbered(count), data))
		}
		flush.on(r.near, nothing{})
		for ; ; count++ {
			err := r.peer().SendActive(within(r.T, moment), 1, numbered(count), data)
			if errors.Is(err, context.DeadlineExceeded) {
				break
			}
			if must(r, err); count == fit {
				r.Fatalf("%d messages fit", count+1)
			}
		}
		blocked := r.sentLater(r.peer().StartSendActive(1, numbered(count), data))
		r.talks(3)
		r.wantUnderWay(blocked)

		release()
		for count++; count < 3*fit; count++ {
			must(r, r.peer().SendActive(r.ctx(), 1, numbered(count), data))
		}
		for i := range count {
			if got := await(r, started); got != i {
				r.Fatalf("message %d has started in place of %d", got, i)
			}
		}
	})
}

func TestAHandlerCanUseItsAgent(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		ctx := r.ctx()
		// Each side calls the other back until the number is used up.
		countDown := func(m ferry.ActiveMessage) {
			answer := []byte("bottom")
			if n := numberOf(m); n > 0 {
				clear(answer)
				if _, err := m.Info().From.Call(ctx, 1, numbered(n-1), nil, answer); err != nil {
					m.Finish(err)
					return
				}
			}
			m.Finish(m.Reply(ctx, answer))
		}
		must(r, errors.Join(r.near.agent.Handle(1, countDown), r.far.agent.Handle(1, countDown)))
		answer := make([]byte, 6)
		_, err := r.peer().Call(ctx, 1, numbered(10), nil, answer)
		must(r, wantEcho("an answer", answer, []byte("bottom"), err))

		closed := make(chan error, 1)
		must(r, r.far.agent.Handle(2, func(ferry.ActiveMessage) { closed <- r.far.agent.Close() }))
		must(r, r.peer().SendActive(ctx, 2, nil, nil))
		must(r, await(r, closed))
	})
}

// Its memory has by then become another message.
func TestAFinishedMessageHasNoHoldOnALaterOne(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		handled := r.far.collect(1)
		must(r, r.peer().SendActive(r.ctx(), 1, []byte("old"), []byte("old")))
		old := await(r, handled)
		old.Finish(nil)
		call := inBackground(func() error { return errorOf(r.peer().Call(r.ctx(), 1, []byte("new"), []byte("new"), nil)) })
		current := await(r, handled)
		if payload, ok := old.Payload(); ok || payload != nil || old.Header() != nil {
			r.Fatalf("a finished message has the header %q and the payload %q", old.Header(), payload)
		}
		want(r, errorOf(old.Recv(r.ctx(), make([]byte, 3))), ferry.ErrInvalid)
		want(r, old.Reply(r.ctx(), nil), ferry.ErrInvalid)
		old.Discard()
		old.Finish(ferry.ErrBusy)
		must(r, errorOf(current.Recv(r.ctx(), make([]byte, 3))))
		must(r, current.Reply(r.ctx(), nil))
		must(r, await(r, call))
	})
}

// More calls than a handler's credit covers.
func TestAReplyFinishesAKeptMessage(t *testing.T) {
	onTwins(t, linkRoutes, func(r *rig) {
		ctx := r.ctx()
		must(r, r.far.agent.Handle(1, func(m ferry.ActiveMessage) {
			m.Keep()
			go func() { _ = m.Reply(ctx, nil) }()
		}))
		for range 200 {
			must(r, errorOf(r.peer().Call(ctx, 1, nil, make([]byte, 32*kib), nil)))
		}
	})
}

// A caller who saw ErrTruncated would try again with a larger buffer for the reply.
func TestAHandlersOwnShortBufferIsNoTruncatedReply(t *testing.T) {
	onTwins(t, linkRoutes, func(r *rig) {
		ctx := r.ctx()
		must(r, r.far.agent.Handle(1, func(m ferry.ActiveMessage) { m.Finish(errorOf(m.Recv(ctx, nil))) }))
		if _, err := r.peer().Call(ctx, 1, nil, []byte("long"), nil); err == nil || errors.Is(err, ferry.ErrTruncated) {
			r.Fatalf("got error %v", err)
		}
	})
}
