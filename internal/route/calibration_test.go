package route

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/wire"
)

func wantSlowness(t *testing.T, m *Model, r Route, j *Job, want, tolerance float64) {
	t.Helper()
	if got := float64(m.Quote(r, &registered, j).Duration) / float64(listed(r, j)); math.Abs(got/want-1) > tolerance {
		t.Errorf("%v is quoted at %.3g times its list price for %+v, want %v", r, got, j.Load, want)
	}
}

var mixedShapes = []*Job{reading(3, 96), reading(30, 48<<10), reading(12, 3<<20), reading(20, 1536), reading(60_000, 160)}

func TestTwentyRunsFindAnotherMachinesScale(t *testing.T) {
	for _, slowness := range []float64{0.3, 0.7, 1.5, 4} {
		m := NewModel(neighbour)
		for i := range 20 {
			teach(m, Ring, mixedShapes[i%len(mixedShapes)], 1, slowness)
		}
		for _, other := range []*Job{reading(1, 64), reading(1000, 1024), reading(4, 64<<20), reading(100_000, 256)} {
			wantSlowness(t, m, Ring, other, slowness, 0.2)
			wantSlowness(t, m, CMA, other, 1, 0)
		}
	}
}

// The first runs of a new ring took that many times as long as the same ones did later.
func TestTheFirstTouchOfRingsAndBuffersIsNotTakenForTheirPrice(t *testing.T) {
	m := NewModel(neighbour)
	for i, slowness := range []float64{10.6, 7.6, 1.5, 2.5, 1.4, 1, 3.1, 1, 1.1, 1.6, 0.9, 1.1, 1.2, 0.9, 1.4, 2.6, 1.9, 1.1, 2.3, 1} {
		teach(m, Ring, mixedShapes[i%len(mixedShapes)], 1, slowness)
	}
	for _, j := range []*Job{reading(1000, 1024), reading(4, 64<<20), reading(100_000, 256)} {
		wantSlowness(t, m, Ring, j, 1, 0.3)
	}
}

func TestCalibrationFollowsAChange(t *testing.T) {
	m, j := NewModel(neighbour), reading(100, 1<<20)
	for _, slowness := range []float64{1, 500, 1, 1.3} {
		teach(m, TCP, j, 100, slowness)
		wantSlowness(t, m, TCP, j, slowness, 0.1)
	}
}

func TestBlocksBytesAndWritesAreToldApart(t *testing.T) {
	m, scattered, whole, written := NewModel(neighbour), reading(100_000, 64), reading(1, 64<<20), reading(1, 64<<20)
	written.Op = wire.Write
	for range 50 {
		teach(m, CMA, scattered, 1, 2)
		teach(m, CMA, whole, 1, 0.8)
		teach(m, CMA, written, 1, 1.2)
	}
	wantSlowness(t, m, CMA, scattered, 2, 0.1)
	wantSlowness(t, m, CMA, whole, 0.8, 0.1)
	wantSlowness(t, m, CMA, written, 1.2, 0.1)
}

func TestTheMarginFollowsTheSpread(t *testing.T) {
	j, random := reading(100, 1<<20), rand.New(rand.NewPCG(1, 2))
	for _, noise := range []float64{0.02, 0.1, 0.3} {
		m, within := NewModel(neighbour), 0
		for i := range 1100 {
			q, took := m.Quote(CMA, &registered, j), time.Duration(float64(listed(CMA, j))*math.Exp(noise*random.NormFloat64()))
			if i >= 100 && (took-q.Duration).Abs() <= q.Margin {
				within++
			}
			m.Learn(CMA, &registered, j, took)
		}
		if within < 800 || within > 950 {
			t.Errorf("with noise of %v, %d runs in 1000 lay within the margin", noise, within)
		}
	}
}

func TestOneSlowRunChangesLittle(t *testing.T) {
	j := reading(100, 1<<20)
	for _, before := range []int{0, 1, settledAfter, 1000} {
		m := NewModel(neighbour)
		teach(m, Ring, j, settledAfter, 1)
		teach(m, CMA, j, before, 1)
		teach(m, CMA, j, 1, 1000)
		wantChoice(t, m, registered, j, CMA)
		teach(m, CMA, j, 10, 1)
		wantSlowness(t, m, CMA, j, 1, 0.1)
	}
}

func TestASlowSpellDoesNotFlipARouteForGood(t *testing.T) {
	m, j := NewModel(neighbour), reading(100, 1<<20)
	teach(m, Ring, j, settledAfter, 1)
	teach(m, CMA, j, 50, 10)
	wantChoice(t, m, registered, j, Ring)
	follow := func(runs int, slownessOfCMA float64) (byCMA int) {
		for range runs {
			if m.Pick(registered, j).Route == Ring {
				teach(m, Ring, j, 1, 1)
			} else {
				teach(m, CMA, j, 1, slownessOfCMA)
				byCMA++
			}
		}
		return byCMA
	}
	if tries := follow(4000, 10); tries == 0 || tries > 40 {
		t.Errorf("the slow route got %d runs of 4000, want some, and at most one in a hundred", tries)
	}
	follow(2*staleAfter+2*retrialRuns, 1)
	if runs := follow(100, 1); runs != 100 {
		t.Errorf("the route is fast again, and got %d runs of 100", runs)
	}
}

func TestASlowHostIsNoReasonToChange(t *testing.T) {
	m, j := NewModel(neighbour), reading(100, 1<<20)
	teach(m, CMA, j, 1000, 10)
	wantChoice(t, m, registered, j, CMA)

	teach(m, Ring, j, 1000, 0.01)
	wantChoice(t, m, allocated, j, Map)
}

func TestAStoreSaysNothingOfMemory(t *testing.T) {
	m, j := NewModel(neighbour), reading(100, 1<<20)
	stored := *j
	stored.FromStore = true
	teach(m, Ring, j, settledAfter, 1)
	teach(m, CMA, &stored, 100, 10)
	wantSlowness(t, m, CMA, &stored, 10, 0.1)
	wantSlowness(t, m, CMA, j, 1, 0)
	wantChoice(t, m, registered, &stored, CMA)
}
