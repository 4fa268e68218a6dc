package message

import (
	"context"

	"github.com/ferry/ferry/internal/fault"
)

// Pattern is what a receive accepts. From is nil for any peer.
type Pattern struct {
	From      *Channel
	Tag, Mask uint64
}

// exhausted says why no message will ever come for a pattern.
func (h *Hub) exhausted(from *Channel) error {
	if from != nil && from.ended != nil {
		return from.ended
	}
	return h.closed
}

// begin follows a search that has copied nothing. It keeps the lock and returns a receive, or lets go
// and returns the results.
func (h *Hub) begin(found *Parcel, from *Channel, purpose purpose, buf []byte, patience patience) (info Info, r *receive, err error) {
	switch {
	case found == nil:
		if err = h.exhausted(from); err == nil {
			r = h.newReceive(from, purpose, buf)
			r.entry.Pattern = h.guest.pattern
			h.posted.Add(&r.entry)
			return Info{}, r, nil
		}
	case purpose == toProbe:
		info = found.info
	case purpose == toCopy && found.isHere(len(buf)):
		h.waiting.Remove(&found.entry)
		info, err = found.deliver(buf)
	default:
		h.waiting.Remove(&found.entry)
		r = h.newReceive(from, purpose, buf)
		r.entry.Pattern, r.attended = h.guest.pattern, patience == glance
		h.posted.Number(&r.entry) // its message may be withdrawn
		r.pair(found)
		r.attended = false
		return Info{}, r, nil
	}
	h.driver.Unlock()
	return info, nil, err
}

func (h *Hub) wait(ctx context.Context, p Pattern, purpose purpose) (Info, *Parcel, error) {
	if err := contextError(ctx); err != nil {
		return Info{}, nil, err
	}
	h.lock(p.From)
	found, _ := h.search(p, purpose, nil, glance)
	info, r, err := h.begin(found, p.From, purpose, nil, glance)
	if r == nil {
		return info, nil, err
	}
	return r.wait(ctx)
}

// Recv waits for a message and copies it.
func (h *Hub) Recv(ctx context.Context, p Pattern, buf []byte) (Info, error) {
	if err := contextError(ctx); err != nil {
		return Info{}, err
	}
	h.lock(p.From)
	found, info := (*Parcel)(nil), h.takeNext(p, buf)
	if info.From == nil {
		found, info = h.search(p, toCopy, buf, glance)
	}
	if info.From != nil {
		h.driver.Unlock()
		return info, truncation(info.Len, len(buf))
	}
	info, r, err := h.begin(found, p.From, toCopy, buf, glance)
	if r != nil {
		info, _, err = r.wait(ctx)
	}
	return info, err
}

// Probe waits for a message and leaves it.
func (h *Hub) Probe(ctx context.Context, p Pattern) (Info, error) {
	info, _, err := h.wait(ctx, p, toProbe)
	return info, err
}

// Claim waits for a message and sets it aside.
func (h *Hub) Claim(ctx context.Context, p Pattern) (Claim, error) {
	info, claimed, err := h.wait(ctx, p, toClaim)
	return Claim{Info: info, parcel: claimed}, err
}

// StartRecv returns an operation, or else the results.
func (h *Hub) StartRecv(p Pattern, buf []byte) (Info, *Op, error) {
	h.lock(p.From)
	found, info := h.search(p, toCopy, buf, look)
	if info.From != nil {
		h.driver.Unlock()
		return info, nil, truncation(info.Len, len(buf))
	}
	info, r, err := h.begin(found, p.From, toCopy, buf, look)
	if r == nil {
		return info, nil, err
	}
	defer h.driver.Unlock()
	return Info{}, r.share(), nil
}

// miss ends a call that doesn't wait and has found nothing. It lets go of the lock.
func (h *Hub) miss(p Pattern) error {
	err := h.exhausted(p.From)
	if h.driver.Unlock(); err != nil {
		return err
	}
	h.driver.Missed()
	return fault.ErrWouldBlock
}

// TryRecv is Recv, or a bare ErrWouldBlock.
func (h *Hub) TryRecv(p Pattern, buf []byte) (Info, error) {
	h.lock(p.From)
	found, info := h.search(p, toCopy, buf, look)
	switch {
	case info.From != nil:
		h.driver.Unlock()
		return info, truncation(info.Len, len(buf))
	case found == nil:
		return Info{}, h.miss(p)
	case !found.isHere(len(buf)):
		return found.tryStaged(buf)
	}
	defer h.driver.Unlock()
	h.waiting.Remove(&found.entry)
	return found.deliver(buf)
}

// TryProbe is Probe, or a bare ErrWouldBlock.
func (h *Hub) TryProbe(p Pattern) (Info, error) {
	h.lock(p.From)
	found, _ := h.search(p, toProbe, nil, look)
	if found == nil {
		return Info{}, h.miss(p)
	}
	defer h.driver.Unlock()
	return found.info, nil
}

// TryClaim is Claim, or a bare ErrWouldBlock.
func (h *Hub) TryClaim(p Pattern) (Claim, error) {
	h.lock(p.From)
	found, _ := h.search(p, toClaim, nil, look)
	if found == nil {
		return Claim{}, h.miss(p)
	}
	defer h.driver.Unlock()
	h.waiting.Remove(&found.entry)
	return found.claim(), nil
}
