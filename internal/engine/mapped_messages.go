package engine

import (
	"github.com/ferry/ferry/internal/grant"
	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/wire"
)

// A message in a region that is mapped already takes one copy, with nothing to wait for and nothing to cancel.

// messageIn returns nil if the place that a sender names is not all in the mapping.
func messageIn(mapping []byte, offset int64, size int) []byte {
	if offset < 0 || offset > int64(len(mapping)-size) {
		return nil
	}
	return mapping[offset:]
}

// copyMapped needs a hold on the import.
func copyMapped(buf []byte, from *grant.Import, offset int64) bool {
	message := messageIn(from.Mapping(), offset, len(buf))
	return message != nil && memcopy.CopyLong(buf, message)
}

// FetchMapped implements message.Services.
func (s services) FetchMapped(ticket uint64, loan wire.Loan, buf []byte) bool {
	if s.remote == nil || !s.maps || loan.Stamp == 0 || len(buf) > aloneUpTo {
		return false
	}
	imported := s.remote.imports.KnownOne(&loan.Region)
	if imported == nil {
		return false
	}
	var held struct{ peer, region hold.Hold }
	defer held.peer.Release()
	defer held.region.Release()
	fetched := s.runs.Acquire(&held.peer, untold{}) == nil && imported.Holds.Acquire(&held.region, untold{}) == nil &&
		copyMapped(buf, imported, loan.Offset) && s.loanStands(ticket, loan.Stamp)
	if fetched {
		s.fetches.count(route.Map, targetOf(loan.Region, imported), len(buf))
	}
	return fetched
}

// CopyOffered implements message.Services.
func (s services) CopyOffered(region wire.Key, offset int64, buf []byte) (copied bool) {
	imported := s.remote.imports.KnownOne(&region)
	if imported == nil {
		s.mapForNextOffer(region)
		return false
	}
	_ = imported.Holds.During(func() { copied = copyMapped(buf, imported, offset) }) // if it is revoked, nothing is copied
	return copied
}

// mapForNextOffer asks for one region at a time.
func (p *Peer) mapForNextOffer(region wire.Key) {
	r := p.remote
	if !p.maps || !r.mappingOffer.CompareAndSwap(false, true) {
		return
	}
	var held hold.Hold
	if p.runs.Acquire(&held, untold{}) != nil {
		return
	}
	go func() {
		defer held.Release()
		defer r.mappingOffer.Store(false)
		_, _ = r.imports.ResolveOne(p.ctx, &region) // without it the messages come through the ring
	}()
}

// untold is the user of a hold for work that is brief, or ends with the session anyway.
type untold struct{}

func (untold) Revoked(*hold.Hold, error) bool { return false }
