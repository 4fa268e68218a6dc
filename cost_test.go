package ferry_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ferry/ferry"
)

func listCosts(t *testing.T, q ferry.Query) []ferry.Cost {
	t.Helper()
	costs, err := ferry.Costs(q)
	must(t, err)
	return costs
}

func costOf(costs []ferry.Cost, route string) ferry.Cost {
	return costs[slices.IndexFunc(costs, func(c ferry.Cost) bool { return c.Route == route })]
}

// someQueries has every pair of kinds, in several shapes.
func someQueries() (queries []ferry.Query) {
	kinds := []ferry.Memory{{}, {Shareable: true}, {Kind: ferry.GPUMemory}, {Kind: ferry.FileMemory}, {Kind: ferry.ObjectMemory}}
	for _, local := range kinds {
		for _, remote := range kinds {
			for i, shape := range [][2]int64{{1, 64}, {100, 4096}, {100_000, 256}, {16, 1 << 20}} {
				queries = append(queries, ferry.Query{Op: ferry.Read + ferry.Op(i%2), Blocks: shape[0], BlockSize: shape[1], Local: local, Remote: remote})
			}
		}
	}
	return queries
}

// wantNeverCheaper also wants the change to matter somewhere.
func wantNeverCheaper(t *testing.T, better, worse func(*ferry.Query)) {
	t.Helper()
	mattered := false
	for _, a := range someQueries() {
		b := a
		better(&a)
		worse(&b)
		worseCosts := listCosts(t, b)
		for i, good := range listCosts(t, a) {
			bad := worseCosts[i]
			if bad.Reason == "" && (good.Reason != "" || bad.Duration < good.Duration) {
				t.Fatalf("%+v\ncosts %+v, and\n%+v\ncosts %+v", a, good, b, bad)
			}
			mattered = mattered || !reflect.DeepEqual(good, bad)
		}
	}
	if !mattered {
		t.Error("it changes no cost")
	}
}

func TestWorseMemoryIsNeverCheaper(t *testing.T) {
	type change = func(*ferry.Memory)
	at := func(d ferry.Distance) change { return func(m *ferry.Memory) { m.Distance = d } }
	plain := func(*ferry.Memory) {}
	for name, c := range map[string][2]change{
		"another switch": {at(ferry.SameSwitch), at(ferry.SameRoot)},
		"another root":   {at(ferry.SameRoot), at(ferry.SameNode)},
		"another node":   {at(ferry.SameNode), at(ferry.AcrossNodes)},
		"unprepared":     {func(m *ferry.Memory) { m.Prepared = true }, plain},
		"not pinned":     {func(m *ferry.Memory) { m.Pinned = true }, plain},
		"small pages":    {func(m *ferry.Memory) { m.HugePages = true }, plain},
		"not shareable":  {func(m *ferry.Memory) { m.Shareable = true }, func(m *ferry.Memory) { m.Shareable = false }},
		"an object":      {func(m *ferry.Memory) { m.Kind = ferry.FileMemory }, func(m *ferry.Memory) { m.Kind = ferry.ObjectMemory }},
	} {
		// The other side is at its best, so that it hides nothing.
		best := func(m *ferry.Memory) { m.Distance, m.Prepared = ferry.SameSwitch, true }
		t.Run("local, "+name, func(t *testing.T) {
			wantNeverCheaper(t, func(q *ferry.Query) { best(&q.Remote); c[0](&q.Local) }, func(q *ferry.Query) { best(&q.Remote); c[1](&q.Local) })
		})
		t.Run("remote, "+name, func(t *testing.T) {
			wantNeverCheaper(t, func(q *ferry.Query) { best(&q.Local); c[0](&q.Remote) }, func(q *ferry.Query) { best(&q.Local); c[1](&q.Remote) })
		})
	}
}

func TestMoreWorkIsNeverCheaper(t *testing.T) {
	same := func(*ferry.Query) {}
	wantNeverCheaper(t, same, func(q *ferry.Query) { q.Blocks *= 3 })
	wantNeverCheaper(t, same, func(q *ferry.Query) { q.BlockSize *= 3 })
}

