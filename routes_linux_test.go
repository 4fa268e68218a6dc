package ferry_test

import (
	"bytes"
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/ferry/ferry"
)

// neighbours are two agents on this host, with memory from Alloc.
type neighbours struct {
	*testing.T
	peer          *ferry.Peer
	local, remote *ferry.Region
}

const neighbourSize = 1 << 20

func newNeighbours(t *testing.T, theirs ...string) neighbours {
	near, far, keep := newAgent(t, ferry.Config{}), anotherAgent(t, ferry.Config{Transports: theirs}), keeper(t)
	peer, err := near.Connect(t.Context(), far.Ticket())
	must(t, err)
	return neighbours{t, peer, keep(near.Alloc(neighbourSize, nil)), keep(far.Alloc(neighbourSize, nil))}
}

func (n neighbours) transfer(routes ...string) (*ferry.Transfer, error) {
	return n.peer.NewTransfer(ferry.Request{
		Op: ferry.Read, Local: newList(n.T, n.local.Key().Span()).All(), Remote: newList(n.T, n.remote.Key().Span()).All(), Routes: routes,
	})
}

func (n neighbours) run(routes ...string) *ferry.Transfer {
	n.Helper()
	copy(n.remote.Bytes(), bytes.Repeat([]byte{n.local.Bytes()[0] + 1}, neighbourSize))
	transfer, err := n.transfer(routes...)
	must(n.T, err)
	must(n.T, transfer.Post(n.Context()))
	must(n.T, transfer.Wait())
	if !bytes.Equal(n.local.Bytes(), n.remote.Bytes()) {
		n.Fatalf("%q moved the wrong bytes", routes)
	}
	return transfer
}

func (n neighbours) cost(route string) ferry.Cost {
	allocated := ferry.Memory{Shareable: true, HugePages: true, Prepared: true}
	costs, err := n.peer.Costs(ferry.Query{BlockSize: neighbourSize, Local: allocated, Remote: allocated})
	must(n.T, err)
	return costOf(costs, route)
}

func TestARequestDemandsOrForbidsRoutes(t *testing.T) {
	n := newNeighbours(t)
	for routes, want := range map[string]string{"": "shm/map", "TCP, shm": "shm/map", " SHM/Ring ": "shm/ring", "^shm/map ^shm/cma": "shm/ring"} {
		if got := n.run(routes).Stats(); got.Route != want {
			t.Errorf("%q took %s, want %s: %v", routes, got.Route, want, got.Rejected)
		}
	}
	_, err := n.transfer("shm/pigeon")
	wantNaming(t, err, ferry.ErrInvalid, "shm/pigeon")
}

func TestADemandThatCannotBeMetIsUnreachable(t *testing.T) {
	n := newNeighbours(t, "shm/map", "cuda/ipc")
	_, err := n.transfer("shm/ring", "self")
	wantNaming(t, err, ferry.ErrUnreachable, "shm/ring: the peer's Transports")
	transfer, err := n.transfer("cuda/ipc")
	must(t, err)
	must(t, transfer.Post(t.Context()))
	wantNaming(t, transfer.Wait(), ferry.ErrUnreachable, "(cuda/ipc: the target is not on a GPU)")
}

func TestRoutesSaysYesOrWhyNot(t *testing.T) {
	n := newNeighbours(t, "shm/map", "shm/ring", "cuda/ipc")
	routes, err := n.peer.Routes(t.Context())
	must(t, err)
	reasons := map[string]string{
		"self": "another agent", "shm/map": "", "shm/cma": "the peer's Transports", "shm/ring": "", "tcp": "the peer's Transports",
		"rdma": "this host", "cuda/ipc": "cuda.New(",
	}
	for _, r := range routes {
		if want := reasons[r.Route]; r.Reachable != (want == "") || !strings.Contains(r.Reason, want) || n.cost(r.Route).Reason != r.Reason {
			t.Errorf("got %+v and %+v, want the reason %q", r, n.cost(r.Route), want)
		}
		delete(reasons, r.Route)
	}
	if len(reasons) > 0 {
		t.Errorf("no word of %v", reasons)
	}
	must(t, n.peer.Close())
	_, err = n.peer.Routes(t.Context())
	want(t, err, ferry.ErrClosed)
	_, err = n.peer.Costs(ferry.Query{})
	want(t, err, ferry.ErrClosed)
}

func TestEstimatesAndCostsShareOneModelThatOnlySuccessCorrects(t *testing.T) {
	n := newNeighbours(t)
	before := n.cost("shm/ring")
	n.run("shm/ring")
	transfer := n.run("shm/ring")
	after, estimate := n.cost("shm/ring"), transfer.Estimate()
	if after.Runs != 2 || after.Duration == before.Duration || after.Duration != estimate.Duration || after.Margin != estimate.Margin {
		t.Errorf("the cost went from %+v to %+v, and the estimate is %+v", before, after, estimate)
	}
	if other := n.cost("shm/map"); other.Runs != 0 || !other.Chosen || after.Chosen {
		t.Errorf("got %+v beside %+v", other, after)
	}

	must(t, n.remote.Close(context.Background()))
	must(t, transfer.Post(t.Context()))
	want(t, transfer.Wait(), ferry.ErrStale)
	if now := n.cost("shm/ring"); !reflect.DeepEqual(now, after) {
		t.Errorf("a failed run changed %+v to %+v", after, now)
	}
}
