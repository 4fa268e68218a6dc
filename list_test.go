package ferry_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/ferry/ferry"
)

func strided(key ferry.Key, offset, length, stride, count int64) ferry.Span {
	return ferry.Span{Key: key, Offset: offset, Len: length, Stride: stride, Count: count}
}

func TestNewListRefusesBadSpans(t *testing.T) {
	const most, goodBlocks = math.MaxInt64, 3
	agent := newAgent(t, ferry.Config{})
	key, vast := keyOfSize(t, agent, 100), keyOfSize(t, agent, 1<<62)
	for _, c := range []struct {
		name string
		span ferry.Span
		kind error
		// block counts through the bad span.
		block int64
	}{
		{"no key", ferry.Span{Len: 1}, ferry.ErrInvalid, 0},
		{"negative length", strided(key, 0, -1, 0, 0), ferry.ErrInvalid, 0},
		{"negative stride", strided(key, 50, 1, -1, 2), ferry.ErrInvalid, 0},
		{"negative count", strided(key, 0, 1, 1, -1), ferry.ErrInvalid, 0},
		{"count without stride", strided(key, 0, 1, 0, 2), ferry.ErrInvalid, 0},
		{"negative offset", strided(key, -1, 1, 0, 0), ferry.ErrOutOfRange, 0},
		{"starts at the end", strided(key, 100, 1, 0, 0), ferry.ErrOutOfRange, 0},
		{"one byte too long", strided(key, 1, 100, 0, 0), ferry.ErrOutOfRange, 0},
		{"one block too many", strided(key, 0, 10, 10, 11), ferry.ErrOutOfRange, 10},
		{"a middle block sticks out", strided(key, 1, 10, 30, 9), ferry.ErrOutOfRange, 3},
		{"offset overflows", strided(key, most, 2, 0, 0), ferry.ErrOutOfRange, 0},
		{"length overflows", strided(key, 2, most, 0, 0), ferry.ErrOutOfRange, 0},
		{"stride overflows", strided(key, 1, 1, most, 2), ferry.ErrOutOfRange, 1},
		{"stride times count wraps to zero", strided(key, 0, 1, 1<<62, 5), ferry.ErrOutOfRange, 1},
		{"count overflows", strided(key, 0, 1, 2, most), ferry.ErrOutOfRange, 50},
		{"too many blocks", strided(vast, 0, 1, 1, 1<<32-goodBlocks), ferry.ErrLimit, 0},
		{"too many empty blocks", strided(key, 0, 0, 1, most), ferry.ErrLimit, 0},
		{"the total overflows", strided(vast, 0, 1<<61, 1, 8), ferry.ErrLimit, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := ferry.NewList(strided(key, 0, 1, 1, goodBlocks), c.span)
			wantAtBlock(t, err, c.kind, goodBlocks+c.block)
		})
	}
}

func TestSpansCountTheirBlocks(t *testing.T) {
	agent := newAgent(t, ferry.Config{})
	key, vast := keyOfSize(t, agent, 100), keyOfSize(t, agent, 1<<62)
	for _, c := range []struct {
		name   string
		span   ferry.Span
		blocks int
	}{
		{"no stride and no count", strided(key, 0, 100, 0, 0), 1},
		{"no stride and a count of one", strided(key, 99, 1, 0, 1), 1},
		{"a stride and no count", strided(key, 0, 10, 10, 0), 0},
		{"the last block ends the region", strided(key, 0, 10, 30, 4), 4},
		{"overlapping blocks", strided(key, 0, 50, 1, 51), 51},
		{"one block with a vast stride", strided(key, 0, 1, math.MaxInt64, 1), 1},
		{"the zero span", ferry.Span{}, 1},
		{"empty blocks without a key", ferry.Span{Stride: 1, Count: 7}, 7},
		{"the most blocks", strided(vast, 0, 1, 2, 1<<32-1), 1<<32 - 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			list := newList(t, c.span)
			pick := func(index int) error {
				blocks := list.Pick([]int{index})
				_, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Read, Local: blocks, Remote: blocks})
				return err
			}
			if c.blocks > 0 {
				must(t, pick(c.blocks-1))
			}
			want(t, pick(c.blocks), ferry.ErrOutOfRange)
		})
	}
}

