package bucket

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// silence is how long a connection may make no progress before an attempt at a request fails.
const silence = 20 * time.Second

// watchSilence changes a client that has no connection yet. The SDK's own read timeout won't do: it
// also runs while a request's body is being sent, and so would end a slow upload.
func watchSilence(client *s3.Client, silence time.Duration) (ok bool) {
	httpClient, ok := client.Options().HTTPClient.(*http.Client)
	if !ok {
		return false
	}
	transport, ok := httpClient.Transport.(*http.Transport)
	if !ok {
		return false
	}
	// An idle connection's deadline must not pass just as a request takes it.
	transport.IdleConnTimeout = silence / 2
	dialer := net.Dialer{Timeout: silence}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedConn{Conn: conn, silence: silence}, nil
	}
	return true
}

// A watchedConn has one deadline, which progress in either direction puts off.
type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c *watchedConn) Read(data []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(data)
}

// progressStep is how much of a write must go out to count as progress.
const progressStep = 64 << 10

func (c *watchedConn) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		if err = c.SetDeadline(time.Now().Add(c.silence)); err == nil {
			var n int
			n, err = c.Conn.Write(data[written:min(len(data), written+progressStep)])
			written += n
		}
	}
	return written, err
}
