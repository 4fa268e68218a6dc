//go:build linux

package conformance

import (
	"context"
	"fmt"
	"io"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

// counted sums an operation's traffic over its routes.
func counted(agent *ferry.Agent, op string) (sum ferry.TrafficCount) {
	for _, t := range agent.Metrics().Traffic {
		if t.Op == op {
			t.Operations, t.Bytes = t.Operations+sum.Operations, t.Bytes+sum.Bytes
			sum = t
		}
	}
	return sum
}

// settles waits for a number that another goroutine may still be about to change.
func settles[T comparable](r *rig, what string, wanted T, read func() T) {
	r.Helper()
	for deadline := time.Now().Add(patience); read() != wanted; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("%s: got %v, want %v", what, read(), wanted)
		}
	}
}

func (r *rig) wantCounted(p *party, op, direction string, operations, bytes int64) {
	r.Helper()
	settles(r, op, fmt.Sprint(direction, " ", operations, bytes), func() string {
		t := counted(p.agent, op)
		return fmt.Sprint(t.Direction, " ", t.Operations, t.Bytes)
	})
}

func failures(agent *ferry.Agent) map[string]int64 {
	counts := map[string]int64{}
	for _, f := range agent.Metrics().Failures {
		counts[f.Op+": "+f.Kind] += f.Count
	}
	return counts
}

func TestTransfersAreCountedAndTimedUnderTheirRoute(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		const small, total = 8, 8 + 3*mib
		for op, direction := range map[ferry.Op]string{ferry.Read: "in", ferry.Write: "out"} {
			took := r.run(between(op, r.local(small), r.remote(small))).Elapsed +
				r.run(between(op, r.local(3*mib), r.remote(3*mib))).Elapsed
			got := counted(r.near.agent, op.String())
			if got.Operations != 2 || got.Bytes != total || got.Route != r.route.name || got.Direction != direction || got.Storage || got.Elapsed != took {
				r.Errorf("got %+v, want two of %d bytes and %v in all", got, total, took)
			}
			var timed int64
			var least, most time.Duration
			for i, n := range got.Durations {
				timed, most = timed+n, most+time.Duration(n)*time.Microsecond<<i
				if i > 0 {
					least += time.Duration(n) * time.Microsecond << (i - 1)
				}
			}
			if timed != 2 || took < least || took > most {
				r.Errorf("the buckets %v don't hold two runs of %v in all", got.Durations, took)
			}
			served := int64(total)
			if r.route.oneSided || r.route == selfRoute || r.route == rdmaRoute {
				served = 0
			}
			settles(r, "bytes served", served, func() int64 { return counted(r.far.agent, "serve "+op.String()).Bytes })
		}
		if got := failures(r.near.agent); len(got) > 0 {
			r.Errorf("failures: %v", got)
		}
	})
}

func TestAStoresRunsAreCountedOnBothSides(t *testing.T) {
	onTwins(t, []route{ringRoute, networkRoute}, func(r *rig) {
		const size = 3 * mib
		store := newMemoryStore(make([]byte, size), behaviour{})
		region, err := r.far.agent.RegisterStore(store, size, nil)
		must(r, err)
		must(r, r.peer().Read(r.ctx(), r.local(size).whole(), region.Key().Span()))
		for p, op := range map[*party]string{r.near: "read", r.far: "serve read"} {
			if got := counted(p.agent, op); !got.Storage || got.Bytes != size || got.Route != r.route.name || got.Durations == nil {
				r.Errorf("got %+v", got)
			}
		}

		broken, err := r.far.agent.RegisterStore(refusingStore{}, size, nil)
		must(r, err)
		want(r, r.peer().Read(r.ctx(), r.local(size).whole(), broken.Key().Span()), ferry.ErrNotFound)
		settles(r, "the initiator's failures", "map[read: not_found:1]", func() string { return fmt.Sprint(failures(r.near.agent)) })
		settles(r, "the owner's failures", "map[serve read: not_found:1]", func() string { return fmt.Sprint(failures(r.far.agent)) })
	})
}

type refusingStore struct{}

func (refusingStore) Begin(context.Context, ferry.Access) (ferry.StoreRun, error) {
	return nil, ferry.ErrNotFound
}

