package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/ferry/ferry/bench/internal/contest"
)

// turnTimeout bounds a turn beyond -time, since a peer may wait for ever.
const turnTimeout = 5 * time.Minute

// A work is what some contenders do, with the unit of their speeds.
type work struct{ name, unit string }

// An entry is a program with one setting, which is its contender's name.
type entry struct {
	*contest.Contender
	work    work
	program string
}

// A turn does the work once with a setting, and returns the speed.
type turn func(context.Context, contest.Setting) (float64, error)

// enter makes a contender, whose every turn goes into the JSON.
func (b *bench) enter(w work, program string, s contest.Setting, take turn) *contest.Contender {
	c := &contest.Contender{Name: s.String(), Turn: func(ctx context.Context) (float64, error) {
		ctx, cancel := context.WithTimeout(ctx, b.time+turnTimeout)
		defer cancel()
		began := time.Now()
		speed, err := take(ctx, s)
		if err != nil {
			return 0, fmt.Errorf("%s, %s with %v: %w", w.name, program, s, err)
		}
		if b.verbose {
			log.Printf("%s, %s with %v: %.3g %s, in a turn of %.1f s", w.name, program, s, speed, w.unit, time.Since(began).Seconds())
		}
		return speed, nil
	}}
	b.entries = append(b.entries, entry{c, w, program})
	return c
}

func (b *bench) enterEach(w work, program string, settings []contest.Setting, take turn) (all []*contest.Contender) {
	for _, s := range settings {
		all = append(all, b.enter(w, program, s, take))
	}
	return all
}

// heat enters a program with each setting, and returns the fastest.
func (b *bench) heat(ctx context.Context, w work, program string, settings []contest.Setting, take turn) (*contest.Contender, contest.Setting, error) {
	all := b.enterEach(w, program, settings, take)
	best, err := contest.Plain.Winner(ctx, all)
	if err != nil {
		return nil, "", err
	}
	return best, settings[slices.Index(all, best)], nil
}