func TestWritingAStoreIsDearerThanReadingIt(t *testing.T) {
	fromFile := ferry.Query{Remote: ferry.Memory{Kind: ferry.FileMemory}}
	toFile := fromFile
	toFile.Op = ferry.Write
	if read, write := costOf(listCosts(t, fromFile), "tcp"), costOf(listCosts(t, toFile), "tcp"); read.Duration >= write.Duration {
		t.Errorf("a READ takes %v, and a WRITE %v", read.Duration, write.Duration)
	}
}

func TestACostsPartsMakeItsDuration(t *testing.T) {
	for _, q := range someQueries() {
		for _, c := range listCosts(t, q) {
			if c.Reason != "" {
				if !reflect.DeepEqual(c, ferry.Cost{Route: c.Route, Reason: c.Reason}) {
					t.Fatalf("a route that can't carry %+v has figures: %+v", q, c)
				}
				continue
			}
			sum := c.Latency + c.PerBlock*time.Duration(q.Blocks) + time.Duration(1e9*float64(q.Blocks*q.BlockSize)/c.BytesPerSecond)
			if rounding := time.Duration(q.Blocks + 2); (sum-c.Duration).Abs() > rounding || c.Margin <= 0 || c.Chosen {
				t.Fatalf("the parts of %+v make %v for %+v", c, sum, q)
			}
		}
	}
}

func TestTheKindsDecideWhichRoutesCanCarryAQuery(t *testing.T) {
	gpu := ferry.Memory{Kind: ferry.GPUMemory}
	for _, c := range []struct {
		local, remote ferry.Memory
		oneSided      []string
	}{
		{ferry.Memory{}, ferry.Memory{}, []string{"shm/cma"}},
		{ferry.Memory{}, ferry.Memory{Shareable: true}, []string{"shm/map", "shm/cma"}},
		{ferry.Memory{}, ferry.Memory{Kind: ferry.FileMemory, Shareable: true}, nil},
		{ferry.Memory{}, gpu, nil},
		{gpu, gpu, []string{"cuda/ipc"}},
	} {
		for _, cost := range listCosts(t, ferry.Query{Local: c.local, Remote: c.remote}) {
			if can := slices.Contains(append(c.oneSided, "self", "shm/ring", "tcp", "rdma"), cost.Route); can != (cost.Reason == "") {
				t.Errorf("from %+v to %+v: %+v", c.local, c.remote, cost)
			}
		}
	}
}

func TestAQuerysDefaults(t *testing.T) {
	near := ferry.Memory{Kind: ferry.HostMemory, Distance: ferry.SameNode}
	zero, spelt := listCosts(t, ferry.Query{}), listCosts(t, ferry.Query{Op: ferry.Read, Blocks: 1, BlockSize: 1 << 20, Local: near, Remote: near})
	if len(zero) != 7 || !reflect.DeepEqual(zero, spelt) {
		t.Errorf("got %+v, want %+v", zero, spelt)
	}
}

func TestABadQueryNamesItsField(t *testing.T) {
	self := newAgent(t, ferry.Config{}).Self()
	for _, ask := range []func(ferry.Query) ([]ferry.Cost, error){ferry.Costs, self.Costs} {
		for field, q := range map[string]ferry.Query{
			"Op": {Op: 3}, "Blocks is -1": {Blocks: -1}, "BlockSize -1": {BlockSize: -1},
			"Local.Kind": {Local: ferry.Memory{Kind: 4}}, "Remote.Distance": {Remote: ferry.Memory{Distance: 5}},
		} {
			_, err := ask(q)
			wantNaming(t, err, ferry.ErrInvalid, field)
		}
		_, err := ask(ferry.Query{Blocks: math.MaxInt64})
		want(t, err, ferry.ErrOutOfRange)
		largest, err := ask(ferry.Query{Blocks: 1 << 62, BlockSize: 1})
		if must(t, err); largest[0].Duration < 24*time.Hour || largest[0].Margin <= 0 {
			t.Errorf("the largest query overflows: %+v", largest[0])
		}
	}
}
