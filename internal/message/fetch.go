package message

import (
	"cmp"
	"context"
	"errors"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/wire"
)

// MaxPull is the most that a receive pulls over the link. More is worth the lanes, which copy less and
// use several connections.
const MaxPull = 4 << 20

// large is a payload that is still at its sender.
type large struct {
	loan wire.Loan
	// stop is set while a receive fetches it.
	stop   context.CancelFunc
	staged *staged
}

// staged is a fetch for TryRecv, into a buffer of its own.
type staged struct {
	size int
	stop context.CancelFunc
	// Either data or failure is set when it has ended.
	data    []byte
	failure error
}

func (l *large) unstage() {
	if l.staged != nil {
		l.staged.stop()
		l.staged = nil
	}
}

// startFetch leaves the work to the receive's waiter if that is awake, since a wake-up takes as long
// as copying a megabyte. A slow fetch overlaps better with the next on a goroutine of its own.
func (r *receive) startFetch(p *Parcel) {
	p.large.unstage()
	r.parcel = p
	oneSided := p.info.From.peer.OneSided(p.large.loan)
	if !oneSided && min(len(r.buf), p.info.Len) <= MaxPull {
		r.startPull(p)
		return
	}
	r.fetching, p.large.stop = context.WithCancel(context.Background())
	if r.bulky, r.signal.Roused = !oneSided, r.attended; r.bulky {
		go r.Run()
	} else if !r.attended {
		r.hub.driver.Defer(r)
	}
}

// Run implements progress.Chore.
func (r *receive) Run() { r.carryOut(context.Background()) }

func (r *receive) reclaim() bool { return r.fetching != nil && r.hub.driver.Reclaim(r) }

// carryOut fetches. Until it has the lock again, the parcel and the receive are its own to end.
func (r *receive) carryOut(ctx context.Context) {
	h := r.hub
	h.driver.Lock()
	p, fetching, buf := r.parcel, r.fetching, r.buf
	ticket, stop := p.ticket, p.large.stop
	h.driver.Unlock()
	var err error
	if peer, into := &p.info.From.peer, buf[:min(len(buf), p.info.Len)]; fetching.Err() != nil || !peer.FetchMapped(ticket, p.large.loan, into) {
		if ctx.Done() != nil {
			defer context.AfterFunc(ctx, stop)()
		}
		err = peer.Fetch(fetching, ticket, p.large.loan, into)
	}
	stop()
	h.driver.Lock()
	defer h.driver.Unlock()
	if errors.Is(err, fault.ErrLimit) && cmp.Or(ctx.Err(), r.aborted, p.gone) == nil && min(len(buf), p.info.Len) <= MaxPull {
		r.fetching, r.signal.Roused = nil, false
		r.startPull(p) // the link needs nothing more of the system
		return
	}
	r.conclude(err, ctx.Err())
}

// conclude follows a fetch or a pull. expired is the error of the waiter's context.
func (r *receive) conclude(err, expired error) {
	p := r.parcel
	r.parcel, r.fetching, p.large.stop, r.signal.Roused = nil, nil, nil, false
	if err == nil {
		r.end(p.deliver(r.buf))
		return
	}
	aborted := cmp.Or(r.aborted, expired)
	if aborted == nil || !errors.Is(err, aborted) {
		p.judge(err)
	}
	switch {
	case p.gone != nil && !p.claimed && aborted == nil:
		r.repost()
		return
	case p.gone != nil:
		err = p.gone
	default:
		p.putBack()
	}
	r.end(Info{}, cmp.Or(aborted, err))
}

// judge drops a parcel if the failure of its fetch lies with its sender.
func (p *Parcel) judge(failure error) {
	place, _ := errors.AsType[*fault.InRegion](failure)
	switch lost := p.info.From.lost(); {
	case p.gone != nil:
	case lost != nil:
		p.withdraw(lost)
	case errors.Is(failure, fault.ErrPeerLost):
		p.withdraw(failure)
	case errors.Is(failure, fault.ErrStale):
		p.withdraw(ErrWithdrawn)
	case errors.Is(failure, fault.ErrOutOfRange) && (place == nil || place.Side == fault.Remote):
		if p.entry.Queued() {
			p.hub().waiting.Remove(&p.entry)
		}
		p.release(failure, failure)
	}
}

// repost lets a receive whose message has vanished try again, from its old place.
func (r *receive) repost() {
	h := r.hub
	if e := h.waiting.Find(r.entry.Pattern); e != nil {
		h.waiting.Remove(e)
		r.pair(e.Value)
	} else if err := h.exhausted(r.channel); err != nil {
		r.end(Info{}, err)
	} else {
		h.posted.Add(&r.entry)
	}
}

// tryStaged is TryRecv for a large parcel that is queued. It is given the lock, and lets go of it.
func (p *Parcel) tryStaged(buf []byte) (Info, error) {
	h, s, size := p.hub(), p.large.staged, min(len(buf), p.info.Len)
	err := fault.ErrWouldBlock
	switch {
	case s == nil || s.size < size:
		p.stage(size)
	case s.failure != nil:
		p.large.unstage()
		err = s.failure
	case s.data != nil:
		h.waiting.Remove(&p.entry)
		return p.copyStaged(buf, s.data)
	}
	h.driver.Unlock()
	h.driver.Missed()
	return Info{}, err
}

// copyStaged is given the lock, and copies without it. A parcel that is withdrawn meanwhile still arrives whole.
func (p *Parcel) copyStaged(buf, data []byte) (Info, error) {
	d := &p.hub().driver
	d.Unlock()
	copied := memcopy.Copy(buf, data)
	d.Lock()
	defer d.Unlock()
	if copied {
		return p.deliver(buf)
	}
	if p.gone == nil {
		p.putBack()
	}
	return Info{}, fault.ErrBufferUnmapped
}

func (p *Parcel) stage(size int) {
	ctx, stop := context.WithCancel(context.Background())
	s, ticket := &staged{size: size, stop: stop}, p.ticket
	p.large.unstage()
	p.large.staged = s
	go func() {
		data := make([]byte, size)
		err := p.info.From.peer.Fetch(ctx, ticket, p.large.loan, data)
		p.hub().driver.Lock()
		defer p.hub().driver.Unlock()
		if err == nil {
			s.data = data
		} else if s.failure = err; p.large.staged == s {
			p.judge(err)
		}
	}()
}
