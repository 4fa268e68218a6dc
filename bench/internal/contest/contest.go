// Package contest lets several ways to do the same work take turns, so that a busy spell of the
// machine hits them all.
package contest

import (
	"cmp"
	"context"
	"errors"
	"log"
	"slices"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

// ErrUnavailable is from the turn of a setting that this machine lacks or forbids.
var ErrUnavailable = errors.New("unavailable here")

// A Contender is one way to do the work.
type Contender struct {
	Name string
	// Turn does the work once, and returns its speed.
	Turn   func(context.Context) (float64, error)
	Speeds []float64
	// InHeat is its speed in a heat, which is not among Speeds since the choice favours luck.
	InHeat float64
}

// Median is that of its speeds.
func (c *Contender) Median() float64 { return benchkit.Median(c.Speeds) }

// Range is the cell with its lowest and highest speed.
func (c *Contender) Range() string { return report.Range(c.Speeds) }

// Over is the median of its speed over another's in the same repeat. Where the machine has quick and slow
// spells, a ratio of two medians would often compare one spell with the other.
func (c *Contender) Over(speeds []float64) float64 {
	ratios := make([]float64, len(c.Speeds))
	for repeat, speed := range c.Speeds {
		ratios[repeat] = speed / speeds[repeat]
	}
	return benchkit.Median(ratios)
}

// Fastest compares, repeat by repeat, those that have taken turns with each other.
func Fastest(all ...*Contender) *Contender {
	return slices.MaxFunc(all, func(a, b *Contender) int { return cmp.Compare(a.Over(b.Speeds), 1) })
}

// A Referee has a contender take one turn, and returns its speed.
type Referee func(context.Context, *Contender) (float64, error)

// Plain adds nothing to a turn.
var Plain Referee = func(ctx context.Context, c *Contender) (float64, error) { return c.Turn(ctx) }

// Heat gives each rival one turn, and returns at most count of them, the fastest first.
func (take Referee) Heat(ctx context.Context, count int, rivals []*Contender) (finalists []*Contender, err error) {
	for _, rival := range rivals {
		if rival.InHeat, err = take(ctx, rival); errors.Is(err, ErrUnavailable) {
			log.Print(err)
		} else if err != nil {
			return nil, err
		} else {
			finalists = append(finalists, rival)
		}
	}
	if len(finalists) == 0 {
		return nil, err
	}
	slices.SortStableFunc(finalists, func(a, b *Contender) int { return cmp.Compare(b.InHeat, a.InHeat) })
	return finalists[:min(len(finalists), count)], nil
}

// Winner is for a heat that only one survives, where a single lucky turn must not decide.
func (take Referee) Winner(ctx context.Context, rivals []*Contender) (*Contender, error) {
	const repeats = 3
	if err := take.Rotate(ctx, repeats, rivals); err != nil {
		return nil, err
	}
	winner := Fastest(rivals...)
	for _, rival := range rivals {
		rival.InHeat, rival.Speeds = rival.Median(), nil
	}
	return winner, nil
}

// Rotate gives everyone that many turns. Each repeat starts with another.
func (take Referee) Rotate(ctx context.Context, repeats int, all []*Contender) error {
	for repeat := range repeats {
		for i := range all {
			c := all[(repeat+i)%len(all)]
			speed, err := take(ctx, c)
			if err != nil {
				return err
			}
			c.Speeds = append(c.Speeds, speed)
		}
	}
	return nil
}
