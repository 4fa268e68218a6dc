package shm

import (
	"crypto/rand"
	"net"
	"os"
	"sync"
	"time"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/wire"
)

// Lender is the owner's end of a share lane. The peer keeps the lane open for as long as it has any
// mark, which makes the lane the proof that its marks are void.
type Lender struct {
	conn    *net.UnixConn
	process *sys.Process
	gone    func() bool
	memory  []byte
	table   table
	cookie  []byte
	// users counts the slots in use.
	users sync.WaitGroup

	mu   sync.Mutex
	next uint32
	free []uint32
}

// NewLender takes a connection, and sends the table over it.
func NewLender(conn *net.UnixConn) (*Lender, error) {
	l := &Lender{conn: conn, cookie: make([]byte, 8), next: firstSlot}
	_, _ = rand.Read(l.cookie) // never fails
	memfd, memory, err := sys.NewShared("table", tableBytes)
	var opening wire.Encoder
	opening.Status(err)
	out := sys.FileConn{Conn: conn}
	if err == nil {
		defer memfd.Close()
		cookie := wire.Decode(l.cookie)
		opening.Probe(wire.Probe{Address: uint64(sys.Address(l.cookie)), Cookie: cookie.U64()})
		out.Outgoing = []*os.File{memfd}
	}
	if sent := wire.WritePacket(&out, opening); err == nil {
		err = sent
	}
	if err != nil {
		sys.Unmap(memory)
		conn.Close()
		return nil, err
	}
	l.memory, l.table, l.process = memory, sys.Words(memory), sys.PeerProcess(conn)
	l.gone = l.process.Lifeline()
	return l, nil
}

// Serve answers requests until the lane breaks or End is called. It closes the files that offer gives.
func (l *Lender) Serve(offer func(wire.Handle) (wire.Offer, *os.File)) {
	for {
		request, err := wire.ReadPacket(l.conn)
		d := wire.Decode(request)
		handles := d.Handles()
		if err != nil || d.Err() != nil || len(handles) > sys.MaxFiles {
			return
		}
		offers := make([]wire.Offer, len(handles))
		var files []*os.File
		for i, handle := range handles {
			var file *os.File
			if offers[i], file = offer(handle); file != nil {
				offers[i].HasFile, files = true, append(files, file)
			}
		}
		var reply wire.Encoder
		reply.Offers(offers)
		err = wire.WritePacket(&sys.FileConn{Conn: l.conn, Outgoing: files}, reply)
		if closeAll(files); err != nil {
			return
		}
	}
}

// NewSlot returns a slot and its generation, or zeros if the table is full.
func (l *Lender) NewSlot() (slot, generation uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch n := len(l.free); {
	case n > 0:
		slot, l.free = l.free[n-1], l.free[:n-1]
	case int(l.next) < len(l.table):
		slot = l.next
		l.next++
	default:
		return 0, 0
	}
	l.users.Add(1)
	return slot, l.table.generation(slot)
}

// Revoke ends a slot's offer, once for each NewSlot. It returns true if the peer isn't using the
// region, and otherwise calls later when it no longer is.
func (l *Lender) Revoke(slot uint32, later func()) (unused bool) {
	l.table.revoke(slot)
	if !l.table.marked(slot) || l.gone() {
		l.recycle(slot)
		return true
	}
	go func() {
		for nap := 20 * time.Microsecond; l.table.marked(slot) && !l.gone(); nap = min(2*nap, 20*time.Millisecond) {
			time.Sleep(nap)
		}
		l.recycle(slot)
		later()
	}()
	return false
}

func (l *Lender) recycle(slot uint32) {
	l.mu.Lock()
	l.free = append(l.free, slot)
	l.mu.Unlock()
	l.users.Done()
}

// End tells the peer that the session is over, and stops Serve.
func (l *Lender) End() {
	l.table[endedWord].Store(1)
	_ = l.conn.SetDeadline(past)
}

// Close frees the lender once every slot has been revoked and left. Serve must have returned.
func (l *Lender) Close() {
	go func() {
		l.users.Wait()
		l.process.Close()
		l.conn.Close()
		sys.Unmap(l.memory)
	}()
}
