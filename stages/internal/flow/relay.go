package flow

import (
	"context"
	"time"

	"github.com/etastream/etastream/stages/internal/flow/station"
	"github.com/etastream/etastream/stages/internal/relay"
)

// Relay stands in for the keeper's [relay.Relay], whose methods it has. It is for the goroutine of its chain,
// except for Flush. Being given the history means that the models which it has outdated are marked.
type Relay struct{ s *shared }

// Relay returns that of a shared chain.
func (c *Chain) Relay() Relay { return Relay{c.shared} }

// Send lets the keeper send the history after each parcel. So that it also can in a pause, empty ones follow.
func (r Relay) Send(_ context.Context, h relay.Served) error {
	const soon, afterFacts, seldom = 100 * time.Millisecond, time.Second, 2 * time.Second
	first := r.s.relay == nil
	r.allow(h)
	if quiet := time.Since(r.s.sent); first || quiet > seldom || quiet > soon && time.Since(r.s.moved) < afterFacts {
		return r.do(station.Parcel{})
	}
	return nil
}

// SendAll also waits until it has been written.
func (r Relay) SendAll(_ context.Context, h relay.Served) error {
	r.allow(h)
	return r.do(station.Parcel{Task: station.SendAll})
}

// Flush has nothing left to wait for.
func (Relay) Flush(context.Context) error { return nil }

// Sync is for a leader that may stop.
func (r Relay) Sync(_ context.Context, h relay.Served) error {
	r.allow(h)
	return r.do(station.Parcel{Task: station.Sync})
}

// Collect follows a Sync or a SendAll.
func (r Relay) Collect(_ context.Context, keep []string, sequence int64) error {
	r.s.relay.Fence = sequence
	return r.do(station.Parcel{Task: station.Collect, Keep: keep})
}

// Close does nothing, since the keeper's ends with the term.
func (Relay) Close() {}

func (r Relay) allow(h relay.Served) {
	r.s.relay = &station.Relay{Lineage: h.Lineage, Fence: h.Fence, Oldest: r.s.standing().Editions.Oldest}
}

func (r Relay) do(p station.Parcel) error {
	r.s.do(p)
	return r.s.chain.failure.get()
}
