package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/ferry/ferry/bench/internal/report"
	"github.com/ferry/ferry/internal/benchkit"
)

const (
	// finalistCount is how many of a rival's settings go on from the heat.
	finalistCount = 2
	// turnTimeout bounds a turn beyond -time, and so every process that it starts or waits for.
	turnTimeout = 2 * time.Minute
)

var target = report.AtLeast(0.9)

// A contender is one way to do a case's work.
type contender struct {
	name string
	// turn does the work once, and returns its GB/s.
	turn   func(context.Context) (float64, error)
	speeds []float64
}

func (c *contender) median() float64 { return benchkit.Median(c.speeds) }

func (c *contender) span() string {
	return fmt.Sprintf("%.3g to %.3g", slices.Min(c.speeds), slices.Max(c.speeds))
}

func fastestFirst(a, b *contender) int { return cmp.Compare(b.median(), a.median()) }

// errUnavailable is a rival's setting that this machine lacks or forbids.
var errUnavailable = errors.New("unavailable here")

// A contest is ferry against the settings of a rival.
type contest struct {
	name string
	// judged never has an easier local side than the rival. aside has another, and no target.
	judged, aside *contender
	rivals        []*contender
}

func contestColumns(rival, aside string) []string {
	return []string{
		"Ferry", "Ferry's range", rival, rival + "'s range", "Ratio", "Target", "Met", "Best setting",
		"Ferry, " + aside, "Ratio, " + aside,
	}
}

func (b *bench) takeTurn(ctx context.Context, in contest, c *contender) error {
	settle()
	ctx, cancel := context.WithTimeout(ctx, b.time+turnTimeout)
	defer cancel()
	speed, err := c.turn(ctx)
	if err != nil {
		return fmt.Errorf("%s, %s: %w", in.name, c.name, err)
	}
	if c.speeds = append(c.speeds, speed); b.progress {
		log.Printf("%s, %s: %.3g GB/s", in.name, c.name, speed)
	}
	return nil
}

// heat returns the fastest rivals. The figures that chose them don't count, since they favour luck.
func (b *bench) heat(ctx context.Context, c contest) (finalists []*contender, err error) {
	for _, rival := range c.rivals {
		if err = b.takeTurn(ctx, c, rival); errors.Is(err, errUnavailable) {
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
	slices.SortFunc(finalists, fastestFirst)
	for _, rival := range finalists {
		rival.speeds = nil
	}
	return finalists[:min(len(finalists), finalistCount)], nil
}

// hold returns the cells under [contestColumns].
func (b *bench) hold(ctx context.Context, c contest) (cells []any, err error) {
	var finalists []*contender
	if !b.skipRivals {
		if finalists, err = b.heat(ctx, c); err != nil {
			return nil, err
		}
	}
	all := append([]*contender{c.judged, c.aside}, finalists...)
	for repeat := range b.repeats {
		for i := range all { // each repeat starts with another
			if err := b.takeTurn(ctx, c, all[(repeat+i)%len(all)]); err != nil {
				return nil, err
			}
		}
	}
	if b.skipRivals {
		return []any{c.judged.median(), c.judged.span(), nil, nil, nil, nil, nil, nil, c.aside.median(), nil}, nil
	}
	best := slices.MinFunc(finalists, fastestFirst)
	ratio := c.judged.median() / best.median()
	return []any{
		c.judged.median(), c.judged.span(), best.median(), best.span(), ratio, target.Bound(), target.Met(ratio), "`" + best.name + "`",
		c.aside.median(), c.aside.median() / best.median(),
	}, nil
}
