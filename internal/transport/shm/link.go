package shm

import (
	"cmp"
	"encoding/binary"
	"net"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/ferry/ferry/internal/memcopy"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

const (
	linkBytes = 256 << 10
	// linkHeader is a page on any system, so that the frames' pages can be given back.
	linkHeader = 64 << 10
	// stampBytes hold a stamp for each of 65,535 loans. Only used pages take memory.
	stampBytes = 512 << 10
	halfBytes  = linkHeader + linkBytes + stampBytes

	// frameAlign keeps the header of a frame, and up to 16 bytes of its body, in one cache line.
	frameAlign = 32
	// linkStep is how much the reader takes before it tells the writer.
	linkStep = 16 << 10
	// claimAhead is how far ahead of its frames the writer takes cache lines, and is within the reserve.
	claimAhead = 16 * cacheLine
	// reserve is room that only the frames which never wait may use.
	reserve = 8 << 10
)

// half is one direction of a link: a ring of whole frames.
//
// The writer clears the head that follows a frame, and then stores the frame's own. The reader polls
// the head at its position, so a small frame costs the one cache line that it lies in. Whoever has
// nothing to do raises a flag, looks once more, and waits for the bell; the other side looks at that
// flag after each store that it would wait for. The other process can write anything here.
type half struct {
	data  *[linkBytes]byte
	heads *[linkBytes / 8]atomic.Uint64
	// taken is how far the reader has said that it is.
	taken, readerWaits, writerWaits *atomic.Uint64
	stamps                          []atomic.Uint64
	position                        uint64
}

func newHalf(memory []byte) half {
	flags, data := sys.Words(memory), memory[linkHeader:]
	return half{
		data: (*[linkBytes]byte)(data), heads: (*[linkBytes / 8]atomic.Uint64)(sys.Words(data)),
		taken: &flags[0], readerWaits: &flags[wordsApart], writerWaits: &flags[2*wordsApart],
		stamps: sys.Words(data[linkBytes:][:stampBytes]),
	}
}

func frameBytes(head wire.Head) uint64 {
	return uint64(wire.LinkHeader+head.Size()+frameAlign-1) &^ (frameAlign - 1)
}

// Link implements transport.Link with a ring in each direction, and a socket as their bell.
type Link struct {
	out half
	// limit is the position up to which out is known to be free, and rested where Rest last found it.
	limit, rested uint64
	discarded     bool
	offers
	// fence is swapped only to keep a store before a load.
	fence atomic.Uint64
	_     [128]byte // keeps a sender and a receiver off each other's cache lines

	in half
	// told is what in.taken holds.
	told uint64
	_    [128]byte
	// turned says that a frame has come since the last that could be offered.
	turned atomic.Bool

	memory []byte
	bell   *net.UnixConn
	raw    syscall.RawConn
	ring   func(fd uintptr) bool
	chimes [64]byte
}

// OfferLink makes the rings and passes them over the connection, which it takes.
func OfferLink(conn *net.UnixConn) (*Link, error) {
	memfd, memory, err := sys.NewShared("link", 2*halfBytes)
	if err == nil {
		defer memfd.Close()
		err = offer(conn, memfd)
	}
	return newLink(conn, memory, 0, err)
}

// AcceptLink maps the rings offered over the connection, which it takes.
func AcceptLink(conn *net.UnixConn) (*Link, error) {
	var memory []byte
	err := accept(conn, 1, func(files []*os.File) (err error) {
		memory, err = sys.MapShared(files[0], 2*halfBytes, true)
		return err
	})
	return newLink(conn, memory, 1, err)
}

func newLink(conn *net.UnixConn, memory []byte, out int, failure error) (*Link, error) {
	raw, err := conn.SyscallConn()
	if err = cmp.Or(failure, err); err != nil {
		conn.Close()
		sys.Unmap(memory)
		return nil, err
	}
	chime := []byte{1}
	return &Link{
		out: newHalf(memory[out*halfBytes:]), in: newHalf(memory[(1-out)*halfBytes:]), memory: memory, bell: conn, raw: raw,
		// A full socket already has a chime in it, so this never needs to wait.
		ring: func(fd uintptr) bool { return sys.TryWrite(fd, chime) >= 0 },
	}, nil
}

// Stamps returns the words in which this side, and the peer, show that a loan stands.
func (l *Link) Stamps() (mine, theirs []atomic.Uint64) { return l.out.stamps, l.in.stamps }

func (l *Link) wake(flag *atomic.Uint64) {
	if flag.Swap(0) != 0 {
		_ = l.raw.Write(l.ring) // the socket breaks only with the session
	}
}

// Put implements transport.Link.
func (l *Link) Put(head wire.Head, word uint64, meta, data []byte) bool {
	o, size := &l.out, frameBytes(head)
	at := o.position % linkBytes
	if (at+size > linkBytes || o.position+size+reserve >= l.limit) && !l.makeRoom(head) {
		return false
	}
	at = o.position % linkBytes
	binary.LittleEndian.PutUint64(o.data[(at+size)%linkBytes:], 0)
	frame := o.data[at+8:]
	if len(meta) > 0 {
		copy(frame[8:], meta)
	}
	copy(frame[8+len(meta):], data)
	binary.LittleEndian.PutUint64(frame, word)
	o.position += size
	sys.Publish()
	// A swap on the head itself would let the reader's polling take the line away before it.
	sys.StoreRelease(&o.heads[at/8], uint64(head))
	announce(&l.fence, 0)
	if o.readerWaits.Load() != 0 {
		l.wake(o.readerWaits)
	}
	if o.position%cacheLine < size { // the store above would wait for each line that the reader has cached
		memcopy.Claim(sys.Address(o.data[:]) + uintptr((o.position+claimAhead)%linkBytes))
	}
	return true
}

// makeRoom says whether a frame fits, and wraps around if it must.
func (l *Link) makeRoom(head wire.Head) bool {
	o, need := &l.out, frameBytes(head)
	at, skip := o.position%linkBytes, uint64(0)
	if at+need > linkBytes {
		skip = linkBytes - at
	}
	if head.Kind().Waits() {
		need += reserve
	}
	if l.limit = o.taken.Load() + linkBytes; o.position+skip+need >= l.limit {
		return false
	}
	if skip > 0 {
		o.position += skip
		o.heads[0].Store(0)
		o.heads[at/8].Store(uint64(wire.NewHead(wire.LinkWrap, 0, 0)))
	}
	return true
}

// WantRoom implements transport.Link.
func (l *Link) WantRoom() { announce(l.out.writerWaits, 1) }

// isAbsent says that there is no frame yet. An offer is none, since its writer goes on to put one.
func isAbsent(head wire.Head) bool { return head == 0 || head.Kind() == wire.LinkOffered }

// Next implements transport.Link.
func (l *Link) Next() (head wire.Head, word uint64, body []byte) {
	in := &l.in
	if in.position-l.told >= linkStep {
		l.tell()
	}
	at := in.position % linkBytes
	if head = wire.Head(in.heads[at/8].Load()); isAbsent(head) {
		return 0, 0, nil
	}
	sys.Observe()
	if head.Kind() == wire.LinkWrap && at != 0 {
		in.position += linkBytes - at
		return l.Next()
	}
	size := frameBytes(head)
	if at+size > linkBytes || head.Size() > wire.MaxLinkBody {
		return wire.NewHead(wire.LinkDamaged, 0, 0), 0, nil
	}
	in.position += size
	l.heard()
	frame := in.data[at+8:]
	return head, binary.LittleEndian.Uint64(frame), frame[8:][:head.Size()]
}

// Empty says that there is neither a frame nor an offer.
func (l *Link) Empty() bool { return l.in.heads[l.in.position%linkBytes/8].Load() == 0 }

// TakeTagged is Next, if that gives a Tagged frame that matches and there is nothing else to do.
func (l *Link) TakeTagged(tag, mask uint64) (data []byte, sent uint64, ok bool) {
	in := &l.in
	at := in.position % linkBytes
	head := wire.Head(in.heads[at/8].Load())
	end := at + frameBytes(head)
	if head.Kind() != wire.Tagged || head.Size() > wire.MaxInline || end > linkBytes || in.position-l.told >= linkStep {
		return nil, 0, false
	}
	frame := in.data[at+8 : end]
	if sent = binary.LittleEndian.Uint64(frame); (sent^tag)&mask != 0 {
		return nil, 0, false
	}
	sys.Observe()
	in.position += end - at
	l.heard()
	return frame[8:][:head.Size()], sent, true
}

func (l *Link) tell() {
	l.told = l.in.position
	announce(l.in.taken, l.told)
	if l.in.writerWaits.Load() != 0 {
		l.wake(l.in.writerWaits)
	}
}

// Arm implements transport.Link.
func (l *Link) Arm() bool {
	head := &l.in.heads[l.in.position%linkBytes/8]
	if !isAbsent(wire.Head(head.Load())) {
		return false
	}
	if l.told != l.in.position {
		l.tell()
	}
	announce(l.in.readerWaits, 1)
	return isAbsent(wire.Head(head.Load()))
}

// Disarm implements transport.Link.
func (l *Link) Disarm() { l.in.readerWaits.Store(0) }

// PollCost implements transport.Link.
func (*Link) PollCost() int { return 1 }

// Wait implements transport.Link.
func (l *Link) Wait() bool {
	_, err := l.bell.Read(l.chimes[:])
	return err == nil
}

// Delivered implements transport.Link. The peer's mapping outlives this process.
func (*Link) Delivered() bool { return true }

// Rest implements transport.Link. An empty ring may as well be all zeros.
func (l *Link) Rest() {
	if o := &l.out; l.rested != o.position {
		l.rested, l.discarded = o.position, false
	} else if !l.discarded && o.taken.Load() == o.position {
		sys.Within(o.data[:], os.Getpagesize()).Discard()
		l.discarded = true
	}
}

// Close implements transport.Link.
func (l *Link) Close() {
	l.bell.Close()
	sys.Unmap(l.memory)
}
