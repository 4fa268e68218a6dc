package ferry

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"github.com/ferry/ferry/internal/message"
)

// A Pending is a send or a receive that could not end at once. It goes on by itself, whether or not
// anyone looks, and needs no release. Its buffer is the caller's again once it has ended.
//
// Its results are those of the call that waits. For a send, the RecvInfo has the destination as
// From, the tag, and the length.
type Pending struct {
	_    struct{}
	_    [0]func() // not comparable, so that it can gain a slice
	core *message.Op
	op   string
	at   receiver
	// counted is set once its error has been.
	counted atomic.Bool
}

func (p *Peer) started(name string) func(*message.Op, error) (*Pending, error) {
	return func(op *message.Op, err error) (*Pending, error) {
		if op == nil {
			return nil, p.wrap(name, err)
		}
		return &Pending{core: op, op: name, at: p.receiver}, nil
	}
}

// Wait returns the results once the operation has ended. If ctx ends first, Wait cancels it; it
// then wraps the context's error, unless the operation succeeded meanwhile.
func (p *Pending) Wait(ctx context.Context) (RecvInfo, error) { return p.results(p.core.Wait(ctx)) }

// Poll says whether the operation has ended, and if so what [Pending.Wait] would return.
func (p *Pending) Poll() (info RecvInfo, ended bool, err error) {
	if !p.core.Poll() {
		return RecvInfo{}, false, nil
	}
	info, err = p.results(p.core.Results())
	return info, true, err
}

// Done is closed when the operation has ended.
func (p *Pending) Done() <-chan struct{} { return p.core.Done() }

// Cancel ends the operation with [context.Canceled], unless it has succeeded or failed already. It
// returns once the operation has ended, which needs nothing of the peer. A cancelled receive
// leaves its message for another.
func (p *Pending) Cancel() { p.core.Cancel() }

func (p *Pending) results(info message.Info, err error) (RecvInfo, error) {
	if err != nil && err != io.EOF { //nolint:errorlint // a stream's end is bare, as io.Reader demands
		if !p.counted.Swap(true) {
			p.at.hub.Failures.Add(p.op, 0, err)
		}
		err = newError(p.op, cmp.Or(info.From, p.at.channel).Name(), "", err)
	}
	return recvInfo(info), err
}