func TestMessagesStreamsNotificationsAndAtomicsAreCounted(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		ctx, sizes := r.ctx(), []int{0, 8, 20 * kib, 2 * mib}
		var total int64
		for _, size := range sizes {
			sent := inBackground(func() error { return r.peer().Send(ctx, 1, make([]byte, size)) })
			must(r, errorOf(r.far.agent.Recv(ctx, 1, ^uint64(0), make([]byte, size))))
			must(r, await(r, sent))
			total += int64(size)
		}
		r.wantCounted(r.near, "send", "out", 4, total)
		r.wantCounted(r.far, "receive", "in", 4, total)

		must(r, r.peer().Notify(ctx, []byte("three")))
		r.wantCounted(r.near, "notify", "out", 1, 5)
		r.wantCounted(r.far, "receive notification", "in", 1, 5)

		word, err := r.far.agent.Alloc(8, nil)
		must(r, err)
		defer word.Close(ctx)
		for range 3 {
			must(r, errorOf(r.peer().FetchAdd(ctx, word.Key(), 0, 0)))
		}
		r.wantCounted(r.near, "atomic", "out", 3, 0)

		listener := r.far.listener("counted")
		conn, err := r.peer().DialStream(ctx, "counted")
		must(r, err)
		defer conn.Close()
		accepted, err := listener.Accept()
		must(r, err)
		defer accepted.Close()
		written := inBackground(func() error { return errorOf(conn.Write(make([]byte, mib))) })
		must(r, errorOf(io.ReadFull(accepted, make([]byte, mib))))
		must(r, await(r, written))
		r.wantCounted(r.near, "write stream", "out", 1, mib)
		settles(r, "bytes read", mib, func() int64 { return counted(r.far.agent, "read stream").Bytes })
	})
}

func TestAnErrorCountsOnceHoweverOftenItIsAskedFor(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		local, remote := r.local(8), r.remote(8)
		stale := r.transfer(between(ferry.Write, local, remote))
		remote.discard()
		must(r, stale.Post(r.ctx()))
		_, receive, err := r.near.agent.StartRecv(1, ^uint64(0), nil)
		must(r, err)
		receive.Cancel()
		for range 3 {
			want(r, stale.Wait(), ferry.ErrStale)
			want(r, errorOf(receive.Wait(r.ctx())), context.Canceled)
			want(r, errorOf(r.near.agent.TryNotification()), ferry.ErrWouldBlock)
		}
		want(r, errorOf(r.peer().Lookup(r.ctx(), "none")), ferry.ErrNotFound)
		wanted := map[string]int64{"write: stale": 1, "receive: cancelled": 1, "lookup: not_found": 1}
		if got := failures(r.near.agent); !maps.Equal(got, wanted) {
			r.Errorf("got %v, want %v", got, wanted)
		}
		if got := counted(r.near.agent, "write"); got.Operations != 0 {
			r.Errorf("a failure counts as traffic: %+v", got)
		}
	})
}

func TestQueuesRiseAndFall(t *testing.T) {
	onTwins(t, []route{ringRoute, networkRoute}, func(r *rig) {
		depth := func(p *party, queue string, wanted int) {
			r.Helper()
			settles(r, queue, wanted, func() int { return p.agent.Metrics().Queues[queue] })
		}
		ctx, cancel := context.WithCancel(r.ctx())
		defer cancel()
		local, remote := r.watchedPair()
		transfer := r.underWay(ctx, endless(ferry.Read, local, remote))
		depth(r.near, "transfers", 1)
		cancel()
		want(r, transfer.Wait(), context.Canceled)

		ctx = r.ctx()
		open := make(chan struct{})
		release := sync.OnceFunc(func() { close(open) })
		defer release()
		must(r, r.far.agent.Handle(1, func(ferry.ActiveMessage) { <-open }))
		for range 3 {
			must(r, r.peer().Notify(ctx, []byte("n")))
			must(r, r.peer().SendActive(ctx, 1, nil, nil))
		}
		send, err := r.peer().StartSendSync(1, nil)
		must(r, err)
		_, receive, err := r.far.agent.StartRecv(2, ^uint64(0), nil)
		must(r, err)
		depth(r.far, "notifications", 3)
		depth(r.far, "handlers", 2)
		depth(r.far, "messages", 1)
		depth(r.far, "receives", 1)
		depth(r.near, "sends", 1)

		release()
		receive.Cancel()
		must(r, errorOf(r.far.agent.Recv(ctx, 1, ^uint64(0), nil)))
		must(r, errorOf(send.Wait(ctx)))
		r.wantNotifications("n", "n", "n")
		for queue := range r.near.agent.Metrics().Queues {
			depth(r.near, queue, 0)
			depth(r.far, queue, 0)
		}
	})
}

func TestCountsOutliveTheirPeersAndNeverFall(t *testing.T) {
	onTwins(t, []route{mapRoute, networkRoute}, func(r *rig) {
		const visits = 20
		stop := make(chan struct{})
		watched := inBackground(func() error {
			for last := int64(0); ; time.Sleep(50 * time.Microsecond) {
				now := counted(r.near.agent, "notify").Operations
				if now < last || now > visits {
					return fmt.Errorf("the count went from %d to %d", last, now)
				}
				select {
				case <-stop:
					return nil
				default:
					last = now
				}
			}
		})
		for range visits {
			peer := r.near.dial(r.far.Ticket)
			must(r, peer.Notify(r.ctx(), []byte("hello")))
			settles(r, "peers", 1, func() int { return r.near.agent.Metrics().Peers })
			must(r, peer.Close())
		}
		close(stop)
		must(r, await(r, watched))
		r.wantCounted(r.near, "notify", "out", visits, 5*visits)
		r.local(8)
		if m := r.near.agent.Metrics(); m.Peers != 0 || m.Regions != 1 || len(m.Traffic) != 1 {
			r.Errorf("got %+v, want no peer, one region and one series", m)
		}
	})
}
