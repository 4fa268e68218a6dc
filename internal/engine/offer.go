package engine

import (
	"github.com/ferry/ferry/internal/hold"
	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/wire"
)

// CopyOffered implements message.Services.
func (s services) CopyOffered(region wire.Key, offset int64, buf []byte) (copied bool) {
	imported := s.remote.imports.KnownOne(&region)
	if imported == nil {
		s.mapForNextOffer(region)
		return false
	}
	_ = imported.Holds.During(func() { // if it is revoked, nothing is copied
		if mapping := imported.Mapping(); offset >= 0 && offset <= int64(len(mapping)-len(buf)) {
			copied = memcopy.Copy(buf, mapping[offset:])
		}
	})
	return copied
}

// mapForNextOffer asks for one region at a time.
func (p *Peer) mapForNextOffer(region wire.Key) {
	r := p.remote
	if !p.maps || !r.mappingOffer.CompareAndSwap(false, true) {
		return
	}
	var held hold.Hold
	if p.runs.Acquire(&held, endsWithSession{}) != nil {
		return
	}
	go func() {
		defer held.Release()
		defer r.mappingOffer.Store(false)
		_, _ = r.imports.ResolveOne(p.ctx, &region) // without it the messages come through the ring
	}()
}

// endsWithSession is the user of a hold on a peer, for work that needs no telling.
type endsWithSession struct{}

func (endsWithSession) Revoked(*hold.Hold, error) bool { return false }
