package message

import (
	"context"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/progress"
	"github.com/ferry/ferry/internal/transport"
)

// An Op is a send or a receive that has to wait. Its results are set before its signal fires.
type Op struct {
	hub *Hub
	// channel is the one that will end the wait, or nil for any.
	channel *Channel
	kind    opKind
	signal  progress.Signal
	info    Info
	err     error

	// asks says that the peer has to act, whether or not its user is looking. bulky says that this
	// takes the processors of both sides, so that polling would only be in the way.
	asks, bulky bool
	// lent is the size of a payload that the peer has to fetch.
	lent int
	// puller is the peer that has to act on a pull.
	puller *Channel
	// interrupt is a second way to end the wait, and may be nil.
	interrupt <-chan struct{}
	// attended says that a waiter is polling, and could fetch a large message itself.
	attended bool

	// held keeps the region from Alloc that the buffer lies in from being unmapped. If that is revoked,
	// a goroutine comes to abort the operation, which is then never reused.
	held             hold.Hold
	holding, revoked bool
}

type opKind interface {
	// abort makes the operation end soon, with that cause unless it has another outcome.
	abort(cause error)
	// carryOut does the work for which the signal was roused.
	carryOut(ctx context.Context)
	// reclaim says whether there is such work that no goroutine has been started for.
	reclaim() bool
}

// protect is for an operation that will use buf later. It needs the lock that abort takes.
func (o *Op) protect(buf []byte) {
	if len(buf) == 0 {
		return
	}
	if _, _, region := o.hub.self.peer.Locate(buf); region != nil {
		err := region.Acquire(&o.held, o)
		if o.holding = err == nil; err != nil {
			o.Revoked(nil, err)
		}
	}
}

// Revoked implements hold.User.
func (o *Op) Revoked(_ *hold.Hold, cause error) bool {
	o.revoked = true
	go o.kind.abort(cause)
	return false
}

func (o *Op) end(info Info, err error) {
	if o.info, o.err = info, err; o.holding {
		o.holding = false
		o.held.Release()
	}
	o.hub.driver.Fire(&o.signal)
}

// reset readies an operation for reuse. It keeps the signal's channel.
func (o *Op) reset() {
	o.signal.Reset()
	o.channel, o.info, o.err, o.interrupt = nil, Info{}, nil, nil
	o.asks, o.bulky, o.lent = false, false, 0
}

// await returns when the operation has ended. It is given the hub's lock, and lets go of it.
func (o *Op) await(ctx context.Context) {
	d := &o.hub.driver
	for !o.bulky && !o.attended {
		o.attended, o.signal.Roused = true, o.signal.Roused || o.kind.reclaim()
		d.Spin(o.channel.expected(), &o.signal, o.lent)
		roused := o.signal.Roused
		if o.attended, o.signal.Roused = false, false; !roused || o.bulky {
			break
		}
		d.Unlock()
		if o.kind.carryOut(ctx); o.signal.Fired() {
			return
		}
		d.Lock()
	}
	if o.signal.Fired() {
		d.Unlock()
		return
	}
	ended := o.watch()
	select {
	case <-ended:
	case <-ctx.Done():
		o.kind.abort(ctx.Err())
		<-ended
	case <-o.interrupt:
		o.kind.abort(transport.ErrInterrupted)
		<-ended
	}
}

// watch is given the hub's lock, and lets go of it.
func (o *Op) watch() <-chan struct{} {
	ended, asked := o.hub.driver.Watch(&o.signal), o.puller
	if o.asks {
		asked = o.channel
	}
	if o.hub.driver.Unlock(); asked != nil && !o.signal.Fired() {
		asked.nudge()
	}
	return ended
}

// share makes the operation the caller's, who may wait for it in any way. It is not reused.
func (o *Op) share() *Op {
	o.signal.Share()
	return o
}

// Wait cancels the operation if ctx ends first.
func (o *Op) Wait(ctx context.Context) (Info, error) {
	if ctx == nil {
		o.stop(fault.ErrNilContext)
	} else if !o.signal.Fired() {
		o.hub.driver.Lock()
		o.await(ctx)
	}
	return o.Results()
}

// Poll says whether the operation has ended.
func (o *Op) Poll() bool {
	if !o.signal.Fired() {
		o.hub.driver.Lock()
		o.hub.driver.Look(o.channel.expected(), o.signal.Fired)
		o.hub.driver.StartDeferred()
		if o.hub.driver.Unlock(); !o.signal.Fired() {
			o.hub.driver.Missed()
		}
	}
	return o.signal.Fired()
}

// Results are valid once the operation has ended.
func (o *Op) Results() (Info, error) { return o.info, o.err }

// Done is closed when the operation has ended.
func (o *Op) Done() <-chan struct{} {
	o.hub.driver.Lock()
	return o.watch()
}

// Cancel returns when the operation has ended.
func (o *Op) Cancel() { o.stop(context.Canceled) }

func (o *Op) stop(cause error) {
	if o.kind.abort(cause); !o.signal.Fired() {
		<-o.Done()
	}
}
