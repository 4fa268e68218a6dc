package session

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/crew"
	"github.com/ferry/ferry/internal/printable"
	"github.com/ferry/ferry/internal/wire"
)

const (
	// proofBytes fill several packets of any size. A rail that passes only small ones must stay down.
	proofBytes = 32 << 10
	// A dial of a rail gets dialPatience. One that has never worked, such as a container bridge's, is then
	// left alone for decoyPause.
	dialPatience, decoyPause = 2 * time.Second, 30 * time.Second
)

// pulser is the dialler's view of one rail.
type pulser struct {
	conn     atomic.Pointer[net.Conn]
	answered atomic.Bool
	// silences is the judge's, and the rest the dialling goroutine's.
	silences int
	worked   bool
	retryAt  time.Time
}

// keepPulsing keeps a connection on a rail, and hears its echoes. While no rail answers, the peer may be
// stopped, or an unlikely rail the last.
func (s *Session) keepPulsing(ctx context.Context, i int) {
	p, r := &s.watch.pulses[i], s.rails[i]
	allSilent := func() bool { return s.watch.unanswered.Load() > 1 }
	for ; ctx.Err() == nil; _ = crew.Pause(ctx, pulse) {
		if time.Now().Before(p.retryAt) && !allSilent() {
			continue
		}
		conn, err := s.dialPulse(ctx, i)
		switch p.worked = p.worked || err == nil || r.IsUp(); {
		case err == nil:
			r.Set("")
			p.listen(ctx, conn)
		case ctx.Err() == nil && !p.worked && !allSilent():
			r.Set(printable.Line(err.Error()))
			s.railChanged(r)
			p.retryAt = time.Now().Add(decoyPause)
		}
	}
}

func (s *Session) dialPulse(ctx context.Context, i int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	conn, _, err := s.rejoin(ctx, wire.Join{Purpose: wire.ForPulse, Lane: wire.Lane{Rail: uint8(i)}})
	if err != nil || s.rails[i].IsUp() {
		return conn, err
	}
	finish, proof := during(ctx, conn), make([]byte, proofBytes)
	if _, err = conn.Write(proof); err == nil {
		_, err = io.ReadFull(conn, proof)
	}
	if !finish() || err != nil {
		conn.Close()
		return nil, errors.New("it passes small packets and not large ones, so check the MTU along its way")
	}
	return conn, nil
}

func (p *pulser) listen(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer during(ctx, conn)()
	_ = conn.SetDeadline(time.Time{})
	p.conn.Store(&conn)
	defer p.conn.Store(nil)
	for echoes, err := make([]byte, 64), error(nil); err == nil; _, err = conn.Read(echoes) {
		p.answered.Store(true)
	}
}

// echo is the acceptor's end of a pulse connection. It takes the connection unless the session has ended.
func (s *Session) echo(conn net.Conn) bool {
	return s.watch.workers.Go(func() {
		defer conn.Close()
		defer during(s.onWire, conn)()
		for buffer, err := make([]byte, proofBytes/2), error(nil); err == nil; {
			_ = conn.SetDeadline(time.Now().Add(2 * watchFor))
			var n int
			if n, err = conn.Read(buffer); err == nil {
				_, err = conn.Write(buffer[:n])
			}
		}
	})
}
