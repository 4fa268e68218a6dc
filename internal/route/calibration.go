package route

import (
	"math"
	"sync/atomic"

	"github.com/ferry/ferry/internal/wire"
)

const (
	// settledAfter is how many runs a route needs before its measures decide anything.
	settledAfter = 16
	// After staleAfter runs on other routes, a route's measures are doubted until it has had retrialRuns more.
	staleAfter, retrialRuns, retrialDoubt = 512, 4, 0.02

	// sampleEvery is how many quick runs all count, and then of how many one does.
	sampleEvery = 32

	// A spread is the mean distance of runs from their estimates, as a share of those.
	listSpread, widestSpread, spreadsPerMargin, spreadWeight = 0.25, 0.75, 2, 0.1
	// leastNoise is the deviation of the logarithm of a run's time, however steady the runs have been.
	leastNoise = 0.2
	// firstNoise multiplies that of a route's first run, which may have opened its connections.
	firstNoise = 8
	// lateNoise multiplies that of a run slower than expected: much can delay one, and nothing hastens it.
	lateNoise = 1.4
	// A route's first runs also fault in its rings and buffers, so to that comes youngNoise over their number plus youth.
	youngNoise, youth = 25, 4
	// A run counts as no more than outlier deviations off, unless it is the last of shiftAfter such in a row.
	outlier, shiftAfter = 3.0, 3
	// Old runs fade: each new one adds scaleDrift to the doubt about its tier's scale, and brings back a share of
	// all first doubts. More of the latter would have the factors chase the latest shape.
	scaleDrift, shapeDrift = 2e-5, 5e-6
)

// The unknowns of a tier are the logarithms of its factors: three for the parts of its price, and one for WRITEs.
const (
	forLatency = iota
	forBlocks
	forBytes
	forWrites
	perTier
	unknowns = perTier * int(tiers)
)

// calibration corrects one route's list price. It is a Kalman filter on the logarithm of a run's time: each run
// moves the factors by their shares in that time and by the doubts about them, which are correlated, so that a
// few runs of any shape set the scale for all.
type calibration struct {
	runs, quickRuns atomic.Int64
	tiers           [tiers]struct {
		factors [perTier]shared
		spread  shared
		// seen is the model's clock at the latest run, and onTrial counts down the runs of a retrial.
		seen, onTrial atomic.Int64
	}

	// The rest is under the model's lock.
	logs                [unknowns]float64
	doubts, firstDoubts [unknowns][unknowns]float64
	// streak counts the latest outliers on one side, and has that side's sign.
	streak [tiers]int
}

type shared struct{ bits atomic.Uint64 }

func (s *shared) load() float64   { return math.Float64frombits(s.bits.Load()) }
func (s *shared) store(f float64) { s.bits.Store(math.Float64bits(f)) }

