package etcd

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
)

// redialEvery is how often a client that has lost etcd tries again. Left alone, gRPC backs off to
// two minutes, and after a long outage every lease would end before its holder was back.
const redialEvery = time.Second

// A link follows the client's connection. The client hides a reconnection, and the etcd that it
// finds then may have lost its data.
type link struct {
	conn *grpc.ClientConn

	mu   sync.Mutex
	next chan struct{}
}

func newLink(conn *grpc.ClientConn) *link { return &link{conn: conn, next: make(chan struct{})} }

// changed is closed at the connection's next change. What was read since the call is then in doubt.
func (l *link) changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next
}

func (l *link) announce() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.next)
	l.next = make(chan struct{})
}

// failure says why there is no connection, or nothing if there may be one. A request that does not
// wait for a connection fails at once, with the last dial's error.
func (l *link) failure() string {
	if l.conn.GetState() != connectivity.TransientFailure {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	_, err := etcdserverpb.NewMaintenanceClient(l.conn).Status(ctx, &etcdserverpb.StatusRequest{})
	if status.Code(err) != codes.Unavailable {
		return ""
	}
	return status.Convert(err).Message()
}

func (l *link) tend(ctx context.Context, log *slog.Logger) {
	down := false
	for state := l.conn.GetState(); ctx.Err() == nil; {
		switch {
		case state == connectivity.TransientFailure && !down:
			down = true
			log.Warn("etcd is unreachable")
		case state == connectivity.Ready && down:
			down = false
			log.Info("etcd is reachable again")
		}
		if l.await(ctx, state) {
			state = l.conn.GetState()
			l.announce()
		}
	}
}

// await says whether the connection has left the state.
func (l *link) await(ctx context.Context, state connectivity.State) bool {
	if state != connectivity.TransientFailure {
		return l.conn.WaitForStateChange(ctx, state)
	}
	ctx, cancel := context.WithTimeout(ctx, redialEvery)
	defer cancel()
	if l.conn.WaitForStateChange(ctx, state) {
		return true
	}
	l.conn.ResetConnectBackoff()
	return false
}
