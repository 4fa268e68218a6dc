package route

import "time"

// cost is in nanoseconds. The figures are those of a two-core x86 server.
type cost struct{ latency, perBlock, perByte float64 }

var costs = [...]cost{
	Self: {latency: 300, perBlock: 20, perByte: 0.06},
	Map:  {latency: 400, perBlock: 20, perByte: 0.06},
	CMA:  {latency: 2000, perBlock: 450, perByte: 0.11},
	Ring: {latency: 20_000, perBlock: 40, perByte: 0.15},
	TCP:  {latency: 50_000, perBlock: 40, perByte: 0.33},
}

// staging is what a store adds, taking it to be a file in the page cache.
var staging = cost{latency: 50_000, perBlock: 1000, perByte: 0.2}

// Load is what a transfer moves.
type Load struct{ Blocks, Bytes int64 }

func (c cost) of(l Load) time.Duration {
	const longest = 1 << 60
	return time.Duration(min(c.latency+c.perBlock*float64(l.Blocks)+c.perByte*float64(l.Bytes), longest))
}
