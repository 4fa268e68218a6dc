package ferry

import (
	"cmp"
	"context"

	"github.com/ferry/ferry/internal/message"
)

// RecvInfo describes a message.
type RecvInfo struct {
	_ struct{}

	// From is the session on which it came.
	From *Peer
	// Tag is as sent. It is the handler's id for an active message, and 0 for a stream's bytes.
	Tag uint64
	// Len is the length as sent, also when the buffer was too short. For a stream it is the number
	// of bytes moved.
	Len int
}

func recvInfo(i message.Info) RecvInfo {
	from, _ := i.From.Facade().(*Peer)
	return RecvInfo{From: from, Tag: i.Tag, Len: i.Len}
}

// receiver gives [Agent] and [Peer] the same calls: from any peer, and from that one.
type receiver struct {
	hub *message.Hub
	// channel is nil in an Agent.
	channel *message.Channel
}

func (r *receiver) pattern(tag, mask uint64) message.Pattern {
	return message.Pattern{From: r.channel, Tag: tag, Mask: mask}
}

// Recv waits for a message whose tag s has (s^tag)&mask == 0, and copies it into buf. An [Agent]
// takes it from any peer. A [Peer] takes it from that peer alone, and fails once the session has
// ended and nothing that matches is left. Receives match in the order in which they were made.
//
// A message longer than buf fills it, and gives [ErrTruncated] with its true length. No other error
// consumes a message. Whatever the outcome, all of buf may have been used as scratch space.
func (r *receiver) Recv(ctx context.Context, tag, mask uint64, buf []byte) (RecvInfo, error) {
	info, err := r.hub.Recv(ctx, r.pattern(tag, mask), buf)
	if err != nil {
		err = r.receiveError(info, err)
	}
	return recvInfo(info), err
}

// TryRecv is Recv if that needs no wait, and otherwise returns [ErrWouldBlock]. If the first match
// is a large message, it has that fetched in the background, so that a later call finds it. That
// costs a copy which Recv and StartRecv don't make.
func (r *receiver) TryRecv(tag, mask uint64, buf []byte) (RecvInfo, error) {
	return r.received(r.hub.TryRecv(r.pattern(tag, mask), buf))
}

// StartRecv is Recv without the wait. If the Pending is nil the receive has ended, and the other
// results are Recv's. Otherwise they are zero, and buf is ferry's until the Pending ends.
func (r *receiver) StartRecv(tag, mask uint64, buf []byte) (RecvInfo, *Pending, error) {
	return r.startedRecv(r.hub.StartRecv(r.pattern(tag, mask), buf))
}

// Probe waits for a message that Recv would take, describes it, and leaves it for anyone.
func (r *receiver) Probe(ctx context.Context, tag, mask uint64) (RecvInfo, error) {
	return r.received(r.hub.Probe(ctx, r.pattern(tag, mask)))
}

// TryProbe is Probe if that needs no wait, and otherwise returns [ErrWouldBlock].
func (r *receiver) TryProbe(tag, mask uint64) (RecvInfo, error) {
	return r.received(r.hub.TryProbe(r.pattern(tag, mask)))
}

// Claim is Probe, but no other receive matches the message afterwards, so the caller can size a
// buffer for it.
func (r *receiver) Claim(ctx context.Context, tag, mask uint64) (*Message, error) {
	return r.claimed(r.hub.Claim(ctx, r.pattern(tag, mask)))
}

// TryClaim is Claim if that needs no wait, and otherwise returns [ErrWouldBlock].
func (r *receiver) TryClaim(tag, mask uint64) (*Message, error) {
	return r.claimed(r.hub.TryClaim(r.pattern(tag, mask)))
}

func (r *receiver) received(info message.Info, err error) (RecvInfo, error) {
	if err != nil {
		err = r.receiveError(info, err)
	}
	return recvInfo(info), err
}

func (r *receiver) receiveError(info message.Info, err error) error {
	if err == ErrWouldBlock { //nolint:errorlint // it is bare, and stays so: polling allocates nothing
		return err
	}
	return (&receiver{hub: r.hub, channel: cmp.Or(info.From, r.channel)}).failure("receive", err)
}

func (r *receiver) startedRecv(info message.Info, op *message.Op, err error) (RecvInfo, *Pending, error) {
	if op != nil {
		return RecvInfo{}, &Pending{core: op, op: "receive", at: *r}, nil
	}
	got, err := r.received(info, err)
	return got, nil, err
}

func (r *receiver) claimed(m message.Claim, err error) (*Message, error) {
	if err != nil {
		return nil, r.receiveError(message.Info{}, err)
	}
	return &Message{core: m}, nil
}

// A Message is from [Agent.Claim], or the payload of an [ActiveMessage]. It counts as unread until it is received or discarded.
type Message struct {
	_    struct{}
	_    [0]func() // not comparable, so that it can gain a slice
	core message.Claim
}

func (m Message) from() *receiver {
	return &receiver{hub: m.core.Info.From.Hub(), channel: m.core.Info.From}
}

// Info describes the message.
func (m Message) Info() RecvInfo { return recvInfo(m.core.Info) }

// Recv copies the message into buf, like [Agent.Recv]. It can be called again after an error other
// than [ErrTruncated]. It returns [ErrStale] if the sender has cancelled a large message,
// [ErrBusy] during another receive of the message, and [ErrInvalid] after one that consumed it.
func (m Message) Recv(ctx context.Context, buf []byte) (RecvInfo, error) {
	return m.from().received(m.core.Recv(ctx, buf))
}

// StartRecv is [Message.Recv] without the wait, in the manner of [Agent.StartRecv].
func (m Message) StartRecv(buf []byte) (RecvInfo, *Pending, error) {
	return m.from().startedRecv(m.core.StartRecv(buf))
}

// Discard consumes the message unread, which counts as a receive at its sender. If another is under
// way, that goes on.
func (m Message) Discard() { m.core.Discard() }
