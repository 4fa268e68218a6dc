package meter

import (
	"context"
	"errors"
	"os"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/route"
)

// Failure is a sort of error. Only a transfer's has routes.
type Failure struct {
	Op, Kind string
	Routes   route.Set
}

// Failures counts errors. The zero value is ready.
type Failures struct{ Rare[Failure] }

// Add counts an error.
func (f *Failures) Add(op string, routes route.Set, err error) {
	f.Rare.Add(Failure{op, kindOf(err), routes})
}

// kinds has ferry's own first, since one may wrap a context's error as its cause.
var kinds = [...]struct {
	err  error
	name string
}{
	{fault.ErrPeerLost, "peer_lost"}, {fault.ErrClosed, "closed"}, {fault.ErrAuth, "auth"},
	{fault.ErrUnreachable, "unreachable"}, {fault.ErrStale, "stale"}, {fault.ErrNotFound, "not_found"},
	{fault.ErrPermission, "permission"}, {fault.ErrOutOfRange, "out_of_range"}, {fault.ErrLimit, "limit"},
	{fault.ErrBusy, "busy"}, {fault.ErrTruncated, "truncated"}, {fault.ErrInvalid, "invalid"},
	{context.Canceled, "cancelled"}, {context.DeadlineExceeded, "deadline"}, {os.ErrDeadlineExceeded, "deadline"},
}

func kindOf(err error) string {
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			return kind.name
		}
	}
	return "other"
}
