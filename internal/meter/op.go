package meter

import "github.com/ferry/ferry/internal/wire"

// Op is a kind of operation.
type Op uint8

// The kinds.
const (
	Read Op = iota
	Write
	ServeRead
	ServeWrite
	Send
	Receive
	WriteStream
	ReadStream
	Notify
	ReceiveNotification
	Atomic
)

var ops = [...]struct{ name, direction string }{
	Read: {"read", "in"}, Write: {"write", "out"},
	ServeRead: {"serve read", "out"}, ServeWrite: {"serve write", "in"},
	Send: {"send", "out"}, Receive: {"receive", "in"},
	WriteStream: {"write stream", "out"}, ReadStream: {"read stream", "in"},
	Notify: {"notify", "out"}, ReceiveNotification: {"receive notification", "in"},
	Atomic: {"atomic", "out"},
}

// String is the name that the operation has in errors too.
func (op Op) String() string { return ops[op].name }

// Direction says whether the bytes come in or go out.
func (op Op) Direction() string { return ops[op].direction }

// Initiated is a transfer at its initiator.
func Initiated(op wire.Op) Op { return Read + Op(op-wire.Read) }

// Served is a transfer at its target.
func Served(op wire.Op) Op { return ServeRead + Op(op-wire.Read) }
