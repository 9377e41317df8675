package flow

import (
	"maps"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/flow/station"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/hold"
)

// shared is the middle of a chain whose stations are on the workers of a term. It goes on
// with new facts while earlier ones are under way, and changes the plan only between parcels.
type shared struct {
	chain *Chain
	*circuit

	described *schemas.History // the plan
	replanned bool             // since the last save
}

func newShared(c *Chain, seat *crew.Seat) *shared {
	return &shared{chain: c, circuit: newCircuit(c, seat)}
}

// Shared reports whether the chain's middle is on several workers.
func (c *Chain) Shared() bool { return c.shared != nil }

// Shareable reports whether it would be, if it were saved and loaded again with [Config.Share].
func (c *Chain) Shareable() bool {
	c.middle.halt()
	return c.Timed() && (c.Shared() || !c.local.history.Surveying())
}

// Repeatable reports whether its rows since the last save, read again, would give the history the same plan.
func (c *Chain) Repeatable() bool { return !c.Shared() || !c.shared.replanned }

func (*shared) start()  {}
func (*shared) follow() {}

func (s *shared) layout() *encode.Layout { return s.chain.learner.Forecaster().Layout() }

func (s *shared) check(rows *table.Batch) error { return s.chain.learner.Check(rows) }

func (s *shared) take(f *event.Fact) {
	if full := s.pack(f); full {
		s.dispatch(station.Parcel{})
		s.steer()
	}
}

func (s *shared) push() <-chan struct{} {
	s.drain()
	s.steer()
	return over
}

func (s *shared) halt() { s.drain() }

// do passes a task round, after all the facts so far.
func (s *shared) do(p station.Parcel) trip {
	s.drain()
	s.dispatch(p)
	s.drain()
	if s.last.Replan != nil {
		s.described = s.last.Plan
	}
	return s.last
}

// steer takes the plan's next step, if it is time. Only a task makes that time pass.
func (s *shared) steer() {
	c, past := s.chain, s.standing()
	var p station.Parcel
	switch {
	case c.failure.get() != nil:
		return
	case past.OnTrial && !c.learner.Building():
		s.drain()
		if c.learner.Building() { // the last rows have ordered a basis, which may read any feature
			return
		}
		p.Task = station.Settle
		p.Reads = slices.DeleteFunc(slices.Clone(s.features), func(name string) bool { return !c.learner.Reads(name) })
	case past.Turn == history.ToOrder && c.learner.Started():
		p.Task = station.Order
	case past.Turn == history.ToRevise:
		p.Task = station.Revise
	default:
		return
	}
	if t := s.do(p); t.Replan != nil && c.failure.get() == nil {
		s.replanned = true
		c.failure.set(replanLearner(c, t.Replan.Recall))
	}
}

func (s *shared) plan() *schemas.History { return s.described }

func (s *shared) standing() history.Standing { return s.last.Standing }

func (s *shared) outrun() bool { return s.inline.Outrun(s.chain.learner.Rows()) }

func (s *shared) serve(p *predict.Predictor) {
	if p != nil && p.Basis.Plan != nil && s.described == nil {
		p = nil
	}
	s.live = p
	s.inline.Serve(p, s.chain.learner.Rows())
	s.chain.failure.set(s.herald.Serve(p, s.chain.config.Asks))
}

func (s *shared) freeze(frozen bool) (changed bool, err error) {
	changed = s.described != nil && frozen != s.standing().Frozen
	switch {
	case changed && frozen:
		s.do(station.Parcel{Task: station.Freeze})
	case changed:
		s.do(station.Parcel{Task: station.Thaw})
	}
	return changed, s.chain.failure.get()
}

// save has each station write its own parts.
func (s *shared) save() func(*checkpoint.Writer) (history.Stored, hold.Stored) {
	return func(w *checkpoint.Writer) (history.Stored, hold.Stored) {
		t, shelves := s.do(station.Parcel{Share: station.Share{Store: &w.Place}}), hold.Stored{}
		if err := s.chain.failure.get(); err != nil {
			w.Err = err
			return history.Stored{}, nil
		}
		w.Adopt(t.Parts)
		for _, reply := range t.replies {
			w.Adopt(reply.Parts)
			maps.Copy(shelves, reply.Stored)
		}
		s.replanned = false
		return *t.Stored, shelves
	}
}
