// Package wire defines every byte that ferry sends or hands out: keys, tickets, the handshake,
// control frames and lane frames. Integers are little-endian, and every length is bounded.
// docs/protocol.md describes the whole.
package wire

import (
	"encoding/binary"

	"github.com/ferry/ferry/internal/fault"
)

var order = binary.LittleEndian

// An Encoder appends fields to a buffer.
type Encoder []byte

// U8 appends one byte.
func (e *Encoder) U8(v uint8) { *e = append(*e, v) }

// U32 appends four bytes.
func (e *Encoder) U32(v uint32) { *e = order.AppendUint32(*e, v) }

// U64 appends eight bytes.
func (e *Encoder) U64(v uint64) { *e = order.AppendUint64(*e, v) }

// I64 appends eight bytes.
func (e *Encoder) I64(v int64) { e.U64(uint64(v)) }

// Bool appends one byte.
func (e *Encoder) Bool(v bool) {
	if v {
		e.U8(1)
	} else {
		e.U8(0)
	}
}

// Raw appends bytes whose length both sides know.
func (e *Encoder) Raw(b []byte) { *e = append(*e, b...) }

// Text appends a string of under 64 KiB behind its length.
func (e *Encoder) Text(s string) { *e = append(order.AppendUint16(*e, uint16(len(s))), s...) }

// A Decoder reads fields. Past the end it gives zeros, and Err reports that. Bytes left over are
// no error, so that a later version can append fields.
type Decoder struct {
	rest  []byte
	short bool
}

// Decode starts reading b.
func Decode(b []byte) Decoder { return Decoder{rest: b} }

// Raw fills b.
func (d *Decoder) Raw(b []byte) {
	if len(d.rest) < len(b) {
		d.rest, d.short = nil, true
		return
	}
	d.rest = d.rest[copy(b, d.rest):]
}

func (d *Decoder) number(size int) uint64 {
	var b [8]byte
	d.Raw(b[:size])
	return order.Uint64(b[:])
}

// U8 reads one byte.
func (d *Decoder) U8() uint8 { return uint8(d.number(1)) }

// U32 reads four bytes.
func (d *Decoder) U32() uint32 { return uint32(d.number(4)) }

// U64 reads eight bytes.
func (d *Decoder) U64() uint64 { return d.number(8) }

// I64 reads eight bytes.
func (d *Decoder) I64() int64 { return int64(d.number(8)) }

// Bool reads one byte.
func (d *Decoder) Bool() bool { return d.U8() != 0 }

// Count reads the number of items that follow, and fails if the rest can't hold that many.
func (d *Decoder) Count(itemSize int) int { return d.fits(uint64(d.U32()), itemSize) }

// Text reads a string.
func (d *Decoder) Text() string {
	n := d.fits(d.number(2), 1)
	text := string(d.rest[:n])
	d.rest = d.rest[n:]
	return text
}

func (d *Decoder) fits(n uint64, itemSize int) int {
	if n*uint64(itemSize) > uint64(len(d.rest)) {
		d.rest, d.short = nil, true
		return 0
	}
	return int(n)
}

// Rest returns what has not been read.
func (d *Decoder) Rest() []byte { return d.rest }

// Err reports whether a read went past the end.
func (d *Decoder) Err() error {
	if d.short {
		return Malformed("a message ends too early")
	}
	return nil
}

// Malformed is the error for bytes that break the protocol.
func Malformed(format string, args ...any) error {
	return fault.New(fault.ErrInvalid, format, args...)
}
