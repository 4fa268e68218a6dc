package ferry

import (
	"context"

	"github.com/ferry/ferry/internal/message"
)

// Handle makes handler the receiver of active messages with that id. A later call replaces it. It
// cannot be removed, so that a sender who has found it once can rely on it.
//
// A message waits until the handler has returned from those that the same peer sent it earlier by
// [Peer.SendActive]. Nothing waits for one from [Peer.Call], and a slow handler delays nothing else.
// A panic is logged to Config.Logger, and fails the sender's operation if that still waits.
func (a *Agent) Handle(id uint32, handler func(ActiveMessage)) error {
	var core message.Handler
	if handler != nil {
		core = func(m message.Active) { handler(ActiveMessage{Message: Message{core: m.Claim}, core: m}) }
	}
	return a.wrap("handle", a.hub.Handle(id, core))
}

// SendActive sends a header of up to 4 KiB and a payload of any size to the peer's handler for id,
// and returns when both may be reused. For a payload over 64 KiB that is once the handler has taken
// or dropped it. An id with no handler gives [ErrNotFound], so the first use of each waits for the
// peer. SendActive also waits while that handler has 4 MiB of this agent's messages unfinished.
// A payload over 64 KiB may give the peer its region's key, as with [Peer.Send].
func (p *Peer) SendActive(ctx context.Context, id uint32, header, payload []byte) error {
	return p.wrap("send active message", p.channel.SendActive(ctx, id, header, payload))
}

// StartSendActive is [Peer.SendActive] without the wait, in the manner of [Peer.StartSend].
func (p *Peer) StartSendActive(id uint32, header, payload []byte) (*Pending, error) {
	return p.started("send active message")(p.channel.StartSendActive(id, header, payload))
}

// Call is [Peer.SendActive], and then waits for the handler's answer and copies it into reply. It
// returns the answer's true length, with [ErrTruncated] if reply is shorter. A handler that gives
// none answers with 0 bytes. If ctx ends, the handler may still run.
func (p *Peer) Call(ctx context.Context, id uint32, header, payload, reply []byte) (int, error) {
	n, err := p.channel.Call(ctx, id, header, payload, reply)
	return n, p.wrap("call", err)
}

// An ActiveMessage is what a handler gets. Its payload is a [Message], which can be received into a
// buffer of the handler's choice. It is finished when the handler returns, unless that has called
// [ActiveMessage.Keep]; its header and payload are then gone. Copies of the value are one message.
type ActiveMessage struct {
	_ struct{}

	// Message is the payload.
	Message
	core message.Active
}

// Header returns a copy of the header, or nil once the message is finished.
func (m ActiveMessage) Header() []byte { return m.core.Header() }

// Payload returns a copy of a payload of up to 64 KiB. [Message.Recv] spares that allocation, and
// alone can fetch a larger payload from its sender. For such a one ok is false, as it is once the
// message is finished.
func (m ActiveMessage) Payload() (payload []byte, ok bool) { return m.core.Payload() }

// Reply answers a [Peer.Call] with data of any size, and returns when that may be reused. It gives
// [ErrInvalid] if the message is from [Peer.SendActive], answered already, or finished. Any other
// failure is also the call's. Data over 64 KiB may give the peer its region's key, as with [Peer.Send].
func (m ActiveMessage) Reply(ctx context.Context, data []byte) error {
	return m.Info().From.wrap("reply", m.core.Reply(ctx, data))
}

// Keep lets the message outlive its handler, until [ActiveMessage.Reply] or [ActiveMessage.Finish].
// Till then it counts against its sender's 4 MiB.
func (m ActiveMessage) Keep() { m.core.Keep() }

// Finish ends the work on the message. If the sender still waits, for an answer or for its large
// payload to be taken, a failure that is not nil becomes its error, with the same text. It keeps
// a kind of ferry's, except those that would speak of the sender's own call or session: [ErrTruncated],
// [ErrWouldBlock], [ErrClosed] and [ErrPeerLost]. Only the first call does anything.
func (m ActiveMessage) Finish(failure error) { m.core.Finish(failure) }
