// Package meter counts what an agent does. A locked instruction would cost a small message a tenth of
// its time, so counts are plain numbers, under a lock that their operation holds anyway.
package meter

import (
	"math/bits"
	"time"

	"github.com/ferry/ferry/internal/route"
)

// Count is some operations that have succeeded.
type Count struct{ Ops, Bytes int64 }

// Add counts one more.
func (c *Count) Add(bytes int64) { c.Ops, c.Bytes = c.Ops+1, c.Bytes+bytes }

// Buckets is the length of a histogram. Bucket i ends at 2^i µs, and the last one never.
const Buckets = 28

// Series is a Count with the durations of its operations, if they are timed.
type Series struct {
	Count
	Elapsed   time.Duration
	Durations [Buckets]int64
}

// AddTimed counts one more.
func (s *Series) AddTimed(bytes int64, took time.Duration) {
	s.Add(bytes)
	s.Elapsed += took
	s.Durations[min(bits.Len64(uint64(max(took-1, 0))/uint64(time.Microsecond)), Buckets-1)]++
}

// Key names a series. It has nothing of a peer or a region, so their number is bounded.
type Key struct {
	Routes route.Set
	Op     Op
	// Storage says that a store is at either end.
	Storage bool
}

// Entry is a series with its name.
type Entry struct {
	Key
	Series
}

// Table holds few series, so a search beats a map.
type Table []*Entry

// At returns a series, which it makes on first use.
func (t *Table) At(key Key) *Series {
	for _, e := range *t {
		if e.Key == key {
			return &e.Series
		}
	}
	e := &Entry{Key: key}
	*t = append(*t, e)
	return &e.Series
}

// AddCount adds operations in memory that are not timed.
func (t *Table) AddCount(op Op, via route.Route, c Count) {
	if c.Ops > 0 {
		t.add(Key{Op: op, Routes: 1 << via}, &Series{Count: c})
	}
}

// AddTable adds another's numbers.
func (t *Table) AddTable(other Table) {
	for _, e := range other {
		t.add(e.Key, &e.Series)
	}
}

func (t *Table) add(key Key, more *Series) {
	s := t.At(key)
	s.Ops, s.Bytes, s.Elapsed = s.Ops+more.Ops, s.Bytes+more.Bytes, s.Elapsed+more.Elapsed
	for i, n := range more.Durations {
		s.Durations[i] += n
	}
}

// Queues are the numbers of things that wait or run.
type Queues struct{ Transfers, Notifications, Messages, Receives, Sends, Handlers int }
