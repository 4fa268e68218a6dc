// Package lane carries the two-sided routes. The initiator sends requests for chunks down a pipe,
// and the owner checks each one, applies it to its own regions, and answers.
package lane

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// ErrBroken marks the failure of a chunk that may not be sent again.
var ErrBroken = errors.New("the connection that carried the data broke")

// A Dialler makes and retires a group's lanes. Its calls return when the session ends.
type Dialler interface {
	// Open makes a lane on the feed's track, which breaks if its rail goes down.
	Open(f *Feed) (l Lane, id uint64, err error)
	// Fence returns nil once nothing more from a broken lane can land.
	Fence(id uint64) error
}

// A Lane takes chunks from its feed, and finishes them there.
type Lane interface {
	// Run returns when the lane is broken or idle, and freed, with the chunks that it still owed.
	Run(pacer transport.Pacer) (unanswered []*transport.Chunk, broken error)
	// Poke says that there may be more to claim. Break makes Run return.
	Poke()
	Break()
}

// Shape sizes a group.
type Shape struct {
	// Stripes is how many lanes a large job is spread over, on each track.
	Stripes int
	// Window and Slots bound the bytes and the chunks that one lane has unanswered.
	Window int64
	Slots  int
	// Tries is how many lanes may break under one chunk before its job fails.
	Tries int
	// Chunks bounds the chunks, if the protocol's limits are too wide.
	Chunks transport.Limits
	// Untimed says that a chunk's time tells nothing of its rail.
	Untimed bool
}

const (
	// idleLife is how long an unused lane keeps its connection and buffers.
	idleLife = 5 * time.Second
	// stripeRetry is how long a group that has a lane waits after failing to open another.
	stripeRetry = time.Second
	// spreadFrom is the backlog from which small jobs are spread too.
	spreadFrom = 4 << 20
	// mostLanes is shared by the tracks in use.
	mostLanes = 16
)

// Group is the lanes of one route to one peer, on all its rails. It opens them on demand, and closes idle ones.
type Group struct {
	dialler Dialler
	shape   Shape
	pacer   transport.Pacer
	feeds   []*Feed
	queue   transport.Queue
	workers sync.WaitGroup
	// carrying counts the jobs, and lulls how often the last of them has ended.
	carrying, lulls atomic.Int64

	mu      sync.Mutex
	opening int
	// opened is closed when opening falls to zero.
	opened chan struct{}
	// again are chunks from broken lanes, to be sent again.
	again  []*transport.Chunk
	closed error
}

// NewGroup returns a group with no lanes yet. The first track is no reserve.
func NewGroup(dialler Dialler, tracks []Track, shape Shape, pacer transport.Pacer) *Group {
	limits := cmp.Or(shape.Chunks, transport.Limits{Bytes: wire.MaxChunkBytes, Blocks: wire.MaxChunkExtents})
	g := &Group{dialler: dialler, shape: shape, pacer: pacer, queue: transport.Queue{Limits: limits}}
	for i, t := range tracks {
		g.feeds = append(g.feeds, &Feed{group: g, number: i, rail: t.Rail, reserve: t.Reserve})
	}
	return g
}

// Carry implements transport.Carrier.
func (g *Group) Carry(job *transport.Job) error {
	g.carrying.Add(1)
	g.queue.Add(job)
	defer func() {
		if g.queue.Remove(job); g.carrying.Add(-1) == 0 {
			g.lulls.Add(1)
		}
	}()
	g.mu.Lock()
	g.rouse(job.Spread)
	g.mu.Unlock()
	return job.Wait()
}

