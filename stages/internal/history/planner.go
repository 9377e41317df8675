package history

import (
	"math"
	"slices"

	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/history/search"
)

// A plan changes in four steps, each at a count of events, so that restarts change nothing:
//
//	Order   starts a search on the window, in the background
//	Revise  adds the features that it has found, and names those that are to leave
//	Settle  keeps the features that the model reads, once it has tried a basis on the new ones
//	        and some time later the sums that only the others needed are dropped

const (
	// Searches come at so many learned events, and then each time that those have grown so. That is a
	// little before the learner would order a basis by itself.
	firstSearch, searchGrowth = 14_000, 3.75
	// Once the window is nearly full, a later search has no more evidence, and only follows changes.
	lateGrowth, longestWait = 8, 1 << 22
	// searchLag is the number of events from an order to its revision.
	searchLag = 2048
	// Consumers may still be on the model before. Its keys are kept up for so many events and seconds.
	graceEvents, graceSeconds = 1 << 15, 600
	keptRevisions             = 3
)

// planning is where a plan's change stands. It is stored as it is.
type planning struct {
	Learned, NextSearch int64
	Order               *order
	// Active is the number of the plan's first features that events get. The others are retired.
	Active  int
	OnTrial bool
	Added   []string // while on trial
	Leaving []string
	// The retired features' sums are dropped from this event and time on.
	DropEvent int64
	DropTime  float64
	Editions  Editions

	Revisions []schemas.Revision
}

// Editions tells which models the sums can serve. Each Settle that retires a feature begins an edition.
type Editions struct {
	Current int64 // that of a model which is made now
	Oldest  int64 // the first whose sums are all kept up
}

// order is all that a search depends on, besides the window and the plan.
type order struct {
	Entries int64 // of the window that it has
	Due     int64 // the event at which it is taken up
	Whole   bool  // they go back to the first event

	done   chan struct{} // nil until it has begun
	result *schemas.History
	err    error
}

// Turn is what the plan needs next.
type Turn int

// The turns.
const (
	Nothing Turn = iota
	ToOrder
	ToRevise
)

// Turn is asked after each event.
func (s *Stage) Turn() Turn {
	p := &s.planning
	switch {
	case !s.spec.Searches || s.store == nil || p.OnTrial:
		return Nothing
	case p.Order == nil && p.Learned >= p.NextSearch:
		return ToOrder
	case p.Order != nil && s.waiting.Next() >= p.Order.Due:
		return ToRevise
	}
	return Nothing
}

// record keeps a fact, if the next search is near enough to look at it.
func (s *Stage) record(f *event.Fact) {
	p := &s.planning
	if f.Kind == event.Due {
		p.Learned++
	}
	if p.NextSearch-p.Learned > windowEvents && s.window.Next() == 0 || s.frozen {
		return
	}
	if s.window.AtBoundary() && p.Order == nil {
		s.window.trim()
	}
	s.window.add(f, len(s.spec.Data.Labels))
}

// Order starts a search.
func (s *Stage) Order() {
	p := &s.planning
	p.Order = &order{Entries: s.window.Next(), Due: s.waiting.Next() + searchLag, Whole: int64(s.window.size().Events) == s.waiting.Next()}
	growth := searchGrowth
	if p.Learned > windowEvents/2 {
		growth = lateGrowth
	}
	p.NextSearch = p.Learned + min(int64(float64(p.Learned)*(growth-1)), longestWait)
	s.begin(p.Order)
}

func (s *Stage) begin(o *order) {
	plan := *s.store.History
	plan.Features = plan.Features[:s.planning.Active]
	from := search.Spec{
		Plan: &plan, Outcomes: s.outcomes.names(s.spec.Data.Labels), Keys: s.spec.History.Keys, OwnLives: s.spec.History.HalfLives != nil,
		Whole: o.Whole,
	}
	r, spec := s.reader(o.Entries), s.spec
	o.done = make(chan struct{})
	go func() {
		defer close(o.done)
		o.result, o.err = r.search(spec, from)
	}()
}

func named(name string) func(schemas.Feature) bool {
	return func(f schemas.Feature) bool { return f.Name == name }
}

// Revise waits for the search. If that calls for a change, it returns the added features' values
// for the window's events. The plan is then on trial until Settle.
func (s *Stage) Revise() (*event.Recall, error) {
	p, o := &s.planning, s.planning.Order
	if o.done == nil {
		s.begin(o)
	}
	<-o.done
	p.Order = nil
	if p.NextSearch-p.Learned > 2*windowEvents {
		defer func() { s.window = window{} }()
	}
	if o.err != nil {
		s.log.Warn("the search for the history's plan has failed, so the plan stays", "cause", o.err)
		return nil, nil
	}
	wanted, all := o.result, s.store.History.Features
	var added []schemas.Feature
	for _, f := range wanted.Features {
		if !slices.ContainsFunc(all[:p.Active], named(f.Name)) {
			added = append(added, f)
			p.Added = append(p.Added, f.Name)
		}
	}
	for _, f := range all[:p.Active] {
		if !slices.ContainsFunc(wanted.Features, named(f.Name)) {
			p.Leaving = append(p.Leaving, f.Name)
		}
	}
	if p.Added == nil && p.Leaving == nil {
		return nil, nil
	}
	retired := slices.DeleteFunc(slices.Clone(all[p.Active:]), func(f schemas.Feature) bool { return slices.Contains(p.Added, f.Name) })
	next := *wanted
	next.Features = slices.Concat(all[:p.Active], added, retired)
	p.Active += len(added)
	p.OnTrial = true
	return s.widen(&next, added)
}

