package wire

// LinkFrame says what a frame on a session's link is. Each has a Head, a word and a body.
type LinkFrame uint8

// These frames carry what users send, and wait for credit and for room.
const (
	// Tagged has the tag as its word, and a small message as its body.
	Tagged LinkFrame = iota + 1
	// TaggedEnvelope has the tag, and an Envelope.
	TaggedEnvelope
	// ActiveEnvelope has the handler's id as its number, and an Envelope.
	ActiveEnvelope
	// AnswerEnvelope has the number of the call that it answers, and an Envelope.
	AnswerEnvelope
	// StreamData has a stream's number at the receiver, and bytes. Piece has a Pull's number, and bytes.
	// Their number is 1 if another frame follows at once.
	StreamData
	Piece
	// The requests have a ticket as their word, and are Settled.
	PingRequest
	// AtomicRequest has a Key and an Atomic.
	AtomicRequest
	// StreamRequest has the stream's number at the receiver, and its name.
	StreamRequest
	// ChunkRequest has a lane's Request with all that follows it, and the credit that it took as its
	// number. A READ's bytes follow the result.
	ChunkRequest
)

// These never wait. Each is bounded by something that did.
const (
	// Settled has a ticket, a Status and a result. Its number is the credit of a request that it answers.
	Settled LinkFrame = iota + 64
	// Withdrawn has the ticket of a message that its sender has cancelled.
	Withdrawn
	// Pull has the ticket of a large message, how much of it to send as its number, and a number for
	// the pieces.
	Pull
	// CallEnded has the number of a call that gets no AnswerEnvelope, and a Status.
	CallEnded
	// TagCredit has bytes of credit as its word.
	TagCredit
	// FindHandler has an id as its number. It is answered by HandlerCredit, or by NoHandler with the
	// same word.
	FindHandler
	NoHandler
	// HandlerCredit has an id as its number, and bytes of credit as its word.
	HandlerCredit
	// StreamCredit has bytes of credit as its number. Like the next two it names a stream by its word.
	StreamCredit
	// StreamEnd says that no more bytes come; its number is 1 if the stream was never accepted.
	// StreamStop says that no more are read.
	StreamEnd
	StreamStop
	// Notification has its number as its word, and its bytes.
	Notification
	// LinkAck has the bytes received on a TCP or RDMA link. If its number is 1, it asks for the same back.
	// A body is padding.
	LinkAck
	// LinkWrap sends a ring's reader back to the start.
	LinkWrap
	// LinkDamaged is never sent. A link gives it in place of bytes that are no frame.
	LinkDamaged
	// LinkOffered stands in a ring where a Tagged frame of that size is to come. It has the tag, and a Key
	// and an offset at which its reader may find the body. The next two are what the reader makes of it.
	LinkOffered
	LinkTaking
	LinkTaken
)

// Waits says whether frames of this kind wait for room.
func (f LinkFrame) Waits() bool { return f < Settled }

// Limits on a link's frames.
const (
	// LinkHeader is the size of a Head and a word.
	LinkHeader = 16
	// MaxInline is the largest payload that travels in its frame.
	MaxInline = 64 << 10
	// MaxHeader bounds an active message's header.
	MaxHeader   = 4 << 10
	MaxLinkBody = MaxInline + MaxHeader + 128
)

// Head is a body's size in 24 bits, the frame's kind in 8, and a number in 32. It is never 0.
type Head uint64

// NewHead returns a frame's head.
func NewHead(kind LinkFrame, number uint32, size int) Head {
	return Head(size) | Head(kind)<<24 | Head(number)<<32
}

// Size returns the body's size.
func (h Head) Size() int { return int(h & (1<<24 - 1)) }

// Kind returns the frame's kind.
func (h Head) Kind() LinkFrame { return LinkFrame(h >> 24) }

// More says that the sender puts another frame at once.
func (h Head) More() bool { return (h.Kind() == StreamData || h.Kind() == Piece) && h.Number() == 1 }

// Number returns what the frame's kind puts beside its word.
func (h Head) Number() uint32 { return uint32(h >> 32) }

// LinkFrame appends a frame whose body is meta and then data.
func (e *Encoder) LinkFrame(head Head, word uint64, meta, data []byte) {
	*e = append(append(order.AppendUint64(order.AppendUint64(*e, uint64(head)), word), meta...), data...)
}

// ParseLinkHeader reads LinkHeader bytes.
func ParseLinkHeader(b []byte) (h Head, word uint64) {
	return Head(order.Uint64(b)), order.Uint64(b[8:])
}

// Envelope describes a message. A payload of up to MaxInline bytes follows it, and a larger one is
// on Loan.
type Envelope struct {
	// Ticket is not zero if the sender waits for the message to be Settled.
	Ticket uint64
	// Call is not zero if an active message wants an answer.
	Call   uint64
	Len    int64
	Header []byte
	Loan   Loan
}

// Loan says how to read a payload that stays at its sender. A loan lane knows it by its ticket.
type Loan struct {
	// Stamp is the index of a shared word that holds the ticket while the loan stands. If it is 0,
	// the rest is empty.
	Stamp   uint32
	Address uint64
	// Region is set if the payload lies at Offset in memory that the receiver may map.
	Region Key
	Offset int64
}

// Envelope appends an envelope.
func (e *Encoder) Envelope(v *Envelope) {
	e.U64(v.Ticket)
	e.U64(v.Call)
	e.I64(v.Len)
	e.U32(uint32(len(v.Header)))
	e.Raw(v.Header)
	if v.Len > MaxInline {
		e.U32(v.Loan.Stamp)
		e.U64(v.Loan.Address)
		e.Key(v.Loan.Region)
		e.I64(v.Loan.Offset)
	}
}

// ParseEnvelope reads a frame's body. The header and the payload are parts of it.
func ParseEnvelope(body []byte) (v Envelope, payload []byte, err error) {
	d := Decode(body)
	v = Envelope{Ticket: d.U64(), Call: d.U64(), Len: d.I64()}
	size := d.Count(1)
	v.Header, d.rest = d.rest[:size], d.rest[size:]
	if v.Len > MaxInline {
		v.Loan = Loan{Stamp: d.U32(), Address: d.U64(), Region: d.Key(), Offset: d.I64()}
		if v.Ticket == 0 || v.Len > MaxSize {
			return v, nil, Malformed("a loan without a ticket, or of %d bytes", v.Len)
		}
		return v, nil, d.Err()
	}
	if v.Len != int64(len(d.rest)) {
		return v, nil, Malformed("a payload of %d bytes in an envelope for %d", len(d.rest), v.Len)
	}
	return v, d.rest, d.Err()
}
