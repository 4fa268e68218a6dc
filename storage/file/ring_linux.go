package file

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/sys"
)

// A ring keeps a handle's direct calls in flight from one thread, through io_uring. That thread owns
// every field but batches, and a batch from its arrival until its done.
type ring struct {
	batches chan *batch
	stopped sync.WaitGroup

	uring *sys.Uring
	write bool
	slots []slot
	free  []int
	// feeding has vectors that are yet to start, unless it is nil.
	feeding *batch
}

// A batch is the vectors of one Move.
type batch struct {
	ctx     context.Context
	fd      int
	vectors []vector
	// whole says which have moved in full.
	whole             []bool
	started, inFlight int
	done              sync.WaitGroup
}

type slot struct {
	sys.Vector
	batch *batch
	index int
}

func startRing(op ferry.Op, depth int) (*ring, error) {
	r := &ring{batches: make(chan *batch, depth), write: op == ferry.Write, slots: make([]slot, depth)}
	for i := range depth {
		r.free = append(r.free, i)
	}
	started := make(chan error)
	r.stopped.Go(func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		uring, err := sys.NewUring(depth)
		if started <- err; err == nil {
			r.uring = uring
			r.drive()
			uring.Close()
		}
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return r, nil
}

// move returns the vectors that it has not moved in full. Plain calls then finish them or name the cause.
func (r *ring) move(ctx context.Context, d descriptor, vectors []vector) []vector {
	b := &batch{ctx: ctx, vectors: vectors, whole: make([]bool, len(vectors))}
	_ = control(d.File, func(fd int) error {
		b.fd = fd
		b.done.Add(1)
		r.batches <- b
		b.done.Wait()
		return nil
	})
	i := -1
	return slices.DeleteFunc(vectors, func(vector) bool { i++; return b.whole[i] })
}

func (r *ring) stop() {
	close(r.batches)
	r.stopped.Wait()
}

func (r *ring) idle() bool { return len(r.free) == len(r.slots) }

func (r *ring) drive() {
	for ended := r.ended; r.feed(); {
		r.uring.Wait(ended)
	}
}

// feed fills the free slots, waiting for work only while all are free. It returns false after stop.
func (r *ring) feed() bool {
	for len(r.free) > 0 {
		if r.feeding == nil {
			if !r.idle() && len(r.batches) == 0 {
				break
			}
			if r.feeding = <-r.batches; r.feeding == nil {
				return false
			}
		}
		b := r.feeding
		if b.started < len(b.vectors) && b.ctx.Err() == nil {
			r.start(b)
		} else if r.feeding = nil; b.inFlight == 0 {
			b.done.Done()
		}
	}
	return true
}

func (r *ring) start(b *batch) {
	tag := r.free[len(r.free)-1]
	s, v := &r.slots[tag], b.vectors[b.started]
	s.batch, s.index = b, b.started
	s.Reset()
	for _, buffer := range v.buffers {
		s.Add(buffer)
	}
	if b.started++; r.uring.Start(tag, b.fd, r.write, &s.Vector, v.offset) {
		r.free = r.free[:len(r.free)-1]
		b.inFlight++
	}
}

func (r *ring) ended(tag, moved int) {
	s := &r.slots[tag]
	b := s.batch
	b.whole[s.index] = int64(moved) == b.vectors[s.index].bytes
	r.free = append(r.free, tag)
	if b.inFlight--; b.inFlight == 0 && b != r.feeding {
		b.done.Done()
	}
}

// allowWaiting clears O_NONBLOCK, for which io_uring would refuse every call that has to wait.
func allowWaiting(d descriptor) {
	if !d.borrowed {
		_ = control(d.File, func(fd int) error { return unix.SetNonblock(fd, false) })
	}
}
