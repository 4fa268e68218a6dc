// Package protocol has the messages between "ferry pull" and "ferry serve".
//
// Each message is one notification: the version, the kind, and fields. A number is an unsigned
// varint, a text is its length and its bytes, and a hash is 16 bytes, big-endian.
//
//	reader                           server
//	Hello (its buffer's key)    ->
//	                            <-   Page, Page, ... (the manifest), Listed
//	Fetch (parts, hashes held)  ->
//	                            <-   a WRITE of the parts that differ, then Filled (all hashes)
//
// Up to [Slots] fetches are open at once, each for its own slot of the reader's buffer. The server
// may answer anything with a Failure, which ends the pull.
package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

const version = 1

// Service names an empty region that marks an agent as a server of a folder.
const Service = "ferry serve"

// Limits on fetches.
const (
	Slots    = 8
	SlotSize = 4 << 20
	MaxParts = 256
)

const maxText = 16 << 10

// ErrMalformed is a message that breaks the protocol.
var ErrMalformed = errors.New("malformed message")

type encoder []byte

func (e *encoder) number(n int64) { *e = binary.AppendUvarint(*e, uint64(n)) }

func (e *encoder) text(s string) {
	s = s[:min(len(s), maxText)]
	e.number(int64(len(s)))
	*e = append(*e, s...)
}

func (e *encoder) sum(sum xxh3.Uint128) {
	*e = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(*e, sum.Hi), sum.Lo)
}

// A decoder keeps its first error, and gives zeros from then on.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.rest, d.err = nil, fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
}

func (d *decoder) number(what string, limit int64) int64 {
	n, size := binary.Uvarint(d.rest)
	switch {
	case size <= 0:
		d.fail("no %s", what)
	case n > uint64(limit):
		d.fail("%s %d is over the limit of %d", what, n, limit)
	default:
		d.rest = d.rest[size:]
		return int64(n)
	}
	return 0
}

func (d *decoder) bytes(what string, n int64) []byte {
	if n > int64(len(d.rest)) {
		d.fail("the %s is cut short", what)
		return make([]byte, n)
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) text(what string) string { return string(d.bytes(what, d.number(what, maxText))) }

func (d *decoder) sum() xxh3.Uint128 {
	b := d.bytes("hash", 16)
	return xxh3.Uint128{Hi: binary.BigEndian.Uint64(b), Lo: binary.BigEndian.Uint64(b[8:])}
}
