package main

import (
	"context"
	"fmt"
	"log"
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
	// judged never has an easier local side than the rival. aside has another, and no target.
	judged, aside *contest.Contender
	rivals        []*contest.Contender
}

func matchColumns(rival, aside string) []string {
	return []string{
		"Ferry", "Ferry's range", rival, rival + "'s range", "Ratio", "Target", "Met", "Best setting",
		"Ferry, " + aside, "Ratio, " + aside,
	}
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
	if err := b.referee(m).Rotate(ctx, b.repeats, append([]*contest.Contender{m.judged, m.aside}, finalists...)); err != nil {
		return nil, err
	}
	if b.skipRivals {
		return []any{m.judged.Median(), m.judged.Range(), nil, nil, nil, nil, nil, nil, m.aside.Median(), nil}, nil
	}
	best := contest.Fastest(finalists...)
	ratio := m.judged.Median() / best.Median()
	return []any{
		m.judged.Median(), m.judged.Range(), best.Median(), best.Range(), ratio, target.Bound(), target.Met(ratio), "`" + best.Name + "`",
		m.aside.Median(), m.aside.Median() / best.Median(),
	}, nil
}
