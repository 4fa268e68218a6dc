package etcd

import (
	"maps"
	"slices"
)

// An Event is an agent's join or leave.
type Event struct {
	_ struct{}

	// Joined is false for a leave.
	Joined bool
	// Entry is the same in a leave as in the join before it.
	Entry
}

// A roster is what one watcher has been told, by key. Every event comes from a change to it, so none
// repeats, however often etcd is read again.
type roster struct {
	emit    func(Event)
	entries map[string]Entry
	// doubted are the entries that went with etcd's data. Their agents may well be running, and
	// about to publish again.
	doubted map[string]bool
}

func newRoster(emit func(Event)) *roster {
	return &roster{emit: emit, entries: map[string]Entry{}, doubted: map[string]bool{}}
}

func (r *roster) set(key string, entry Entry) {
	delete(r.doubted, key)
	if !sameLife(r.entries[key], entry) {
		r.remove(key)
		r.entries[key] = entry
		r.emit(Event{Joined: true, Entry: entry})
	}
}

func (r *roster) remove(key string) {
	if entry, ok := r.entries[key]; ok {
		delete(r.entries, key)
		delete(r.doubted, key)
		r.emit(Event{Entry: entry})
	}
}

// matches says whether etcd's entries are those of the roster that are not in doubt.
func (r *roster) matches(stored map[string]Entry) bool {
	sure := maps.Clone(r.entries)
	maps.DeleteFunc(sure, func(key string, _ Entry) bool { return r.doubted[key] })
	return maps.EqualFunc(sure, stored, sameLife)
}

func (r *roster) setAll(stored map[string]Entry) {
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		r.set(key, stored[key])
	}
}

func (r *roster) doubtAllBut(stored map[string]Entry) {
	for _, key := range r.missingFrom(stored) {
		r.doubted[key] = true
	}
}

func (r *roster) removeAllBut(stored map[string]Entry) {
	for _, key := range r.missingFrom(stored) {
		r.remove(key)
	}
}

func (r *roster) removeDoubtedBut(stored map[string]Entry) {
	for _, key := range r.missingFrom(stored) {
		if r.doubted[key] {
			r.remove(key)
		}
	}
}

func (r *roster) missingFrom(stored map[string]Entry) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.entries)), func(key string) bool {
		_, ok := stored[key]
		return ok
	})
}
