package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/limits"
	"github.com/ferry/ferry/bench/internal/perftest"
	"github.com/ferry/ferry/internal/benchkit"
)

// A library moves blocks through a Python API, which kvpull.py drives.
type library struct {
	name, api string
	// mostBlocks keeps the rounds of a library that pays dearly for each block short.
	mostBlocks benchkit.Size
	// confined holds it to a place, and tunings are tried there.
	confined map[place]contest.Setting
	tunings  map[place][]contest.Setting
}

const (
	threadPool contest.Setting = "--param num_threads=2"
	// Without it UCX rules out the transports that can't report a dead peer.
	noErrorHandling contest.Setting = "--param ucx_error_handling_mode=none"
	spin            contest.Setting = "--nap 0"
	// The kernel then joins small blocks into packets.
	nagle contest.Setting = "UCX_TCP_NODELAY=n"

	// Without its pool Mooncake connects for each block, and a longer batch may overflow its queue.
	pooled contest.Setting = "MC_TCP_ENABLE_CONNECTION_POOL=1 MC_TCP_SLICE_SIZE=1048576 --batch 1024"
	// That is its most connections, and its older protocol, which has no status frames.
	leanLanes  contest.Setting = "MC_TCP_LANES_PER_PEER=16 MC_TCP_PROTO=1"
	idleCaller contest.Setting = "--idle-caller"
)

var (
	nixl = library{
		name: "NIXL", api: "nixl._api", mostBlocks: 32 << 10,
		confined: map[place]contest.Setting{oneHost: "UCX_NET_DEVICES=lo", overTCP: "UCX_NET_DEVICES=lo UCX_TLS=tcp"},
		tunings: map[place][]contest.Setting{
			oneHost: {noErrorHandling.With(spin), threadPool.With(noErrorHandling)},
			overTCP: {
				contest.Defaults, nagle, perftest.LargeSegments.With(nagle),
				perftest.LargeSegments, perftest.LargeSegments.With(noErrorHandling).With(spin),
				perftest.LargeSegments.With(threadPool), nagle.With(threadPool),
			},
		},
	}
	// Mooncake's wheel has only TCP and RDMA, so TCP is its best way on one host too.
	mooncake = library{
		name: "Mooncake", api: "mooncake.engine", mostBlocks: 8 << 10,
		tunings: map[place][]contest.Setting{overTCP: {pooled.With(idleCaller), leanLanes.With(pooled), leanLanes.With(pooled).With(idleCaller)}},
	}
	ferryNIXL = library{
		name: "ferry.nixl", api: "ferry.nixl", mostBlocks: limits.Moved,
		confined: map[place]contest.Setting{overTCP: "FERRY_TRANSPORTS=tcp"},
	}
)

// moved is the bytes of a round.
func (l library) moved(block benchkit.Size) benchkit.Size {
	return min(l.mostBlocks*block, limits.Moved)
}

// A pulled is what kvpull.py prints.
type pulled struct {
	GBs       float64
	BlockedMs float64 `json:"blocked_ms"`
}

func (b *bench) kvpull(ctx context.Context, l library, p place, block benchkit.Size, s contest.Setting) (pulled, error) {
	work := fmt.Sprintf("--api %s --pool %d --bytes %d --block %d --rounds %d", l.api, limits.Pool, l.moved(block), block, b.rounds)
	variables, flags := l.confined[p].With(contest.Setting(work)).With(s).Split()
	script := filepath.Join(b.module, "bench", "peers", "kvpull", "kvpull.py")
	python := command(ctx, b.installed("python"), "-s -B", append([]string{script}, flags...)...)
	python.Env = contest.Environment(variables...)
	output, err := python.text()
	if err != nil {
		return pulled{}, err
	}
	return parsePulled(output)
}

// parsePulled passes over the libraries' logs.
func parsePulled(output string) (result pulled, _ error) {
	for line := range strings.Lines(output) {
		if json.Unmarshal([]byte(line), &result) == nil && result.GBs > 0 {
			return result, nil
		}
	}
	return pulled{}, fmt.Errorf("no figures in the output of kvpull.py:\n%s", output)
}
