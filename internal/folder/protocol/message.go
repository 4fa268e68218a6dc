package protocol

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/ferry/ferry/internal/folder"
)

// A Message is one of the types below, or a [Page].
type Message interface{ encode(*encoder) }

const (
	kindFailure = iota + 1
	kindHello
	kindPage
	kindListed
	kindFetch
	kindFilled
)

// Failure says why the server can't go on. Every version must keep its form, since it is how a
// reader learns of a mismatch.
type Failure struct{ Cause string }

// Hello asks for the manifest.
type Hello struct {
	// Buffer is the binary key of the reader's region of Slots times SlotSize bytes.
	Buffer string
}

// Listed follows the manifest's last page.
type Listed struct {
	// Route is the one that a full slot would take.
	Route string
}

// Fetch asks for ranges, which lie end to end in the slot.
type Fetch struct {
	Slot   int
	Ranges []Range
}

// A Range is a part of a file. If it is Held with the right Sum, its place in the slot is left alone.
type Range struct {
	File        int
	Offset, Len int64
	Held        bool
	Sum         xxh3.Uint128
}

// Filled answers a Fetch, after its data.
type Filled struct {
	Slot int
	// Route is empty if no data had to move.
	Route string
	Sums  []xxh3.Uint128
}

// Encode returns the message's notification.
func Encode(m Message) []byte {
	e := encoder{version}
	m.encode(&e)
	return e
}

func (m Failure) encode(e *encoder) { e.number(kindFailure); e.text(m.Cause) }
func (m Hello) encode(e *encoder)   { e.number(kindHello); e.text(m.Buffer) }
func (m Listed) encode(e *encoder)  { e.number(kindListed); e.text(m.Route) }

func (m Fetch) encode(e *encoder) {
	e.number(kindFetch)
	e.number(int64(m.Slot))
	e.number(int64(len(m.Ranges)))
	for _, r := range m.Ranges {
		e.number(int64(r.File))
		e.number(r.Offset)
		e.number(r.Len)
		if r.Held {
			e.number(1)
			e.sum(r.Sum)
		} else {
			e.number(0)
		}
	}
}

func (m Filled) encode(e *encoder) {
	e.number(kindFilled)
	e.number(int64(m.Slot))
	e.text(m.Route)
	e.number(int64(len(m.Sums)))
	for _, sum := range m.Sums {
		e.sum(sum)
	}
}

// Decode reads a notification. A Fetch that it returns fits its slot.
func Decode(data []byte) (Message, error) {
	d := &decoder{rest: data}
	theirs, kind := d.number("version", 127), d.number("kind", 127)
	if d.err == nil && theirs != version && kind != kindFailure {
		return nil, fmt.Errorf("version %d of the folder protocol was sent to a ferry that speaks version %d", theirs, version)
	}
	var m Message
	switch kind {
	case kindFailure:
		m = Failure{Cause: d.text("cause")}
	case kindHello:
		m = Hello{Buffer: d.text("key")}
	case kindPage:
		m = d.page()
	case kindListed:
		m = Listed{Route: d.text("route")}
	case kindFetch:
		m = d.fetch()
	case kindFilled:
		m = d.filled()
	default:
		d.fail("unknown kind %d", kind)
	}
	if len(d.rest) > 0 {
		d.fail("%d bytes after its end", len(d.rest))
	}
	if d.err != nil {
		return nil, d.err
	}
	return m, nil
}

func (d *decoder) fetch() Fetch {
	m := Fetch{Slot: int(d.number("slot", Slots-1))}
	m.Ranges = make([]Range, d.number("count of ranges", MaxParts))
	room := int64(SlotSize)
	for i := range m.Ranges {
		r := &m.Ranges[i]
		r.File = int(d.number("file", folder.MaxEntries-1))
		r.Offset = d.number("offset", folder.MaxBytes)
		r.Len = d.number("length", room)
		room -= r.Len
		if r.Held = d.number("flag", 1) == 1; r.Held {
			r.Sum = d.sum()
		}
	}
	return m
}

func (d *decoder) filled() Filled {
	m := Filled{Slot: int(d.number("slot", Slots-1)), Route: d.text("route")}
	m.Sums = make([]xxh3.Uint128, d.number("count of hashes", MaxParts))
	for i := range m.Sums {
		m.Sums[i] = d.sum()
	}
	return m
}
