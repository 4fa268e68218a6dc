package message

import (
	"sync"
	"time"
)

// deadline bounds one half of a stream, under that half's lock.
type deadline struct {
	lock   sync.Locker
	expire func()
	at     time.Time
	timer  *time.Timer
}

func (d *deadline) init(lock sync.Locker, expire func()) { d.lock, d.expire = lock, expire }

func (d *deadline) passed() bool { return !d.at.IsZero() && time.Until(d.at) <= 0 }

func (d *deadline) set(at time.Time) {
	switch d.at = at; {
	case at.IsZero():
		d.stop()
	case d.passed():
		d.stop()
		d.expire()
	case d.timer == nil:
		d.timer = time.AfterFunc(time.Until(at), d.check)
	default:
		d.timer.Reset(time.Until(at))
	}
}

func (d *deadline) check() {
	d.lock.Lock()
	defer d.lock.Unlock()
	d.set(d.at) // it may have been moved meanwhile
}

func (d *deadline) stop() {
	if d.timer != nil {
		d.timer.Stop()
	}
}
