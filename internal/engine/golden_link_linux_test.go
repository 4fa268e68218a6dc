package engine

import (
	"errors"
	"io"
	"testing"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/message"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// visitorsFrames are in the order sent, each with the agent's answer.
var visitorsFrames = []struct{ frames, answer string }{
	{"000000 07 00*4 01 00*7", "090000 40 01000000 01 00*7  00 00*8"},
	{ // Add 5, and swap it for 0x6261.
		"340000 08 00*4 02 00*7" + goldenKey + "01 08 08 00*7 05 00*7 00*8   340000 08 00*4 03 00*7" + goldenKey + "06 08 08 00*7 'ab' 00*6 05 00*7",
		"090000 40 01000000 02 00*7  00 00*8   090000 40 01000000 03 00*7  00 05 00*7",
	},
	{
		"300000 0a 01000000 04 00*7  01 00 0000 01000000 01000000 02000000 00*8  08 00*7 02000000 00*4  01 00*7",
		"0b0000 40 01000000 04 00*7  00 00*8 'ab'",
	},
	{
		"320000 0a 01000000 05 00*7  02 00 0000 01000000 01000000 02000000 00*8  fe 00*7 02000000 00*4  03 00*7 'cd'",
		"090000 40 01000000 05 00*7  00 00*8",
	},
	{"000000 45 09000000 06 00*7", "000000 46 09000000 06 00*7"},
	{"000000 45 01000000 06 00*7", "000000 47 01000000 000040 00*5"},
	{"1f0000 03 01000000 00*8  00*8 07 00*7 02 00*7 01000000 'h' 'hi'", "1e0000 04 00*4 07 00*7  00*16 02 00*7 00*4 'hi'"},
	{"1c0000 03 01000000 00*8  00*8 08 00*7 00*8 00*4", "090000 43 00*4 08 00*7  00 00*8"},
	{"0e0000 09 00*4 09 00*7  05 00*7 0400 'name'", "090000 40 01000000 09 00*7  00 00*8"},
	{"020000 05 00*4 05 00*7 'in'   000000 48 10000000 05 00*7   000000 49 00*4 05 00*7", ""},
	{"020000 01 00*4 0a 00*7 'ta'   1e0000 02 00*4 0b 00*7  0c 00*7 00*8 02 00*7 00*4 'tb'", ""},
	{"1e0000 02 00*4 0d 00*7  0e 00*7 00*8 02 00*7 00*4 'tc'   000000 41 00*4 0e 00*7", ""},
	{"020000 4b 00*4 00*8 'no'   000000 44 00*4 10 00*7", ""},
	{"000000 4c 01000000 00*8", "000000 4c 00*4 9502 00*6"},
}

// wantSent passes over the acknowledgements that come with time, unless it wants one.
func (v *visit) wantSent(link *socket, golden string) {
	v.Helper()
	var got []byte
	for want := testkit.Spell(golden); len(got) < len(want); {
		header := link.sent(wire.LinkHeader)
		if len(header) == 0 {
			select {
			case <-link.written:
				continue
			case <-v.ctx.Done():
				v.Fatalf("got only % x of %s", got, golden)
			}
		}
		head, _ := wire.ParseLinkHeader(header)
		if body := link.sent(head.Size()); head.Kind() != wire.LinkAck || header[8] == want[8] && header[3] == want[3] {
			got = append(append(got, header...), body...)
		}
	}
	v.wantBytes(got, golden)
}

func TestAnAgentAnswersGoldenLinkFrames(t *testing.T) {
	v := startVisit(t, nil)
	link, hub := v.attachLink(), v.agent.hub
	testkit.Must(t, hub.Handle(1, func(m message.Active) {
		if payload, _ := m.Payload(); string(m.Header()) == "h" {
			_ = m.Reply(v.ctx, payload)
		}
	}))
	listener, err := hub.Listen("name")
	testkit.Must(t, err)
	for _, exchange := range visitorsFrames {
		v.feed(link, testkit.Spell(exchange.frames))
		v.wantSent(link, exchange.answer)
	}

	buffer := make([]byte, 2)
	for tag, want := range map[uint64]string{10: "'ta'", 11: "'tb'"} {
		_, err := hub.TryRecv(pattern(tag), buffer)
		testkit.Must(t, err)
		v.wantBytes(buffer, want)
	}
	v.wantSent(link, "090000 40 00*4 0c 00*7  00 00*8")
	_, err = hub.TryRecv(pattern(13), buffer)
	testkit.Want(t, err, fault.ErrWouldBlock)
	notification, err := v.agent.TryNotification()
	testkit.Must(t, err)
	v.wantBytes(append(notification.Data, v.memory(writeOnly)[254:]...), "'no' 'cd'")
	stream, err := listener.Accept()
	testkit.Must(t, err)
	streamed, err := io.ReadAll(stream)
	testkit.Must(t, err)
	v.wantBytes(streamed, "'in'")
}

func pattern(tag uint64) (p message.Pattern) {
	p.Tag, p.Mask = tag, ^uint64(0)
	return p
}

func TestAnAgentSendsGoldenLinkFrames(t *testing.T) {
	v := startVisit(t, nil)
	link, channel, buffer := v.attachLink(), v.peer.channel, make([]byte, 2)
	// exchange takes turns: what the agent sends, and what it is answered.
	exchange := func(call func() error, turns ...string) {
		t.Helper()
		wait := v.meanwhile(call)
		for i, golden := range turns {
			if i%2 == 0 {
				v.wantSent(link, golden)
			} else {
				v.feed(link, testkit.Spell(golden))
			}
		}
		wait()
	}
	settled := func(ticket string) string { return "090000 40 00*4 " + ticket + " 00*7  00 00*8" }

	exchange(func() error { return channel.Send(v.ctx, 9, []byte("hi"), message.Eager) }, "020000 01 00*4 09 00*7 'hi'")
	exchange(func() error { return channel.Send(v.ctx, 9, largePayload, message.Eager) },
		"4a0000 02 00*4 09 00*7  01 00*7 00*8 010001 00*5 00*4  00*46", "080000 42 02000000 01 00*7  05 00*7",
		"020000 06 00*4 05 00*7 0000", settled("01"))
	exchange(func() error { return channel.Flush(v.ctx) }, "000000 07 00*4 02 00*7", settled("02"))
	exchange(func() error {
		_, err := channel.Atomic(v.ctx, new(v.keys[readWrite]), &wire.Atomic{Op: wire.Swap, Size: 4, Offset: 8, Operand: 5})
		return err
	}, "340000 08 00*4 03 00*7"+goldenKey+"05 04 08 00*7 05 00*7 00*8", settled("03"))
	exchange(func() error {
		_, err := channel.Call(v.ctx, 7, []byte("h"), []byte("hi"), buffer)
		return err
	}, "000000 45 07000000 01 00*7", "000000 47 07000000 000001 00*5",
		"1f0000 03 07000000 00*8  00*8 04 00*7 02 00*7 01000000 'h' 'hi'", "1e0000 04 00*4 04 00*7  00*16 02 00*7 00*4 'ok'")
	v.wantBytes(buffer, "'ok'")
	exchange(func() error {
		stream, err := channel.Dial(v.ctx, "kv")
		if err == nil {
			_, err = stream.Write([]byte("hi"))
			err = errors.Join(err, stream.Close())
		}
		return err
	}, "0c0000 09 00*4 06 00*7  0b 00*7 0200 'kv'", settled("06"),
		"020000 05 00*4 0b 00*7 'hi'   000000 49 00*4 0b 00*7   000000 4a 00*4 0b 00*7")
	exchange(func() error {
		_, err := v.agent.hub.Recv(v.ctx, pattern(9), buffer)
		if errors.Is(err, fault.ErrTruncated) {
			return nil
		}
		return errors.Join(err, errors.New("a large message fits two bytes"))
	}, "", "4a0000 02 00*4 09 00*7  21 00*7 00*8 010001 00*5 00*4  00*46",
		"080000 42 02000000 21 00*7  07 00*7", "020000 06 00*4 07 00*7 'pu'", settled("21"))
	v.wantBytes(buffer, "'pu'")
}
