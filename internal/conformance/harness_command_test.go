//go:build linux

package conformance

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/ferry/ferry"
)

// A command is a function that runs where a party's agent lives. Parent and child are one binary,
// so both number the commands alike.
type command[Arg, Result any] struct {
	number int
	run    func(*node, Arg) (Result, error)
}

type nothing = struct{}

var handlers []func(*node, *gob.Decoder, *gob.Encoder) error

type reply[Result any] struct {
	Result Result
	Err    *childError
}

// define makes a command. Use it only to initialise package variables.
func define[Arg, Result any](run func(*node, Arg) (Result, error)) command[Arg, Result] {
	handlers = append(handlers, func(n *node, in *gob.Decoder, out *gob.Encoder) error {
		var arg Arg
		if err := in.Decode(&arg); err != nil {
			return err
		}
		result, err := run(n, arg)
		return out.Encode(reply[Result]{result, flatten(err)})
	})
	return command[Arg, Result]{len(handlers) - 1, run}
}

// action makes a command that has no result.
func action[Arg any](run func(*node, Arg) error) command[Arg, nothing] {
	return define(func(n *node, arg Arg) (nothing, error) { return nothing{}, run(n, arg) })
}

// try runs the command, and returns its error.
func (c command[Arg, Result]) try(p *party, arg Arg) (Result, error) {
	p.t.Helper()
	if p.child == nil {
		return c.run(p.node, arg)
	}
	var answer reply[Result]
	err := errors.Join(p.child.answers.SetReadDeadline(time.Now().Add(2*patience)),
		p.child.out.Encode(c.number), p.child.out.Encode(arg))
	if err == nil {
		err = p.child.in.Decode(&answer)
	}
	if err != nil {
		p.t.Fatalf("the child does not answer: %v; %v", err, p.child.abandon())
	}
	if answer.Err != nil {
		return answer.Result, answer.Err
	}
	return answer.Result, nil
}

// fails runs the command, and ends the test unless it gives that kind of error.
func (c command[Arg, Result]) fails(p *party, arg Arg, kind error) {
	p.t.Helper()
	_, err := c.try(p, arg)
	want(p.t, err, kind)
}

// on runs the command, and ends the test on an error.
func (c command[Arg, Result]) on(p *party, arg Arg) Result {
	p.t.Helper()
	result, err := c.try(p, arg)
	must(p.t, err)
	return result
}

var errorKinds = []error{
	ferry.ErrInvalid, ferry.ErrOutOfRange, ferry.ErrPermission, ferry.ErrNotFound, ferry.ErrStale,
	ferry.ErrBusy, ferry.ErrPeerLost, ferry.ErrUnreachable, ferry.ErrAuth, ferry.ErrClosed,
	ferry.ErrLimit, ferry.ErrTruncated, ferry.ErrWouldBlock, context.Canceled, context.DeadlineExceeded,
	io.EOF,
}

// childError is an error's text, and its kinds as indices into errorKinds.
type childError struct {
	Text  string
	Kinds []int
}

func flatten(err error) *childError {
	if err == nil {
		return nil
	}
	flat := &childError{Text: err.Error()}
	for i, kind := range errorKinds {
		if errors.Is(err, kind) {
			flat.Kinds = append(flat.Kinds, i)
		}
	}
	return flat
}

func (e *childError) Error() string { return "in the child: " + e.Text }

func (e *childError) Is(kind error) bool {
	return slices.Contains(e.Kinds, slices.Index(errorKinds, kind))
}
