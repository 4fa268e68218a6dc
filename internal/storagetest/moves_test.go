package storagetest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

// severalParts is more than one request to an object, and many calls to a file.
const severalParts = 9*mib + 17

func TestSaveAndLoad(t *testing.T) {
	onEveryKind(t, placements(), func(r *rig) {
		for i, size := range []int{1, 4096, 100_001, severalParts} {
			name, content := string(rune('a'+i)), noise(i, size)
			key := r.region(name, options{size: int64(size)}).Key()
			testkit.Must(r, r.move(save, key.Span(), r.memory(content).Span()))
			r.wantBytes("the storage", r.get(name), content)

			memory := guards(size)
			testkit.Must(r, r.move(load, key.Span(), r.memory(memory).Span()))
			r.wantBytes("the memory", memory, content)
		}
	})
}

func TestEachRunMeetsTheStorageAsItIsThen(t *testing.T) {
	onEveryKind(t, placements(), func(r *rig) {
		memory := guards(5000)
		transfer := r.post(r.ctx, r.request(load, r.blocks(r.stored("x", noise(0, 5000)).Span()), r.blocks(r.memory(memory).Span())))
		testkit.Must(r, transfer.Wait())
		r.put("x", noise(1, 5000))
		testkit.Must(r, transfer.Post(r.ctx))
		testkit.Must(r, transfer.Wait())
		r.wantBytes("the memory", memory, noise(1, 5000))
	})
}

func TestATransferOfNothingChangesNothingAndNotifies(t *testing.T) {
	onEveryKind(t, placements(), func(r *rig) {
		empty, full := r.stored("empty", nil), r.stored("full", noise(0, 10))
		nothing := ferry.Span{Key: r.memory(nil)}
		for _, d := range []direction{load, save} {
			request := r.request(d, r.blocks(empty.Span(), ferry.Span{Key: full, Offset: 3}), r.blocks(nothing, nothing))
			request.Notify = []byte(d)
			testkit.Must(r, r.run(request))
			_, err := r.target.NextNotification(r.ctx)
			testkit.Must(r, err)
		}
		r.wantBytes("the storage", r.get("full"), noise(0, 10))
	})
}

// A layout pairs blocks of odd lengths, in no order. They tile the storage, and have gaps in memory.
type layout struct {
	stored, memory           []ferry.Span
	storedBytes, memoryBytes int
}

func newLayout(random *rand.Rand, blocks int) (l layout) {
	lengths := []int64{3, 600, 9000, 70_000}
	for range blocks {
		length := 1 + random.Int64N(lengths[random.IntN(len(lengths))])
		l.stored = append(l.stored, ferry.Span{Offset: int64(l.storedBytes), Len: length})
		l.storedBytes += int(length)
	}
	random.Shuffle(blocks, func(i, j int) { l.stored[i], l.stored[j] = l.stored[j], l.stored[i] })
	l.memory = make([]ferry.Span, blocks)
	for _, i := range random.Perm(blocks) {
		l.memory[i] = ferry.Span{Offset: int64(l.memoryBytes + 1 + random.IntN(9)), Len: l.stored[i].Len}
		l.memoryBytes = int(l.memory[i].Offset + l.memory[i].Len)
	}
	l.memoryBytes++
	return l
}

// some keeps a third of the blocks, and so leaves gaps in the storage too.
func (l layout) some() layout {
	l.stored, l.memory = l.stored[:len(l.stored)/3], l.memory[:len(l.memory)/3]
	return l
}

func (r *rig) moveLayout(d direction, l layout, stored, memory ferry.Key) error {
	within := func(key ferry.Key, spans []ferry.Span) ferry.Blocks {
		spans = slices.Clone(spans)
		for i := range spans {
			spans[i].Key = key
		}
		return r.blocks(spans...)
	}
	return r.run(r.request(d, within(stored, l.stored), within(memory, l.memory)))
}

func copyBlocks(to []byte, toSpans []ferry.Span, from []byte, fromSpans []ferry.Span) []byte {
	for i, span := range fromSpans {
		copy(to[toSpans[i].Offset:], from[span.Offset:][:span.Len])
	}
	return to
}

func TestScatteredBlocksLeaveTheirNeighboursAlone(t *testing.T) {
	onEveryKind(t, placements(), func(r *rig) {
		all := newLayout(rand.New(rand.NewPCG(1, 2)), 300)
		source := noise(1, all.memoryBytes)
		key := r.stored("x", guards(all.storedBytes))

		want, err := guards(all.storedBytes), r.moveLayout(save, all.some(), key, r.memory(source))
		if r.whole {
			r.wantFailure(err, ferry.ErrInvalid, `x"`, "whole object")
		} else {
			testkit.Must(r, err)
			copyBlocks(want, all.some().stored, source, all.some().memory)
		}
		r.wantBytes("the storage, after some blocks", r.get("x"), want)

		testkit.Must(r, r.moveLayout(save, all, key, r.memory(source)))
		r.wantBytes("the storage, after all blocks", r.get("x"), copyBlocks(want, all.stored, source, all.memory))
		r.wantBytes("the source", source, noise(1, all.memoryBytes))

		for _, l := range []layout{all.some(), all} {
			memory := guards(l.memoryBytes)
			testkit.Must(r, r.moveLayout(load, l, key, r.memory(memory)))
			r.wantBytes("the memory", memory, copyBlocks(guards(l.memoryBytes), l.memory, want, l.stored))
		}
	})
}

func TestStorageToStorage(t *testing.T) {
	for _, near := range kinds() {
		for _, far := range kinds() {
			// Each kind meets itself, a plain file and an object.
			if !slices.Contains([]string{near.name, buffered.name, seaweedS3.name}, far.name) {
				continue
			}
			t.Run(near.name+","+far.name, func(t *testing.T) {
				near.prepare(t)
				far.prepare(t)
				for _, p := range remotePlacements() {
					t.Run(p.transport, func(t *testing.T) {
						testkit.CheckLeaks(t)
						nearShelf := near.newShelf(t)
						shuffleThereAndBack(connect(t, far, far.newShelf(t), p), nearShelf)
					})
				}
			})
		}
	}
}

func shuffleThereAndBack(r *rig, near shelf) {
	const block, blocks = 10_001, 250
	inBlocks := func(region *ferry.Region, err error) *ferry.List {
		testkit.Must(r, err)
		list, err := ferry.NewList(ferry.Span{Key: region.Key(), Len: block, Stride: block, Count: blocks})
		testkit.Must(r, err)
		return list
	}
	content, order := noise(0, block*blocks), rand.New(rand.NewPCG(3, 4)).Perm(blocks)
	var shuffled []byte
	for _, i := range order {
		shuffled = append(shuffled, content[i*block:][:block]...)
	}
	near.put("first", content)
	first := inBlocks(near.open(r.user, "first", options{}))
	second := inBlocks(r.open(r.keeper, "second", options{size: block * blocks}))
	third := inBlocks(near.open(r.user, "third", options{size: block * blocks}))

	testkit.Must(r, r.run(r.request(save, second.All(), first.Pick(order))))
	r.wantBytes("the copy", r.get("second"), shuffled)
	testkit.Must(r, r.run(r.request(load, second.All(), third.Pick(order))))
	r.wantBytes("the copy's copy", near.get("third"), content)
}
