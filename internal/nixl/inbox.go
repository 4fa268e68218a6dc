//go:build linux

package nixl

import (
	"bytes"
	"context"
	"sync"

	"github.com/ferry/ferry"
)

// mostUnread bounds the different notifications that wait, each counted with noteOverhead. Past it senders wait.
const mostUnread, noteOverhead = 256 << 20, 64

// A Note is a notification that came Count times in a row.
type Note struct {
	Data  []byte
	Count int
}

// An inbox drains the core's, since some programs send a notification with every transfer and collect none.
type inbox struct {
	unread func(bool)

	mu     sync.Mutex
	room   sync.Cond
	notes  map[string][]Note
	bytes  int
	closed bool
}

func (in *inbox) start(from *ferry.Agent, unread func(bool)) {
	in.unread, in.room.L, in.notes = unread, &in.mu, map[string][]Note{}
	go func() {
		for {
			n, err := from.NextNotification(context.Background())
			if err != nil || !in.put(n.From.Name(), n.Data) {
				return
			}
		}
	}()
}

func (in *inbox) put(from string, data []byte) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.bytes > mostUnread && !in.closed {
		in.room.Wait()
	}
	if in.closed {
		return false
	}
	if notes := in.notes[from]; len(notes) > 0 && bytes.Equal(notes[len(notes)-1].Data, data) {
		notes[len(notes)-1].Count++
	} else {
		in.notes[from], in.bytes = append(notes, Note{append([]byte{}, data...), 1}), in.bytes+len(data)+noteOverhead
	}
	in.unread(true)
	return true
}

// close ends the calls of unread.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed, in.unread = true, func(bool) {}
	in.room.Signal()
}

// Notifications takes all that wait, by their senders' names.
func (a *Agent) Notifications() (map[string][]Note, error) {
	in := &a.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	notes := in.notes
	in.notes, in.bytes = map[string][]Note{}, 0
	in.unread(false)
	in.room.Signal()
	return notes, nil
}
