package message

import (
	"github.com/ferry/ferry/internal/meter"
	"github.com/ferry/ferry/internal/route"
	"github.com/ferry/ferry/internal/wire"
)

// departures are under a channel's lock, and arrivals under the hub's. A large payload has arrived only
// once it is fetched, which the layer above counts.
type (
	departures struct{ messages, streams, atomics meter.Count }
	arrivals   struct{ messages, streams meter.Count }
)

// count is for a send that has succeeded.
func (d *departures) count(s *send) {
	switch s.frame {
	case wire.Tagged, wire.TaggedEnvelope, wire.ActiveEnvelope, wire.AnswerEnvelope:
		d.messages.Add(int64(s.info.Len))
	case wire.StreamData:
		d.streams.Add(int64(s.info.Len))
	case wire.AtomicRequest:
		d.atomics.Add(0)
	}
}

// Measure adds the channel's numbers. more runs under the hub's lock, for what Services count there.
func (c *Channel) Measure(via route.Route, traffic *meter.Table, queues *meter.Queues, more func()) {
	c.hub.driver.Lock()
	defer c.hub.driver.Unlock()
	more()
	traffic.AddCount(meter.Receive, via, c.arrivals.messages)
	traffic.AddCount(meter.ReadStream, via, c.arrivals.streams)
	for _, in := range c.inboxes {
		queues.Handlers += in.queued
	}
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	traffic.AddCount(meter.Send, via, o.departures.messages)
	traffic.AddCount(meter.WriteStream, via, o.departures.streams)
	traffic.AddCount(meter.Atomic, via, o.departures.atomics)
	queues.Sends += o.tags.Len() + o.requests.Len() + o.answers.Len() + len(o.unsettled)
	for _, w := range o.handlers {
		queues.Sends += w.Len()
	}
	for w := range o.streams {
		queues.Sends += w.Len()
	}
}

// Measure gives the depths of the queues that all channels share.
func (h *Hub) Measure(queues *meter.Queues) {
	h.driver.Lock()
	defer h.driver.Unlock()
	queues.Messages, queues.Receives = h.waiting.Len(), h.posted.Len()
}
