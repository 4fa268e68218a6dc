//go:build linux

package conformance

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/ferry/ferry"
)

// underResets runs each round with a reset after so many bytes, and checks that it came.
func (r *rig) underResets(proxy *proxy, fuses []int, round func()) {
	r.Helper()
	for i, fuse := range fuses {
		proxy.resetAfter(fuse)
		round()
		proxy.wantResets(r, i+1)
	}
}

// The first reset hits while the connection for messages is being opened.
func TestSmallMessagesSurviveResetConnections(t *testing.T) {
	throughProxy(t, func(r *rig, proxy *proxy) {
		r.underResets(proxy, []int{1, 1, 5 * kib, 150 * kib, 600 * kib}, func() {
			var letters []letter
			for i := range 100 {
				letters = append(letters, r.letter(uint64(i), []int{0, 8, 1000, 30 * kib}[i%4]))
			}
			sendLetters.on(r.near, letters)
			r.wantLetters(letters...)
			r.wantNoLetters()
		})
	})
}

func TestLargeAndSynchronousMessagesSurviveResetConnections(t *testing.T) {
	throughProxy(t, func(r *rig, proxy *proxy) {
		r.warm()
		r.underResets(proxy, []int{1, 100, 100 * kib, 3 * mib, 5*mib + 100*kib}, func() {
			letters := []letter{r.letter(1, 8).synchronous(), r.letter(2, 5*mib), r.letter(3, 8), r.letter(4, large)}
			r.near.queue(letters...)
			r.wantLetters(letters...)
			r.wantNoLetters()
		})
	})
}

func TestStreamsSurviveResetConnections(t *testing.T) {
	throughProxy(t, func(r *rig, proxy *proxy) {
		echoStreams.on(r.far, nothing{})
		r.underResets(proxy, []int{1, 1, 100 * kib, 2 * mib, 5 * mib}, func() { echoByStream.on(r.near, r.letter(0, 3*mib)) })
	})
}

// countCalls answers each call with the number of those before it.
var countCalls = action(func(n *node, id uint32) error {
	var calls atomic.Int32
	return n.agent.Handle(id, func(m ferry.ActiveMessage) {
		m.Finish(m.Reply(context.Background(), numbered(int(calls.Add(1)-1))))
	})
})

// A counting is a range of numbers that calls, or additions to a counter, must find in turn.
type counting struct {
	From, To int
	Counter  ferry.Key
}

var countByCalls = action(func(n *node, c counting) error {
	return patiently(func(ctx context.Context) (err error) {
		for i := c.From; i < c.To && err == nil; i++ {
			answer := make([]byte, 4)
			err = wantEcho("a count", answer, numbered(i), errorOf(n.peer.Call(ctx, 1, nil, nil, answer)))
		}
		return err
	})
})

var countByAtomics = action(func(n *node, c counting) error {
	return patiently(func(ctx context.Context) (err error) {
		for i := c.From; i < c.To && err == nil; i++ {
			err = n.addOne(ctx, c.Counter, uint64(i))
		}
		return err
	})
})

// The fuses vary, so that some resets take a request and others its answer.
func TestCallsAndAtomicsAreAppliedOnceDespiteResetConnections(t *testing.T) {
	for name, count := range map[string]command[counting, nothing]{"calls": countByCalls, "atomics": countByAtomics} {
		t.Run(name, func(t *testing.T) {
			throughProxy(t, func(r *rig, proxy *proxy) {
				countCalls.on(r.far, 1)
				c := counting{Counter: r.words(8).Key}
				r.underResets(proxy, []int{1, 1, 30, 50, 70, 90, 110, 130, 150, 170, 500}, func() {
					c.From, c.To = c.To, c.To+50
					count.on(r.near, c)
				})
			})
		})
	}
}

func TestAWaitingReceiveSurvivesTheResetOfAnIdleConnection(t *testing.T) {
	throughProxy(t, func(r *rig, proxy *proxy) {
		r.warm()
		for _, size := range bothSizes {
			l := r.letter(1, size)
			receive := startRecv.on(r.far, wish{1, exactly, size})
			proxy.reset()
			sendLetters.on(r.near, []letter{l})
			r.near.wantDelivery(awaitRecv.on(r.far, receive), l, size)
		}
	})
}
