package message

import (
	"context"

	"github.com/ferry/ferry/internal/match"
)

type purpose uint8

const (
	toCopy purpose = iota
	toProbe
	toClaim
)

// receive waits for a tagged message, a call's answer or a stream's bytes, or for the fetch of a large
// payload. It is under the hub's lock.
type receive struct {
	Op
	incoming
}

type incoming struct {
	entry   match.Entry[*receive]
	purpose purpose
	buf     []byte
	// call is set while it is among its channel's calls, and stream while it is among the readers.
	call   uint64
	stream *Stream
	// parcel is the one that it is fetching, or has claimed. aborted stops a fetch for good.
	parcel   *Parcel
	fetching context.Context
	aborted  error
	// pull is set while it waits for pieces, of which pulled bytes have come.
	pull   uint64
	pulled int
}

// newReceive needs the lock.
func (h *Hub) newReceive(from *Channel, purpose purpose, buf []byte) *receive {
	r := h.spareReceives.take()
	r.hub, r.channel, r.kind = h, from, r
	r.purpose, r.buf, r.entry.Value = purpose, buf, r
	r.protect(buf)
	return r
}

// pair gives the receive a parcel. Neither is in a queue.
func (r *receive) pair(p *Parcel) {
	switch {
	case r.purpose == toClaim:
		p.claim()
		r.parcel = p
		r.end(p.info, nil)
	case p.isHere(len(r.buf)):
		r.end(p.deliver(r.buf))
	default:
		r.startFetch(p)
	}
}

// fail ends a receive that has not ended, at once or when its fetch has stopped.
func (r *receive) fail(cause error) {
	switch {
	case r.parcel != nil:
		if r.aborted == nil {
			r.aborted = cause
		}
		r.parcel.large.stop()
		return
	case r.entry.Queued():
		r.hub.posted.Remove(&r.entry)
	case r.call != 0:
		delete(r.channel.calls, r.call)
	case r.stream != nil:
		r.stream.dropReader(r)
	}
	r.end(Info{}, cause)
}

func (r *receive) abort(cause error) {
	h := r.hub
	h.driver.Lock()
	defer h.driver.Unlock()
	if !r.signal.Fired() {
		r.fail(cause)
	}
}

// wait is given the hub's lock. It returns the results, and frees the receive.
func (r *receive) wait(ctx context.Context) (info Info, claimed *Parcel, err error) {
	r.await(ctx)
	info, claimed, err = r.info, r.parcel, r.err
	if !r.revoked {
		r.reset()
		r.incoming = incoming{}
		r.hub.spareReceives.put(r)
	}
	return info, claimed, err
}
