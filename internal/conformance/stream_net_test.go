//go:build linux

package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/net/nettest"
	"golang.org/x/sync/errgroup"
)

func TestStreamsPassTheTestsOfANetConn(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		listener, ctx := r.far.listener("conn"), r.ctx()
		nettest.TestConn(r.T, func() (dialled, accepted net.Conn, stop func(), err error) {
			if dialled, err = r.peer().DialStream(ctx, "conn"); err == nil {
				accepted, err = listener.Accept()
			}
			return dialled, accepted, func() {
				dialled.Close()
				accepted.Close()
			}, err
		})
	})
}

// serveHTTP answers with the request's body, and names the client in a header.
var serveHTTP = action(func(n *node, _ nothing) error {
	listener, err := n.agent.ListenStream("http")
	if err != nil {
		return err
	}
	n.work.Go(func() error {
		err := http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, err := io.ReadAll(request.Body)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			w.Header().Set("Client", request.RemoteAddr)
			_, _ = w.Write(body) // the client notices what is missing
		}))
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		return err
	})
	return nil
})

func TestHTTPRunsOverStreams(t *testing.T) {
	onRoutes(t, allRoutes, func(r *rig) {
		serveHTTP.on(r.far, nothing{})
		var dials atomic.Int64
		client := http.Client{Timeout: patience, Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				dials.Add(1)
				return r.peer().DialStream(ctx, "http")
			},
		}}
		defer client.CloseIdleConnections()
		post := func(size int) error {
			data := r.letter(0, size).bytes()
			response, err := client.Post("http://localhost/echo", "application/octet-stream", bytes.NewReader(data))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if got := response.Header.Get("Client"); response.StatusCode != http.StatusOK || got != r.near.Name+"/http" {
				return fmt.Errorf("got %s for client %q", response.Status, got)
			}
			body, err := io.ReadAll(response.Body)
			return wantEcho("a body", body, data, err)
		}

		// Between requests the server ends a read by a deadline, and the stream must survive that.
		for range 5 {
			must(r, post(0))
		}
		if dials.Load() == 5 {
			r.Fatal("no connection was used twice")
		}
		var group errgroup.Group
		for _, size := range []int{1, 100, largestSmall, large, 3 * mib} {
			group.Go(func() error { return post(size) })
		}
		must(r, group.Wait())
		closeAgent.on(r.far, nothing{})
		awaitWork.on(r.far, nothing{})
	})
}
