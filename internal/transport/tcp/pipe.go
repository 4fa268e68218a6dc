// Package tcp is the pipe under the tcp route. Large blocks go between their regions and the socket
// in vectored calls. Small ones are packed, since the kernel is slow at each buffer of a vector.
package tcp

import (
	"net"
	"slices"
	"syscall"

	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/transport"
)

const (
	// packSize is how much is packed for one system call: little enough to stay in the cache, and
	// to fit four of the kernel's largest packets.
	packSize = 254 << 10
	// A payload is packed unless it has directFrom bytes, in blocks of directBlock on average.
	directFrom, directBlock = 16 << 10, 2 << 10
	// headerRead bounds how far a read for a header runs on into the payload behind it.
	headerRead = 1 << 10
)

// Pipe implements transport.Pipe.
type Pipe struct {
	conn net.Conn
	// raw is nil where the connection takes no vectors, and then everything is packed.
	raw syscall.RawConn

	out    []byte
	sender direct

	// in is the part of buffer that has been read and not used.
	buffer, in []byte
	receiver   direct

	// sent and received count the stream's bytes.
	sent, received uint64
}

// New takes over a connection.
func New(conn net.Conn) *Pipe {
	p := &Pipe{conn: conn}
	if socket, ok := conn.(*net.TCPConn); ok && sys.Linux {
		p.raw, _ = socket.SyscallConn()
	}
	p.sender.initSender()
	p.receiver.initReceiver()
	return p
}

func (p *Pipe) Write(b []byte) error {
	p.sent += uint64(len(b))
	if p.out = append(p.out, b...); len(p.out) >= packSize {
		return p.Flush()
	}
	return nil
}

// Flush implements transport.Pipe.
func (p *Pipe) Flush() error {
	if len(p.out) == 0 {
		return nil
	}
	_, err := p.conn.Write(p.out)
	p.out = p.out[:0]
	return err
}

func (p *Pipe) goesDirect(payload *transport.Payload) bool {
	return p.raw != nil && payload.Err == nil && payload.Left >= max(directFrom, directBlock*(len(payload.Extents)-payload.Index))
}

// Send implements transport.Pipe.
func (p *Pipe) Send(payload *transport.Payload) error {
	if err := p.Write(zeros[:gapAfter(p.sent)]); err != nil {
		return err
	}
	p.sent += uint64(payload.Left)
	if p.goesDirect(payload) {
		p.sender.payload, p.sender.head = payload, p.out
		if err := p.sender.outcome(p.raw.Write(p.sender.try)); err != nil {
			return err
		}
		p.out = append(p.out[:0], p.sender.head...)
	}
	for payload.Left > 0 {
		start, n := len(p.out), min(payload.Left, packSize-len(p.out))
		p.out = slices.Grow(p.out, n)[:start+n]
		payload.Gather(p.out[start:])
		if err := p.Write(nil); err != nil {
			return err
		}
	}
	return nil
}

// fill reads at most limit bytes, if none are left from before.
func (p *Pipe) fill(limit int) error {
	for len(p.in) == 0 {
		p.buffer = slices.Grow(p.buffer[:0], limit)[:limit]
		n, err := p.conn.Read(p.buffer)
		if p.in = p.buffer[:n]; n == 0 && err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipe) Read(b []byte) error {
	p.received += uint64(len(b))
	for len(b) > 0 {
		if err := p.fill(min(len(b)+headerRead, packSize)); err != nil {
			return err
		}
		n := copy(b, p.in)
		b, p.in = b[n:], p.in[n:]
	}
	return nil
}

// Receive implements transport.Pipe.
func (p *Pipe) Receive(payload *transport.Payload) error {
	var gap [payloadAlign]byte
	if err := p.Read(gap[:gapAfter(p.received)]); err != nil {
		return err
	}
	p.received += uint64(payload.Left)
	p.unpack(payload)
	if p.goesDirect(payload) {
		p.receiver.payload = payload
		if err := p.receiver.outcome(p.raw.Read(p.receiver.try)); err != nil {
			return err
		}
	}
	for payload.Left > 0 {
		if err := p.fill(min(payload.Left+headerRead, packSize)); err != nil {
			return err
		}
		p.unpack(payload)
	}
	return nil
}

func (p *Pipe) unpack(payload *transport.Payload) {
	if n := min(len(p.in), payload.Left); n > 0 {
		payload.Scatter(p.in[:n])
		p.in = p.in[n:]
	}
}

// Break implements transport.Pipe.
func (p *Pipe) Break() { p.conn.Close() }

// Close implements transport.Pipe.
func (p *Pipe) Close() { p.conn.Close() }
