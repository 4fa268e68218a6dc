package storagebench

import (
	"context"
	"slices"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

// Ops are the directions: a write goes from memory to storage.
var Ops = []ferry.Op{ferry.Write, ferry.Read}

// A Round is one draw of blocks, which is moved and then checked.
type Round struct {
	Op ferry.Op
	// Passes is how many times the blocks move.
	Passes int
	// Buffers, unless zero, confines the transfer to so many blocks of memory, as fio's are.
	Buffers int
	// Mapping, unless nil, is a registered mapping of the set's only file, which the blocks move through.
	Mapping *ferry.Region
}

// Time returns how long the round's transfers took together, with opening and closing the storage.
func (s *Set) Time(ctx context.Context, r Round) (time.Duration, error) {
	drawn := s.draw()
	moved := drawn
	if r.Buffers > 0 {
		moved = s.throughBuffers(drawn, r.Buffers)
	}
	if r.Op == ferry.Write {
		s.fill(moved)
	} else {
		s.spoil(moved)
	}
	start := time.Now()
	for range r.Passes {
		if err := s.transfer(ctx, r.Mapping, r.Op, moved); err != nil {
			return 0, err
		}
	}
	total := time.Since(start)
	switch {
	case r.Op == ferry.Write:
		return total, s.readBack(ctx, drawn)
	case r.Buffers > 0:
		return total, s.compareBuffers(moved)
	}
	return total, s.compare(moved)
}

// TimeCopyTo returns how long one transfer of the whole set to another of its shape took.
// [Set.CheckCopyOf] checks the outcome.
func (s *Set) TimeCopyTo(ctx context.Context, destination *Set) (time.Duration, error) {
	start := time.Now()
	err := s.withList(ctx, ferry.Read, func(from *ferry.List) error {
		return destination.withList(ctx, ferry.Write, func(to *ferry.List) error {
			return s.run(ctx, ferry.Request{Op: ferry.Write, Local: from.All(), Remote: to.All()})
		})
	})
	return time.Since(start), err
}

// A Result is the median of some rounds in one direction, and their range.
type Result struct {
	Op string `json:"op"`
	Workload
	Moved      benchkit.Size `json:"moved_bytes"`
	Rounds     int           `json:"rounds"`
	GBPerS     float64       `json:"gb_per_s"`
	Slowest    float64       `json:"slowest_gb_per_s"`
	Fastest    float64       `json:"fastest_gb_per_s"`
	BlocksPerS float64       `json:"blocks_per_s"`
}

// Measure makes a set as [With] does, and times at least one round in each direction.
func Measure(ctx context.Context, agent *ferry.Agent, place string, w Workload, ops []ferry.Op, rounds int) (results []Result, err error) {
	err = With(ctx, agent, place, w, func(s *Set) error {
		for _, op := range ops {
			result, err := s.measure(ctx, op, rounds)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
		return nil
	})
	return results, err
}

func (s *Set) measure(ctx context.Context, op ferry.Op, rounds int) (Result, error) {
	var speeds []float64
	for range rounds {
		elapsed, err := s.Time(ctx, Round{Op: op, Passes: 1})
		if err != nil {
			return Result{}, err
		}
		speeds = append(speeds, GBPerS(s.Bytes(), elapsed))
	}
	median := benchkit.Median(speeds)
	return Result{
		Op: op.String(), Workload: s.Workload, Moved: benchkit.Size(s.Bytes()), Rounds: rounds,
		GBPerS: median, Slowest: slices.Min(speeds), Fastest: slices.Max(speeds), BlocksPerS: median * 1e9 / float64(s.Block),
	}, nil
}

// GBPerS is finite even where the clock is too coarse to have moved.
func GBPerS(bytes int64, elapsed time.Duration) float64 {
	return float64(bytes) / float64(max(elapsed, time.Nanosecond))
}