func TestNewTransferRefusesBadRequests(t *testing.T) {
	agent := newAgent(t, ferry.Config{})
	key, vast := keyOfSize(t, agent, 100), newList(t, keyOfSize(t, agent, 1<<62).Span())
	even := newList(t, strided(key, 0, 10, 10, 4))
	uneven := newList(t, strided(key, 0, 10, 10, 2), strided(key, 50, 9, 10, 2))
	var none *ferry.List
	for _, c := range []struct {
		name          string
		op            ferry.Op
		local, remote ferry.Blocks
		kind          error
		block         int64
	}{
		{"no op", 0, even.All(), even.All(), ferry.ErrInvalid, -1},
		{"unknown op", ferry.Write + 1, even.All(), even.All(), ferry.ErrInvalid, -1},
		{"zero local blocks", ferry.Read, ferry.Blocks{}, even.Pick(nil), ferry.ErrInvalid, -1},
		{"zero remote blocks", ferry.Read, even.Pick(nil), ferry.Blocks{}, ferry.ErrInvalid, -1},
		{"nil list", ferry.Read, none.All(), none.Pick(nil), ferry.ErrInvalid, -1},
		{"zero list", ferry.Read, new(ferry.List).All(), even.All(), ferry.ErrInvalid, -1},
		{"counts differ", ferry.Write, even.All(), even.Pick([]int{0, 1, 2}), ferry.ErrInvalid, 3},
		{"a nil pick is not all", ferry.Write, even.Pick(nil), even.All(), ferry.ErrInvalid, 0},
		{"equal totals, cut differently", ferry.Write, newList(t, strided(key, 0, 20, 20, 2)).All(), even.All(), ferry.ErrInvalid, 2},
		{"lengths differ", ferry.Read, even.All(), uneven.All(), ferry.ErrInvalid, 2},
		{"picked lengths differ", ferry.Read, even.Pick([]int{0, 1}), uneven.Pick([]int{1, 3}), ferry.ErrInvalid, 1},
		{"negative index", ferry.Read, even.Pick([]int{0, -1}), even.Pick([]int{0, 1}), ferry.ErrOutOfRange, 1},
		{"index at the end", ferry.Read, even.Pick([]int{0, 1, 2}), even.Pick([]int{0, 1, 4}), ferry.ErrOutOfRange, 2},
		{"index that wraps at 32 bits", ferry.Read, even.Pick([]int{1 << 32}), even.Pick([]int{0}), ferry.ErrOutOfRange, 0},
		{"least index", ferry.Read, even.Pick([]int{0}), even.Pick([]int{math.MinInt}), ferry.ErrOutOfRange, 0},
		{"the total overflows", ferry.Read, vast.Pick(make([]int, 4)), vast.Pick(make([]int, 4)), ferry.ErrLimit, -1},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := agent.Self().NewTransfer(ferry.Request{Op: c.op, Local: c.local, Remote: c.remote})
			wantAtBlock(t, err, c.kind, c.block)
		})
	}
}

func TestStridedListsAreNeverExpanded(t *testing.T) {
	const regions, blocks = 160, 1_000_000
	agent := newAgent(t, ferry.Config{})
	var spans []ferry.Span
	for range regions {
		spans = append(spans, strided(keyOfSize(t, agent, 512*blocks), 0, 256, 512, blocks))
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	list := newList(t, spans...)
	_, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Read, Local: list.All(), Remote: list.All()})
	must(t, err)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("a list and a transfer of %d blocks took %d bytes", regions*blocks, used)
	}
}

func TestAListKeepsItsOwnSpans(t *testing.T) {
	agent := newAgent(t, ferry.Config{})
	region := keeper(t)(agent.Register([]byte("ab.."), nil))
	spans := []ferry.Span{strided(region.Key(), 0, 2, 2, 2)}
	list := newList(t, spans...)
	clear(spans)
	transfer, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Write, Local: list.Pick([]int{0}), Remote: list.Pick([]int{1})})
	must(t, err)
	must(t, transfer.Post(t.Context()))
	must(t, transfer.Wait())
	if got := string(region.Bytes()); got != "abab" {
		t.Errorf("got %q", got)
	}
}
