package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/report"
)

const (
	// finalistCount is how many of a rival's settings go on from the heat.
	finalistCount = 2
	// turnTimeout bounds a turn beyond -time, and so every process that it starts or waits for.
	turnTimeout = 2 * time.Minute
)

var target = report.AtLeast(0.9)

// A match is ferry against the settings of a rival.
type match struct {
	name string
	// judged never has an easier local side than the rival. asides are other ways of ferry's, with no target.
	// One that doesn't apply is nil.
	judged         *contest.Contender
	asides, rivals []*contest.Contender
}

func matchColumns(rival string, asides ...string) []string {
	columns := []string{"Ferry", "Ferry's range", rival, rival + "'s range", "Ratio", "Target", "Met", "Best setting"}
	for _, aside := range asides {
		columns = append(columns, "Ferry, "+aside, "Ratio, "+aside)
	}
	return columns
}

func (b *bench) referee(m match) contest.Referee {
	return func(ctx context.Context, c *contest.Contender) (float64, error) {
		settle()
		ctx, cancel := context.WithTimeout(ctx, b.time+turnTimeout)
		defer cancel()
		speed, err := c.Turn(ctx)
		if err != nil {
			return 0, fmt.Errorf("%s, %s: %w", m.name, c.Name, err)
		}
		if b.progress {
			log.Printf("%s, %s: %.3g GB/s", m.name, c.Name, speed)
		}
		return speed, nil
	}
}

// hold returns the cells under [matchColumns].
func (b *bench) hold(ctx context.Context, m match) (cells []any, err error) {
	var finalists []*contest.Contender
	if !b.skipRivals {
		if finalists, err = b.referee(m).Heat(ctx, finalistCount, m.rivals); err != nil {
			return nil, err
		}
	}
	field := slices.Concat([]*contest.Contender{m.judged}, m.asides, finalists)
	field = slices.DeleteFunc(field, func(c *contest.Contender) bool { return c == nil })
	if err := b.referee(m).Rotate(ctx, b.repeats, field); err != nil {
		return nil, err
	}
	cells = []any{m.judged.Median(), m.judged.Range(), nil, nil, nil, nil, nil, nil}
	var best *contest.Contender
	if !b.skipRivals {
		best = contest.Fastest(finalists...)
		ratio := m.judged.Over(best.Speeds)
		cells = append(cells[:2], best.Median(), best.Range(), ratio, target.Bound(), target.Met(ratio), "`"+best.Name+"`")
	}
	for _, aside := range m.asides {
		switch {
		case aside == nil:
			cells = append(cells, nil, nil)
		case best == nil:
			cells = append(cells, aside.Median(), nil)
		default:
			cells = append(cells, aside.Median(), aside.Over(best.Speeds))
		}
	}
	return cells, nil
}
