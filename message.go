package ferry

import (
	"context"

	"github.com/ferry/ferry/internal/message"
)

// Send sends a tagged message, and returns when data may be reused. A message of up to 64 KiB is
// copied on its way. A larger one stays in data until the matching receive has fetched it.
// Messages to one peer match in the order sent. Call [Peer.Flush] or Close before the process exits.
//
// Send waits while the peer has 32 MiB of this agent's messages unread. Each counts 256 bytes, and
// a small one its length too. After an error the message arrives whole or not at all; a small one
// from Send never arrives.
//
// On one host, 4 KiB or more out of a region from [Agent.Alloc] that has [RemoteRead] may give the
// peer that region's key, with all its rights, even if it has no name. To keep a region from the
// peer, send from other memory or leave RemoteRead out of its Prot.
func (p *Peer) Send(ctx context.Context, tag uint64, data []byte) error {
	if err := p.channel.Send(ctx, tag, data, message.Eager); err != nil {
		return p.wrap("send", err)
	}
	return nil
}

// SendSync is [Peer.Send], but whatever its size it succeeds only once a receive has taken the
// message. If ctx ends first, the message is withdrawn unless the peer has matched it meanwhile.
func (p *Peer) SendSync(ctx context.Context, tag uint64, data []byte) error {
	return p.wrap("send", p.channel.Send(ctx, tag, data, message.Sync))
}

// StartSend is [Peer.Send] without the wait. If the Pending is nil the send has ended, and the
// error is its outcome. Otherwise the error is nil, and data is ferry's until the Pending ends.
func (p *Peer) StartSend(tag uint64, data []byte) (*Pending, error) {
	return p.started("send")(p.channel.StartSend(tag, data, message.Eager))
}

// StartSendSync is [Peer.SendSync] without the wait, in the manner of [Peer.StartSend].
func (p *Peer) StartSendSync(tag uint64, data []byte) (*Pending, error) {
	return p.started("send")(p.channel.StartSend(tag, data, message.Sync))
}

// MessageStats say how messages travel between this agent and a peer.
type MessageStats struct {
	_ struct{}

	// Route carries small messages, streams, and atomics on memory that is not mapped. It is
	// "self", "shm/ring", "tcp" or "rdma".
	Route string
	// Fetched counts the large messages from the peer, by the route that brought their bytes.
	Fetched map[string]int64
	// Rejected gives the reason against each route that the latest of those did not take.
	Rejected []Rejection
}

// MessageStats describes the session so far.
func (p *Peer) MessageStats() MessageStats {
	s := p.core.MessageStats()
	return MessageStats{Route: s.Route, Fetched: s.Fetched, Rejected: rejections(s.Rejected)}
}
