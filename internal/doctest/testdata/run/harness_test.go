package run

import (
	"context"
	"reflect"
	"testing"

	"github.com/ferry/ferry"
)

var ctx = context.Background()

// check panics, since the examples have a t of their own.
func check(values ...any) {
	if err, failed := values[len(values)-1].(error); failed {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func want(test *testing.T, got, wanted any) {
	test.Helper()
	if !reflect.DeepEqual(got, wanted) {
		test.Errorf("got %#v, want %#v", got, wanted)
	}
}

func newAgent(test *testing.T) *ferry.Agent {
	agent := must(ferry.New(ferry.Config{}))
	test.Cleanup(func() { check(agent.Close()) })
	return agent
}

// connected gives an agent, and another's session with it.
func connected(test *testing.T) (*ferry.Agent, *ferry.Peer) {
	agent := newAgent(test)
	return agent, must(newAgent(test).Connect(ctx, agent.Ticket()))
}
