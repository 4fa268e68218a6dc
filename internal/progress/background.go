package progress

import "time"

const (
	// The background runs chores itself, which spares each a wake-up, and meanwhile counts as polling.
	// After two in a row that took longer than quickChore, the next slowChores get goroutines of their own.
	quickChore = 100 * time.Microsecond
	slowChores = 64
)

// serving is the state of the goroutines that poll while no caller does.
type serving struct {
	// chores are work that frames have caused, and that must not run under the lock.
	chores []func()
	// served says that a frame came which only the background waits for, so that more may follow.
	served bool
	// serve is background, as a value made once. starting says that one has not yet begun.
	serve    func()
	starting bool
	// away is the number of the chore that the background is at, until a review gives up on it.
	away, lastChore uint64
	distrust        int
	wasSlow         bool
}

// passingLines bounds the armed lines that one InPassing looks at.
const passingLines = 8

// InPassing applies a few frames of a few lines. It says whether that has made a goroutine runnable,
// and whether the lines are in use.
func (d *Driver) InPassing() (woke, inUse bool) {
	if !d.mu.TryLock() {
		return false, true
	}
	defer d.Unlock()
	d.woke.Store(false)
	for range min(len(d.all), passingLines) {
		d.nextCold = (d.nextCold + 1) % len(d.all)
		if l := d.all[d.nextCold]; (!l.hot || !d.inLoop()) && !d.Drain(l, sampleBytes) {
			d.heat(l) // the rest may have left the socket, and then wakes nobody
			d.startServing()
		}
	}
	woke = d.woke.Load() || len(d.chores) > 0 || d.starting
	return woke, woke || d.reviewing
}

// All other calls here but background need the lock.

// Later has a chore run soon.
func (d *Driver) Later(chore func()) { d.chores, d.served = append(d.chores, chore), true }

// Served says that a request was answered, so that the background polls a while for the next.
func (d *Driver) Served() { d.served = true }

func (d *Driver) spawnChores() {
	for i, chore := range d.chores {
		d.chores[i], d.distrust = nil, max(d.distrust-1, 0)
		go chore()
	}
	d.chores = d.chores[:0]
}

func (d *Driver) startServing() {
	if !d.starting && d.spinner == 0 {
		d.starting = true
		go d.serve()
	}
}

// Woken is called when a line's Wait has returned. If the first frames wake the only sleepers, the rest
// is left for them, who copy it once where the queue would copy it twice.
func (d *Driver) Woken(l *Line) {
	if d.regret(d.now()); l.source != nil && d.spinner == 0 && d.sleepers.Load() > 0 {
		d.served = false
		if !d.Drain(l, sampleBytes) && d.sleepers.Load() == 0 && !d.served {
			d.heat(l)
			return
		}
		if d.served {
			d.heat(l)
			d.startServing()
			return
		}
	}
	d.Attend(l)
}

// Attend applies a line's frames, and sees to it that later ones are too.
func (d *Driver) Attend(l *Line) {
	if l.source == nil {
		return
	}
	wasHot := l.hot
	if d.heat(l); d.spinner != 0 {
		return
	}
	d.served, d.away = false, 0
	if !d.Drain(l, drainBytes) || d.served {
		d.startServing()
	} else if !wasHot || !d.inLoop() {
		d.coolAll()
	}
}

// background polls while that pays.
func (d *Driver) background() {
	d.Lock()
	defer d.Unlock()
	for d.starting = false; d.spinner == 0; {
		if len(d.chores) == 0 && !d.spinInBackground() {
			return
		}
		if d.distrust > 0 {
			d.spawnChores()
			d.Woke()
			continue
		}
		last := len(d.chores) - 1
		chore := d.chores[last]
		d.chores[last], d.chores = nil, d.chores[:last]
		d.runUnlocked(chore)
	}
}

func (d *Driver) runUnlocked(chore func()) {
	d.lastChore++
	number, start, turns := d.lastChore, d.now(), d.turns
	d.away = number
	d.Unlock()
	defer func() { // even if the chore ends its goroutine
		if d.Lock(); d.away == number {
			d.away = 0
		}
		now := d.now()
		if d.noteTime(now); d.turns == turns { // otherwise somebody has polled meanwhile
			d.judgeChore(now - start)
		}
	}()
	chore()
}

// judgeChore forgives a slow chore among quick ones, since its thread may have lost its core.
func (d *Driver) judgeChore(took time.Duration) {
	if took <= quickChore {
		d.wasSlow = false
	} else if d.wasSlow {
		d.distrust = slowChores
	} else {
		d.wasSlow = true
	}
}
