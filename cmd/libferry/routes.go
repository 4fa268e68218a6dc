//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"math"

	"github.com/ferry/ferry"
)

//export goferry_peer_routes
func goferry_peer_routes(h C.ferry_peer, out **C.ferry_reachability, count *C.size_t, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p, table := peerOf(h), tableAt(out, count)
		return func() error {
			routes, err := p.Routes(ctx)
			if err != nil {
				return err
			}
			return table.give(len(routes), func(i int, text textStore) C.ferry_reachability {
				each := routes[i]
				return C.ferry_reachability{route: text(each.Route), reason: text(each.Reason), reachable: truth(each.Reachable)}
			})
		}, nil
	})
}

//export goferry_peer_rails
func goferry_peer_rails(h C.ferry_peer, out **C.ferry_rail, count *C.size_t) C.ferry_status {
	return guard(func() error {
		rails := peerOf(h).Rails()
		return tableAt(out, count).give(len(rails), func(i int, text textStore) C.ferry_rail {
			r := rails[i]
			return C.ferry_rail{
				route: text(r.Route), name: text(r.Name), reason: text(r.Reason), up: truth(r.Up),
				bytes_per_second: C.double(r.BytesPerSecond), bytes: C.int64_t(r.Bytes),
			}
		})
	})
}

//export goferry_costs
func goferry_costs(h C.ferry_peer, query *C.ferry_query, out **C.ferry_cost, count *C.size_t) C.ferry_status {
	return guard(func() error {
		table, ask := tableAt(out, count), ferry.Costs
		if h != 0 {
			ask = peerOf(h).Costs
		}
		costs, err := ask(queryOf(orZero(query)))
		if err != nil {
			return err
		}
		return table.give(len(costs), func(i int, text textStore) C.ferry_cost {
			c := costs[i]
			return C.ferry_cost{
				route: text(c.Route), reason: text(c.Reason),
				duration_ns: C.int64_t(c.Duration), margin_ns: C.int64_t(c.Margin), latency_ns: C.int64_t(c.Latency), per_block_ns: C.int64_t(c.PerBlock),
				bytes_per_second: C.double(c.BytesPerSecond), runs: C.int64_t(c.Runs), chosen: truth(c.Chosen),
			}
		})
	})
}

func queryOf(q *C.ferry_query) ferry.Query {
	checkKnown(0, 0, q.reserved[:])
	query := ferry.Query{Blocks: int64(q.blocks), BlockSize: int64(q.block_size), Local: memoryOf(&q.local), Remote: memoryOf(&q.remote)}
	if q.op != 0 {
		query.Op = opOf(q.op)
	}
	return query
}

func memoryOf(m *C.ferry_memory) ferry.Memory {
	checkKnown(m.flags, C.FERRY_SHAREABLE|C.FERRY_PREPARED|C.FERRY_PINNED|C.FERRY_HUGE_PAGES, m.reserved[:])
	if max(m.kind, m.distance) > math.MaxUint8 {
		refuse(ferry.ErrInvalid, "a kind of %d and a distance of %d", uint32(m.kind), uint32(m.distance))
	}
	return ferry.Memory{
		Kind: ferry.MemoryKind(m.kind), Distance: ferry.Distance(m.distance),
		Shareable: m.flags&C.FERRY_SHAREABLE != 0, Prepared: m.flags&C.FERRY_PREPARED != 0,
		Pinned: m.flags&C.FERRY_PINNED != 0, HugePages: m.flags&C.FERRY_HUGE_PAGES != 0,
	}
}
