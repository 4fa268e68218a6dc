package shm

import (
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

const (
	ringBytes = 1 << 20
	// ringStep is how much one side copies before it tells the other.
	ringStep = 64 << 10
	// ringHeader holds five words, each in its own pair of cache lines.
	ringHeader = 4096
	wordsApart = 16

	longestSpin  = 100 * time.Microsecond
	shortestSpin = 2 * time.Microsecond
)

// announce stores a shared word before any later load. So does Store, but not outside Go's heap in a
// build with the race detector.
func announce(word *atomic.Uint64, value uint64) { word.Swap(value) }

// ringEnd is the writer's or the reader's end of a ring of bytes.
//
// Each end publishes how many bytes it has passed, after it has copied them. An end with nothing to
// do spins for a while, then raises its flag, looks once more, and sleeps on the socket. An end that
// has published then looks at the other's flag, and rings. So one of them always sees the other.
// The other process can write anything here, so its count is checked and never used as an index.
type ringEnd struct {
	data                   []byte
	mine, theirs           *atomic.Uint64
	myFlag, theirFlag      *atomic.Uint64
	position, seen, posted uint64
	// lead is how far this end may be ahead of the other: the ring for the writer, 0 for the reader.
	lead uint64

	// writerCore is where the writer last waited, and left when the reader last moved away from it.
	writerCore *atomic.Uint64
	left       time.Time

	bell   net.Conn
	raw    syscall.RawConn
	ring   func(fd uintptr) bool
	chime  [16]byte
	spin   time.Duration
	broken *atomic.Bool
}

func (r *ringEnd) init(memory []byte, writer bool, bell net.Conn, broken *atomic.Bool) error {
	words := sys.Words(memory[:ringHeader])
	*r = ringEnd{
		data: memory[ringHeader:], writerCore: &words[4*wordsApart], bell: bell, broken: broken, spin: longestSpin,
		mine: &words[0], myFlag: &words[wordsApart], theirs: &words[2*wordsApart], theirFlag: &words[3*wordsApart],
	}
	if writer {
		r.mine, r.myFlag, r.theirs, r.theirFlag, r.lead = r.theirs, r.theirFlag, r.mine, r.myFlag, uint64(len(r.data))
	}
	// A full socket already has a chime in it, so this never needs to wait.
	r.ring = func(fd uintptr) bool { return sys.TryWrite(fd, r.chime[:1]) >= 0 }
	socket, ok := bell.(syscall.Conn)
	if !ok {
		return wire.Malformed("a ring needs a socket")
	}
	var err error
	r.raw, err = socket.SyscallConn()
	return err
}

// next returns up to limit bytes of room, or of data. Call advance when done with them.
func (r *ringEnd) next(limit int) ([]byte, error) {
	if r.seen+r.lead == r.position {
		if err := r.await(); err != nil {
			return nil, err
		}
	}
	ready := r.seen + r.lead - r.position
	if r.broken.Load() {
		return nil, net.ErrClosed
	}
	if ready > uint64(len(r.data)) {
		return nil, wire.Malformed("the ring's counters are damaged")
	}
	at := int(r.position % uint64(len(r.data)))
	return r.data[at:][:min(limit, int(ready), ringStep-at%ringStep)], nil
}

func (r *ringEnd) advance(n int) {
	if r.position += uint64(n); r.position%ringStep == 0 {
		r.publish()
	}
}

func (r *ringEnd) publish() {
	if r.posted == r.position {
		return
	}
	r.posted = r.position
	announce(r.mine, r.position)
	if r.theirFlag.Load() != 0 && r.theirFlag.Swap(0) != 0 {
		_ = r.raw.Write(r.ring) // a broken socket shows at the next wait
	}
}

func (r *ringEnd) moved() bool {
	r.seen = r.theirs.Load()
	return r.seen+r.lead != r.position
}

// giveWay helps the other end if it is waiting for this core: the reader moves to another.
func (r *ringEnd) giveWay(now time.Time) {
	switch core := sys.Core(); {
	case r.lead > 0:
		r.writerCore.Store(core)
	case core == r.writerCore.Load() && now.Sub(r.left) > sys.LeaveCoresEvery:
		r.left = now
		r.writerCore.Store(0)
		sys.LeaveCores(core)
		return
	}
	sys.Yield()
}

// await spins for as long as that has lately paid off, and then sleeps.
func (r *ringEnd) await() error {
	if r.moved() {
		return nil
	}
	r.publish()
	start := time.Now()
	for waited := time.Duration(0); waited < r.spin; waited = time.Since(start) {
		for range 64 {
			if r.moved() {
				r.spin = longestSpin
				return nil
			}
		}
		if waited > shortestSpin {
			r.giveWay(start)
		}
	}
	defer r.myFlag.Store(0)
	for {
		if announce(r.myFlag, 1); r.moved() {
			break
		}
		if _, err := r.bell.Read(r.chime[:]); r.moved() {
			break
		} else if err != nil {
			return err
		}
	}
	if r.spin = max(r.spin/2, shortestSpin); time.Since(start) < 2*longestSpin {
		r.spin = longestSpin
	}
	return nil
}