// Warm opens the lanes ahead of use. A failure is left for the first job to report.
func (g *Group) Warm(ctx context.Context) error {
	g.mu.Lock()
	g.rouse(true)
	opening, opened := g.opening, g.opened
	g.mu.Unlock()
	if opening == 0 {
		return nil
	}
	select {
	case <-opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// RailChanged follows a rail's going down or coming up.
func (g *Group) RailChanged() {
	g.mu.Lock()
	defer g.mu.Unlock()
	owed := false
	for _, f := range g.feeds {
		if owed = owed || f.owed > 0; f.rail.IsUp() {
			f.failure = nil
		}
	}
	// A run that goes in steps may have none queued just now.
	if owed || g.hasWork() {
		g.rouse(false)
	}
}

func (g *Group) hasWork() bool { return len(g.again) > 0 || !g.queue.Empty() }

func (g *Group) backlog() int64 {
	return g.queue.Unclaimed() + int64(len(g.again))*g.queue.Limits.Bytes
}

// inReserve says that only the reserves are left.
func (g *Group) inReserve() bool {
	return !slices.ContainsFunc(g.feeds, func(f *Feed) bool { return !f.reserve && f.sound() })
}

func (g *Group) staffed() bool {
	return slices.ContainsFunc(g.feeds, func(f *Feed) bool { return f.staff() > 0 })
}

// rouse sees to it that the work is taken up, or fails. If no track is sound, each gets one more try.
func (g *Group) rouse(spread bool) {
	if g.closed != nil {
		g.failAll(g.closed)
	} else if !g.hire(spread) && !g.staffed() {
		for _, f := range g.feeds {
			g.open(f, 1)
		}
	}
}

// hire opens the lanes that the work is worth, and says whether any track is sound.
func (g *Group) hire(spread bool) bool {
	inReserve, serving, staffed := g.inReserve(), 0, false
	var best *Feed
	for _, f := range g.feeds {
		if !f.serves(inReserve) {
			continue
		}
		f.poke()
		if serving, staffed = serving+1, staffed || f.staff() > 0; best == nil || f.faster(best) {
			best = f
		}
	}
	if best == nil {
		return false
	}
	spread = spread || g.backlog() >= spreadFrom
	for _, f := range g.feeds {
		switch {
		case spread && f.serves(inReserve):
			g.open(f, min(max(mostLanes/serving, 1), g.shape.Stripes))
		case f == best && !staffed:
			g.open(f, 1)
		case f.failure != nil && f.rail.IsUp() && (inReserve || !f.reserve) && time.Since(f.failedAt) > stripeRetry:
			g.open(f, 1)
		}
	}
	return true
}

func (g *Group) open(f *Feed, want int) {
	for f.staff() < want && (f.staff() == 0 || time.Since(f.failedAt) > stripeRetry) {
		f.opening++
		if g.opening++; g.opening == 1 {
			g.opened = make(chan struct{})
		}
		lulls := g.lulls.Load()
		g.workers.Go(func() { g.runLane(f, lulls) })
	}
}

func (g *Group) failAll(err error) {
	for _, chunk := range g.again {
		chunk.Finish(err)
	}
	g.again = nil
	for chunk := new(transport.Chunk); g.queue.Claim(chunk); {
		chunk.Finish(err)
	}
}

// runLane is one lane's life, which began after that many lulls.
func (g *Group) runLane(f *Feed, lulls int64) {
	l, id, err := g.dialler.Open(f)
	if g.admit(f, l, err, lulls); err != nil {
		return
	}
	unanswered, broken := l.Run(g.pacer)
	g.mu.Lock()
	f.lanes = slices.DeleteFunc(f.lanes, func(other Lane) bool { return other == l })
	for _, chunk := range unanswered {
		f.settle(chunk, 0)
	}
	g.pokeRefused()
	g.mu.Unlock()
	var fenced error
	if len(unanswered) > 0 {
		fenced = g.dialler.Fence(id)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, chunk := range unanswered {
		switch chunk.Tries++; {
		case fenced != nil:
			chunk.Finish(fenced)
		case chunk.Tries >= g.shape.Tries:
			chunk.Finish(fault.New(fault.ErrUnreachable, "%w: %s", ErrBroken, broken))
		default:
			g.again = append(g.again, chunk)
		}
	}
	if g.hasWork() {
		g.rouse(false)
	}
}

func (g *Group) admit(f *Feed, l Lane, err error, lulls int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f.opening--
	if g.opening--; g.opening == 0 {
		close(g.opened)
	}
	if err == nil {
		if f.lanes, f.failure = append(f.lanes, l), nil; g.closed != nil {
			l.Break()
		}
		return
	}
	if f.failedAt = time.Now(); len(f.lanes) == 0 {
		f.failure = err
	}
	if g.closed != nil || !g.hasWork() || g.hire(false) || g.staffed() {
		return
	}
	if g.lulls.Load() != lulls { // the cause may have passed before the present work came
		g.rouse(false)
		return
	}
	g.failAll(cmp.Or(g.feeds[0].failure, err))
}

// Close breaks the lanes and waits for their goroutines. The session must have ended.
func (g *Group) Close(cause error) {
	g.mu.Lock()
	g.closed = cause
	for _, f := range g.feeds {
		for _, l := range f.lanes {
			l.Break()
		}
	}
	g.failAll(cause)
	g.mu.Unlock()
	g.workers.Wait()
}
