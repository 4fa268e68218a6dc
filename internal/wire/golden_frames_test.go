package wire

import (
	"testing"
)

// The tests of package engine show that an agent writes and reads these fields.

func control(t FrameType, golden string, body ...any) form {
	return holds(golden, append([]any{frameHeader{t, len(encodeAll(body...))}}, body...)...)
}

const (
	call       = uint64(7)
	goldenCall = " 07 00*7 "
)

var controlFrames = map[string]form{
	"Ack":        control(Ack, "080000 01  05 00*7", uint64(5)),
	"Bye":        control(Bye, "000000 02"),
	"Reply":      control(Reply, "1f0000 03"+goldenCall+goldenStale, call, sampleStale),
	"Ping":       control(Ping, "080000 04"+goldenCall, call),
	"DialLane":   control(DialLane, "150000 05"+goldenCall+goldenLane, call, sampleLane),
	"FenceLane":  control(FenceLane, "100000 06"+goldenCall+"09 00*7", call, uint64(9)),
	"Notify":     control(Notify, "0a0000 07  05 00*7 'hi'", uint64(5), []byte("hi")),
	"Credit":     control(Credit, "080000 08  000001 00*5", int64(65536)),
	"Lookup":     control(Lookup, "0a0000 09"+goldenCall+"'kv'", call, []byte("kv")),
	"Resolve":    control(Resolve, "260000 0a"+goldenCall+"01000000"+goldenKey, call, []Key{sampleKey}),
	"Revoke":     control(Revoke, "080000 0b  09 00*7", uint64(9)),
	"OpenRun":    control(OpenRun, "2e0000 0c"+goldenCall+"03 00*7 02 01  01000000 09 00*7 04 00*7 05 00*7", call, Opening{Run: 3, Op: Write, Sole: true, Uses: []Use{{9, 4, 5}}}),
	"EndRun":     control(EndRun, "110000 0d"+goldenCall+"03 00*7 01", call, uint64(3), true),
	"OpenLink":   control(OpenLink, "100000 0e"+goldenCall+"09 00*7", call, uint64(9)),
	"Nudge":      control(Nudge, "000000 0f"),
	"Expose":     control(Expose, "150000 10"+goldenCall+"02  01000000 09 00*7", call, uint8(2), []Handle{9}),
	"Released":   control(Released, "080000 11  09 00*7", uint64(9)),
	"WatchRails": control(WatchRails, "000000 12"),
	"RailStates": control(RailStates, "080000 13  0000  0400 'down'", reason(""), reason("down")),
}

// link is a frame with the number 2 and the word 3.
func link(kind LinkFrame, sizeAndKind, golden string, body ...any) form {
	header := linkHeader{NewHead(kind, 2, len(encodeAll(body...))), 3}
	return holds(sizeAndKind+" 02000000 03 00*7 "+golden, append([]any{header}, body...)...)
}

var linkFrames = map[string]form{
	"Tagged": link(Tagged, "020000 01", "'hi'", []byte("hi")),
	"TaggedEnvelope": link(TaggedEnvelope, "4a0000 02", "04 00*7  00*8  010001 00*5  00000000   05000000 06 00*7"+goldenKey+"07 00*7",
		letter{Envelope: Envelope{Ticket: 4, Len: MaxInline + 1, Header: []byte{}, Loan: Loan{Stamp: 5, Address: 6, Region: sampleKey, Offset: 7}}}),
	"ActiveEnvelope": link(ActiveEnvelope, "1f0000 03", "00*8  04 00*7  02 00*7  01000000 'h'  'hi'",
		letter{Envelope{Call: 4, Len: 2, Header: []byte("h")}, []byte("hi")}),
	"AnswerEnvelope": link(AnswerEnvelope, "1e0000 04", "00*16  02 00*7  00000000  'hi'", letter{Envelope{Len: 2, Header: []byte{}}, []byte("hi")}),
	"StreamData":     link(StreamData, "020000 05", "'hi'", []byte("hi")),
	"Piece":          link(Piece, "020000 06", "'hi'", []byte("hi")),
	"PingRequest":    link(PingRequest, "000000 07", ""),
	"AtomicRequest":  link(AtomicRequest, "340000 08", goldenKey+"06 08  10 00*7  04 00*7  05 00*7", sampleKey, Atomic{CompareAndSwap, 8, 16, 4, 5}),
	"StreamRequest":  link(StreamRequest, "0c0000 09", "05 00*7  0200 'kv'", uint64(5), "kv"),
	"ChunkRequest": link(ChunkRequest, "300000 0a", "01 00 0000 01000000 01000000 02000000 00*8   10 00*7 02000000 00000000   09 00*7",
		Request{Op: Read, Handles: 1, Extents: 1, Bytes: 2}, Extent{Offset: 16, Len: 2}, uint64(9)),
	"Settled":       link(Settled, "0b0000 40", "00  04 00*7  'hi'", success, uint64(4), []byte("hi")),
	"Withdrawn":     link(Withdrawn, "000000 41", ""),
	"Pull":          link(Pull, "080000 42", "04 00*7", uint64(4)),
	"CallEnded":     link(CallEnded, "1f0000 43", goldenStale+"00*8", sampleStale, uint64(0)),
	"TagCredit":     link(TagCredit, "000000 44", ""),
	"FindHandler":   link(FindHandler, "000000 45", ""),
	"NoHandler":     link(NoHandler, "000000 46", ""),
	"HandlerCredit": link(HandlerCredit, "000000 47", ""),
	"StreamCredit":  link(StreamCredit, "000000 48", ""),
	"StreamEnd":     link(StreamEnd, "000000 49", ""),
	"StreamStop":    link(StreamStop, "000000 4a", ""),
	"Notification":  link(Notification, "020000 4b", "'hi'", []byte("hi")),
	"LinkAck":       link(LinkAck, "000000 4c", ""),
	"LinkWrap":      link(LinkWrap, "000000 4d", ""),
	"LinkDamaged":   link(LinkDamaged, "000000 4e", ""),
	"LinkOffered":   link(LinkOffered, "000000 4f", ""),
	"LinkTaking":    link(LinkTaking, "000000 50", ""),
	"LinkTaken":     link(LinkTaken, "000000 51", ""),
}

func TestEveryFrameKeepsItsBytes(t *testing.T) {
	declared := declaredNumbers(t)
	for typeName, frames := range map[string]map[string]form{"FrameType": controlFrames, "LinkFrame": linkFrames} {
		if len(frames) != len(declared[typeName]) {
			t.Errorf("%d constants of %s, and golden bytes for %d", len(declared[typeName]), typeName, len(frames))
		}
		for name, number := range declared[typeName] {
			f, pinned := frames[name]
			if !pinned || int64(encodeAll(f.fields[0])[3]) != number {
				t.Errorf("the frame %s has no golden bytes", name)
				continue
			}
			f.check(t, name)
		}
	}
}

func TestCallsStayCalls(t *testing.T) {
	for name, f := range controlFrames {
		kind := f.fields[0].(frameHeader).Type
		if numbered := len(f.fields) > 1 && f.fields[1] == any(call); kind.IsCall() != (numbered && kind != Reply) {
			t.Errorf("%s: IsCall is %t", name, kind.IsCall())
		}
	}
}
