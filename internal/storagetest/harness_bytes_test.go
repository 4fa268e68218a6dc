package storagetest

import (
	"bytes"
	"math/rand/v2"
)

const (
	kib, mib = 1 << 10, 1 << 20
	// guard fills the memory that nothing may touch. noise never has it.
	guard = 0xff
)

// period is a prime, so that bytes moved to a wrong place are wrong bytes.
const period = 1_048_583

var cycle = func() []byte {
	data := make([]byte, period)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return bytes.ReplaceAll(data, []byte{guard}, []byte{0})
}()

// fillNoise gives the bytes at an offset of an endless sequence.
func fillNoise(data []byte, offset int64) {
	for from := cycle[offset%period:]; len(data) > 0; from = cycle {
		data = data[copy(data, from):]
	}
}

func noise(seed, size int) []byte {
	data := make([]byte, size)
	fillNoise(data, int64(seed)*7919)
	return data
}

func guards(size int) []byte { return bytes.Repeat([]byte{guard}, size) }

func (r *rig) wantBytes(what string, got, want []byte) {
	r.Helper()
	if len(got) != len(want) {
		r.Fatalf("%s has %d bytes, want %d", what, len(got), len(want))
	}
	if bytes.Equal(got, want) {
		return
	}
	at := 0
	for got[at] == want[at] {
		at++
	}
	r.Fatalf("%s has %#x at offset %d of %d, want %#x", what, got[at], at, len(got), want[at])
}