// firstDoubt is the covariance of two unknowns before any run, less what idling explains.
func firstDoubt(a, b int) float64 {
	const ofAll, ofTier, ofPart, ofOne, ofWrites = 1.5, 0.01, 0.045, 0.015, 0.006
	partA, partB := a%perTier, b%perTier
	if partA == forWrites || partB == forWrites {
		return ofWrites * (truth(partA == partB) + truth(a == b))
	}
	return ofAll + ofTier*truth(a/perTier == b/perTier) + ofPart*truth(partA == partB) + ofOne*truth(a == b)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func newCalibration(r Route) *calibration {
	const ofIdling = 1.7
	c := &calibration{}
	var idling [unknowns]float64
	for t, by := range afterIdling[r] {
		copy(idling[t*perTier:], []float64{math.Log(by.Latency), math.Log(by.PerBlock), math.Log(by.PerByte)})
		c.tiers[t].spread.store(listSpread)
	}
	for a := range unknowns {
		for b := range unknowns {
			c.firstDoubts[a][b] = firstDoubt(a, b) + ofIdling*idling[a]*idling[b]
		}
	}
	c.doubts = c.firstDoubts
	c.publish()
	return c
}

// age moves the doubts a little back to the first ones, which so bound them.
func (c *calibration) age() {
	for a := range c.doubts {
		now, first := &c.doubts[a], &c.firstDoubts[a]
		for b := range now {
			now[b] += shapeDrift * (first[b] - now[b])
		}
	}
}

// doubtScale comes before a run of that tier, which takes it back.
func (c *calibration) doubtScale(t tier, variance float64) {
	first := int(t) * perTier
	for a := range forWrites {
		for b := range forWrites {
			c.doubts[first+a][first+b] += variance
		}
	}
}

// startOver gives a tier its first doubts, and parts it from the others, which may not have changed.
func (c *calibration) startOver(t tier) {
	for a := int(t) * perTier; a < int(t+1)*perTier; a++ {
		for b := range unknowns {
			c.doubts[a][b] = c.firstDoubts[a][b] * truth(b/perTier == int(t))
			c.doubts[b][a] = c.doubts[a][b]
		}
	}
}

func (c *calibration) publish() {
	for i, log := range c.logs {
		c.tiers[i/perTier].factors[i%perTier].store(math.Exp(log))
	}
}

func (c *calibration) correction(t tier, op wire.Op) Price {
	f, forOp := &c.tiers[t].factors, 1.0
	if op == wire.Write {
		forOp = f[forWrites].load()
	}
	return Price{f[forLatency].load() * forOp, f[forBlocks].load() * forOp, f[forBytes].load() * forOp}
}

func (c *calibration) trusted(t tier, now int64) bool {
	return c.runs.Load() >= settledAfter && now-c.tiers[t].seen.Load() < staleAfter && c.tiers[t].onTrial.Load() == 0
}

// skips thins out the quick runs, some of which take less time than learning from them does.
func (c *calibration) skips(t tier) bool {
	if t != quick {
		return false
	}
	n := c.quickRuns.Add(1)
	return n > sampleEvery && n%sampleEvery != 0
}

// add takes a run, with the three parts of its time by the list.
func (c *calibration) add(t tier, op wire.Op, parts Price, took float64, now int64) {
	state := &c.tiers[t]
	if now-state.seen.Swap(now) > staleAfter {
		state.onTrial.Store(retrialRuns)
		c.doubtScale(t, retrialDoubt)
	}
	state.onTrial.Store(max(state.onTrial.Load()-1, 0))
	noise := max(state.spread.load(), leastNoise)
	runs := c.runs.Add(1)
	if runs == 1 {
		noise *= firstNoise
	}
	c.age()
	c.doubtScale(t, scaleDrift)

	parts = parts.times(c.correction(t, op))
	expected := parts.Latency + parts.PerBlock + parts.PerByte
	shares := [perTier]float64{parts.Latency / expected, parts.PerBlock / expected, parts.PerByte / expected, truth(op == wire.Write)}
	miss, spread := math.Log(took/expected), state.spread.load()
	state.spread.store(spread + spreadWeight*(min(math.Abs(miss), widestSpread)-spread))
	if miss > 0 {
		noise *= lateNoise + youngNoise/float64(runs+youth)
	}
	c.correct(t, shares, miss, noise)
	c.publish()
}

func (c *calibration) correct(t tier, shares [perTier]float64, miss, noise float64) {
	first := int(t) * perTier
	var pull [unknowns]float64
	for i := range pull {
		for k, share := range shares {
			pull[i] += c.doubts[i][first+k] * share
		}
	}
	variance := noise * noise
	for k, share := range shares {
		variance += pull[first+k] * share
	}
	excess := math.Abs(miss) / (outlier * math.Sqrt(variance))
	if c.shifted(t, miss, excess > 1) {
		for i := range forWrites {
			c.logs[first+i] += miss / 2
		}
		c.startOver(t)
		return
	}
	variance *= max(excess*excess, 1) // the farther out, the less it says
	for a := range pull {
		gain, row := pull[a]/variance, &c.doubts[a]
		c.logs[a] += gain * miss
		for b := range row {
			row[b] -= gain * pull[b]
		}
	}
}

// shifted says that outliers have become the rule.
func (c *calibration) shifted(t tier, miss float64, isOutlier bool) bool {
	side, streak := int(math.Copysign(1, miss)), &c.streak[t]
	if !isOutlier || *streak*side < 0 {
		*streak = 0
	}
	if isOutlier {
		*streak += side
	}
	return *streak*side >= shiftAfter
}
