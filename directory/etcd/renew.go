package etcd

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// renewAtLeastEvery bounds the wait of a rival on another host, which knows a live holder by a renewal.
const renewAtLeastEvery = 5 * time.Second

// renew keeps the lease alive, and returns when the entry may no longer stand.
func (p *Publication) renew(ctx context.Context) {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	answered := make(chan struct{}, 1)
	keeping.Go(func() { p.keepAlive(ctx, answered) })
	for changed := p.dir.link.changed(); ; {
		select {
		case <-ctx.Done():
		case <-answered:
		case <-changed:
			changed = p.dir.link.changed()
		}
		kv, err := p.dir.getOne(ctx, p.key)
		if ctx.Err() != nil || errors.Is(err, errClientClosed) ||
			err == nil && (kv == nil || string(kv.Value) != p.value || kv.Lease != int64(p.lease)) {
			return
		}
	}
}

// keepAlive sends further renewals beside one that is late, and the client deals them out to the
// cluster's members. Its own keeper would stay with a member that has stalled.
func (p *Publication) keepAlive(ctx context.Context, answered chan<- struct{}) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	period := min(p.dir.lease/3, renewAtLeastEvery)
	for due := time.NewTimer(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-due.C:
		}
		due.Reset(period / 8)
		attempts.Go(func() {
			ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), attemptTimeout)
			defer cancel()
			if _, err := p.dir.client.KeepAliveOnce(ctx, p.lease); err == nil || errors.Is(err, rpctypes.ErrLeaseNotFound) {
				due.Reset(period)
				select {
				case answered <- struct{}{}:
				default:
				}
			}
		})
	}
}
