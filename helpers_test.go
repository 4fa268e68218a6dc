package ferry_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

var (
	must = testkit.Must
	want = testkit.Want
)

// newAgent starts an agent that the test's end closes, and checks for leaks after that.
func newAgent(t *testing.T, cfg ferry.Config) *ferry.Agent {
	t.Helper()
	testkit.CheckLeaks(t)
	return anotherAgent(t, cfg)
}

func anotherAgent(t *testing.T, cfg ferry.Config) *ferry.Agent {
	t.Helper()
	agent, err := ferry.New(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, agent.Close()) })
	return agent
}

func closeRegion(t *testing.T, region *ferry.Region) {
	t.Helper()
	must(t, region.Close(context.Background()))
}

// keeper returns a function that takes a new region, and closes it at the test's end.
func keeper(t *testing.T) func(*ferry.Region, error) *ferry.Region {
	return func(region *ferry.Region, err error) *ferry.Region {
		t.Helper()
		must(t, err)
		t.Cleanup(func() { closeRegion(t, region) })
		return region
	}
}

// closedStore gives keys of any size at no cost.
type closedStore struct{}

func (closedStore) Begin(context.Context, ferry.Access) (ferry.StoreRun, error) {
	return nil, errors.New("this store moves nothing")
}

func keyOfSize(t *testing.T, agent *ferry.Agent, size int64) ferry.Key {
	t.Helper()
	return keeper(t)(agent.RegisterStore(closedStore{}, size, nil)).Key()
}

func newList(t *testing.T, spans ...ferry.Span) *ferry.List {
	t.Helper()
	list, err := ferry.NewList(spans...)
	must(t, err)
	return list
}

func wantAtBlock(t *testing.T, err, kind error, block int64) {
	t.Helper()
	want(t, err, kind)
	if detailed, ok := errors.AsType[*ferry.Error](err); !ok || detailed.Block != block {
		t.Fatalf("got %v, want a *ferry.Error about block %d", err, block)
	}
}

func wantNaming(t *testing.T, err, kind error, text string) {
	t.Helper()
	want(t, err, kind)
	if !strings.Contains(err.Error(), text) {
		t.Fatalf("%q does not name %s", err, text)
	}
}
