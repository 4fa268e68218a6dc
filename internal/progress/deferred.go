package progress

import "slices"

const maxDeferred = 256

// A Chore is work that must not run under the lock.
type Chore interface{ Run() }

// deferred are chores that a caller will probably come and do itself, which spares a wake-up. They
// get goroutines as soon as anyone polls or sleeps for something else, or at the next review unless
// the oldest has been reclaimed since the last.
type deferred struct {
	held []Chore
	// awaited says that callers have been waiting for such chores, and not working beside them.
	awaited, reclaimed bool
}

// All calls here need the lock.

// Defer has a chore run soon, by its own goroutine or by whoever reclaims it.
func (d *Driver) Defer(c Chore) {
	if d.awaited && d.reviewing && len(d.held) < maxDeferred && d.sleepers.Load() == 0 {
		d.held = append(d.held, c)
	} else {
		go c.Run()
	}
}

// Reclaim is for a caller who would wait for a chore. It says whether that is now the caller's to do.
func (d *Driver) Reclaim(c Chore) bool {
	i := slices.Index(d.held, c)
	if d.awaited = true; i >= 0 {
		d.held, d.reclaimed = slices.Delete(d.held, i, i+1), d.reclaimed || i == 0
	}
	return i >= 0
}

// StartDeferred gives up on the chores being reclaimed.
func (d *Driver) StartDeferred() {
	for i, chore := range d.held {
		d.held[i] = nil
		go chore.Run()
	}
	d.held = d.held[:0]
}

func (d *Driver) reviewDeferred() {
	if len(d.held) > 0 && !d.reclaimed {
		d.awaited = false
		d.StartDeferred()
	}
	d.reclaimed = false
}
