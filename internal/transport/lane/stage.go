package lane

import (
	"slices"

	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/transport"
	"github.com/ferry/ferry/internal/wire"
)

// MaxStaged bounds the buffers of one lane's chunks at their owner's stores, in transport.Slots.
const MaxStaged = 512

var errSpoilt = fault.New(fault.ErrStale, "the chunk's sender gave it up")

// stage hands a chunk for stores to a goroutine of its own.
func (s *server) stage(request wire.Request) error {
	slots := transport.Slots(int64(request.Bytes))
	for range slots {
		s.stageSlots <- struct{}{}
	}
	buffer := s.buffers.Take(int64(request.Bytes))
	payload := transport.BufferPayload(buffer.Bytes)
	if request.Op == wire.Write {
		if err := s.receiveStaged(payload); err != nil {
			return err
		}
	}
	handles, extents := slices.Clone(s.handles), slices.Clone(s.extents)
	request.Flags |= wire.Prompt
	s.staged.Go(func() {
		if payload.Err == nil {
			payload.Err = s.owner.Stage(request.Run, request.Op, handles, extents, buffer.Bytes)
		}
		if s.respond(request, payload, handles) != nil {
			s.pipe.Break()
		}
		s.buffers.Return(buffer)
		for range slots {
			<-s.stageSlots
		}
	})
	return nil
}

// receiveStaged keeps a cancelled chunk's zeros from a store, for which they could complete an object.
func (s *server) receiveStaged(payload *transport.Payload) error {
	if err := s.pipe.Receive(payload); err != nil {
		return err
	}
	intact := s.body[:1]
	err := s.pipe.Read(intact)
	if intact[0] == 0 {
		payload.Err = errSpoilt
	}
	return err
}
