package opsbench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/benchkit"
)

type side int

const (
	near side = iota
	far
)

// The indices of an end's regions and keys.
const (
	source = iota
	destination
)

// An end is one side of a case.
type end struct {
	Case
	side  side
	agent *ferry.Agent
	peer  *ferry.Peer
	// Every operation reads out and writes in, as those of ucx_perftest do with their two buffers.
	out, in []byte
	regions []*ferry.Region
	// fetched is the count of large messages by route, from before the batch.
	fetched map[string]int64
}

func openEnd(agent *ferry.Agent, peer *ferry.Peer, c Case, s side) (*end, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	e := &end{Case: c, side: s, agent: agent, peer: peer}
	var err error
	if e.out, err = e.newBuffer(); err == nil {
		e.in, err = e.newBuffer()
	}
	if err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

// newBuffer takes at least a page, so that a small buffer shares no cache line and is aligned.
func (e *end) newBuffer() (_ []byte, err error) {
	size := max(int(e.Size), os.Getpagesize())
	var region *ferry.Region
	switch {
	case e.Memory == Alloc:
		region, err = e.agent.Alloc(int64(size), nil)
	case e.Test.twoSided():
		return make([]byte, size)[:e.Size], nil
	default:
		region, err = e.agent.Register(make([]byte, size), &ferry.RegionOptions{Prefault: true})
	}
	if err != nil {
		return nil, err
	}
	e.regions = append(e.regions, region)
	return region.Bytes()[:e.Size], nil
}

func (e *end) keys() (keys []ferry.Key) {
	for _, region := range e.regions {
		keys = append(keys, region.Key())
	}
	return keys
}

func (e *end) close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), benchkit.CloseTimeout)
	defer cancel()
	for _, region := range e.regions {
		err = errors.Join(err, region.Close(ctx))
	}
	return err
}

// fill gives the source the bytes that the batch's last operation has to deliver.
func (e *end) fill(b batch) {
	stamp(e.out, b.Last)
	b.Pattern.Fill(e.out[WordSize:], int(e.side))
	e.fetched = e.peer.MessageStats().Fetched
}

func (e *end) receives(b batch) bool {
	if e.Test.twoSided() && b.Mode == latency {
		return true
	}
	return (e.Test == Read) == (e.side == near)
}

// check compares every byte that the batch should have left here.
func (e *end) check(b batch) error {
	switch {
	case !e.receives(b):
		return nil
	case e.Test == Atomic:
		if counter := binary.NativeEndian.Uint64(e.in); counter != b.Last {
			return fmt.Errorf("the counter is %d after %d additions", counter, b.Last)
		}
		return nil
	case stampOf(e.in) != b.Last:
		return wrongNumber(stampOf(e.in), b.Last)
	}
	if at := b.Pattern.FirstMismatch(e.in[WordSize:], int(1-e.side), 0); at >= 0 {
		return fmt.Errorf("wrong bytes at offset %d", WordSize+at)
	}
	return nil
}

// fetchRoutes names the routes that have brought large messages here since fill.
func (e *end) fetchRoutes() (routes []string) {
	for route, count := range e.peer.MessageStats().Fetched {
		if count > e.fetched[route] {
			routes = append(routes, route)
		}
	}
	return routes
}

func stamp(buf []byte, number uint64) { binary.LittleEndian.PutUint64(buf, number) }

func stampOf(buf []byte) uint64 { return binary.LittleEndian.Uint64(buf) }

func wrongNumber(got, want uint64) error {
	return fmt.Errorf("sequence number %d came in place of %d", got, want)
}

// wrongMessage explains a receive that failed, or that gave another message than the one due.
func wrongMessage(err error, length int, buf []byte, got, want uint64) error {
	switch {
	case err != nil:
		return err
	case length != len(buf):
		return fmt.Errorf("message %d has %d bytes in place of %d", want, length, len(buf))
	}
	return wrongNumber(got, want)
}
