package engine

import (
	"slices"

	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/wire"
)

// waitersFrames are for the operations that sendLinkFrames starts.
var waitersFrames = []string{
	// A large message, and the piece that is pulled of it.
	"4a0000 02 00*4 00*8   09 00*7 00*8 010001 00*5 00*4  00*46   080000 06 00*4 03 00*7 'abcdefgh'",
	// A pull of the tagged message, and its end.
	"080000 42 20000000 01 00*7  05 00*7   090000 40 00*4 01 00*7  00 00*8",
	// Credit for the active message, and a failure.
	"000000 47 02000000 000001 00*5   1b0000 40 00*4 02 00*7  05 00*18 00*8",
	"000000 46 02000000 01 00*7",
}

func peerSeeds() map[int][][]byte {
	var control, link, stranger wire.Encoder
	for _, c := range visitorsCalls {
		control.Frame(c.FrameType, len(testkit.Spell(c.body)))
		control.Raw(testkit.Spell(c.body))
	}
	links := spell(waitersFrames...)
	for _, exchange := range visitorsFrames {
		link.Raw(testkit.Spell(exchange.frames))
		links = append(links, testkit.Spell(exchange.frames))
	}
	for _, packet := range [][]byte{wire.Hello{Oldest: wire.OldestVersion, Newest: wire.NewestVersion}.Encode(), make([]byte, 32)} {
		stranger.Raw([]byte("ferry\x00"))
		stranger.Text(string(packet))
	}
	return map[int][][]byte{
		asControlFrames: {control},
		asResults:       spell(goldenKey, theGrants),
		asLaneRequests: spell(goldenRequests,
			"02 01 0000 01000000 01000000 02000000 02 00*7   62 00*7 02000000 00000000   04 00*7  00*16 'ab' 01",
			"01 01 0000 01000000 01000000 02000000 01 00*7   62 00*7 02000000 00000000   04 00*7",
			"02 01 0000 01000000 01000000 02000000 00*8      fe 00*7 02000000 00000000   01 00*7  00*16 'ab'",
			"02 05 0000 01000000 01000000 02000000 00*8      00*8    02000000 00000000   01 00*7  00*16 'ab'"),
		asLaneResponses: spell("0000 01 00 00010000 00*56 07*256  0000 00 00 01000000 00", "0000 00 00 14000000 05 01 00*15 0100 'x'"),
		asLinkFrames:    slices.Concat(links, [][]byte{link}),
		asShareRequest:  spell("06000000 01 00*7 02 00*7 03 00*7 04 00*7 05 00*7 06 00*7"),
		asStranger:      {stranger},
	}
}

func spell(goldens ...string) (all [][]byte) {
	for _, golden := range goldens {
		all = append(all, testkit.Spell(golden))
	}
	return all
}
