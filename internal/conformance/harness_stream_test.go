//go:build linux

package conformance

import (
	"io"
	"net"

	"github.com/ferry/ferry"
)

// streamWindow is how much of a stream may be unread.
const streamWindow = mib

// listener works for a party in this process.
func (p *party) listener(name string) net.Listener {
	p.t.Helper()
	listener, err := p.agent.ListenStream(name)
	must(p.t, err)
	return listener
}

// acceptFromFar returns the near end of a stream. The far party's commands use the other.
func (r *rig) acceptFromFar() *ferry.Stream {
	r.Helper()
	listener := r.near.listener("pair")
	defer listener.Close()
	dialStream.on(r.far, "pair")
	stream, err := patientStream(listener.Accept())
	must(r, err)
	return stream
}

// bothEnds runs a test on twins with the ends of a new stream, in each order.
func (r *rig) bothEnds(test func(one, other *ferry.Stream)) {
	accepted := r.acceptFromFar()
	test(r.far.stream, accepted)
	accepted = r.acceptFromFar()
	test(accepted, r.far.stream)
}

var writeStream = action(func(n *node, l letter) error { return errorOf(n.stream.Write(l.bytes())) })

var closeStream = action(func(n *node, _ nothing) error { return n.stream.Close() })

func (r *rig) put(to io.Writer, data []byte) {
	r.Helper()
	if n, err := to.Write(data); n != len(data) || err != nil {
		r.Fatalf("wrote %d of %d bytes, error %v", n, len(data), err)
	}
}

func (r *rig) wantBytes(from io.Reader, data []byte) {
	r.Helper()
	got := make([]byte, len(data))
	n, err := io.ReadFull(from, got)
	must(r, wantEcho("a stream", got[:n], data, err))
}

func (r *rig) wantEOF(from io.Reader) {
	r.Helper()
	if n, err := from.Read(make([]byte, 1)); n != 0 || err != io.EOF {
		r.Fatalf("read %d bytes and error %v, want io.EOF", n, err)
	}
}

// wantNetError checks a stream's error. Package net/http asserts the type and does not unwrap.
func (r *rig) wantNetError(err error, timeout bool, kinds ...error) {
	r.Helper()
	for _, kind := range kinds {
		want(r, err, kind)
	}
	if netErr, ok := err.(net.Error); !ok || netErr.Timeout() != timeout { //nolint:errorlint // see above
		r.Fatalf("%v is no net.Error whose Timeout is %v", err, timeout)
	}
}