// widen goes over to a plan with more features, whose sums start from the window.
func (s *Stage) widen(next *schemas.History, added []schemas.Feature) (*event.Recall, error) {
	r := s.reader(math.MaxInt64)
	r.plan = next
	past := r.read(nil, nil)
	recall := &event.Recall{Names: s.planning.Added, First: s.waiting.Next() - int64(len(past.Times))}
	recall.Values = make([]float32, 0, len(past.Times)*len(added))
	part := next.With(added)
	recent, err := past.Replay(part, past.AllIDs(part), func(int) bool { return true }, func(_ int, features []float64) {
		for _, v := range features {
			recall.Values = append(recall.Values, float32(v))
		}
	})
	if err != nil {
		return nil, err
	}
	if err := s.replan(next, recent); err != nil {
		return nil, err
	}
	ids := past.AllIDs(next)
	s.waiting.Rewrite(recall.First, func(dst []byte, n int64, _ []byte) []byte {
		e := s.recalled(n, math.Inf(1))
		for k := 1; k < len(ids); k++ {
			e.Keys[k] = ids[k][n-recall.First]
		}
		return s.appendEntry(dst, e.Time, e)
	})
	s.seeds = s.seeds.Begin(recall.First, s.waiting.First(), seedsOf(next))
	return recall, nil
}

// OnTrial reports whether the plan waits for Settle.
func (s *Stage) OnTrial() bool { return s.planning.OnTrial }

// Settle retires the features that the model does not read.
func (s *Stage) Settle(reads func(feature string) bool) error {
	p, next := &s.planning, *s.store.History
	var before, kept, retired []schemas.Feature
	for _, f := range next.Features[:p.Active] {
		if !slices.Contains(p.Added, f.Name) {
			before = append(before, f)
		}
		if f.Statistic == schemas.Unused || reads(f.Name) {
			kept = append(kept, f)
		} else {
			retired = append(retired, f)
		}
	}
	next.Features = slices.Concat(kept, retired, next.Features[p.Active:])
	s.announce(&next, before, kept)
	if len(retired) > 0 {
		p.Editions.Current++
	}
	p.Active, p.OnTrial, p.Added, p.Leaving = len(kept), false, nil, nil
	p.DropEvent, p.DropTime = s.waiting.Next()+graceEvents, s.store.Clock+graceSeconds
	return s.replan(&next, nil)
}

// announce logs what came and went, and keeps it for the model.
func (s *Stage) announce(h *schemas.History, before, after []schemas.Feature) {
	only := func(a, b []schemas.Feature) (features, keys []string) {
		for _, f := range a {
			if !slices.ContainsFunc(b, named(f.Name)) {
				features = append(features, f.Name)
			}
			sameKey := func(other schemas.Feature) bool { return other.Key == f.Key }
			if key := search.KeyName(h, f.Key); !slices.ContainsFunc(b, sameKey) && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
		return features, keys
	}
	added, came := only(after, before)
	dropped, went := only(before, after)
	if added == nil && dropped == nil {
		return
	}
	s.log.Info("the history's plan has changed", "events", s.waiting.Next(), "came", join(added), "went", join(dropped))
	earlier := s.planning.Revisions[max(len(s.planning.Revisions)-keptRevisions+1, 0):]
	revision := schemas.Revision{Events: s.waiting.Next(), Came: came, Went: went, Added: len(added), Dropped: len(dropped)}
	s.planning.Revisions = append(slices.Clip(earlier), revision)
}

// dropRetired lets go of their sums when it is time, unless a model that may read them is being held live.
func (s *Stage) dropRetired(clock float64) error {
	p, h := &s.planning, s.store.History
	due := s.waiting.Next() >= p.DropEvent && clock >= p.DropTime
	if p.Active == len(h.Features) || !due || p.Order != nil || p.OnTrial || s.spec.Held() {
		return nil
	}
	p.Editions.Oldest = p.Editions.Current
	return s.replan(h.With(h.Features[:p.Active]), nil)
}

func seedsOf(h *schemas.History) (seeds []uint64) {
	for k := 1; k < len(h.Keys); k++ {
		seed := uint64(h.Seed(k))
		if h.Owner(k) != k { // its ids are not those of its owner
			seed = 0
		}
		seeds = append(seeds, seed)
	}
	return seeds
}
