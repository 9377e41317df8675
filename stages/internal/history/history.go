// Package history gives each event the features of what happened before to its keys, and then
// adds the event, and later its label, to that history.
//
// The first events choose the keys and half-lives. Their facts pass without features and are
// kept, to be taken again once there is a plan. From then on, searches revise it.
package history

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/config"
	sums "github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/event/ledger"
	"github.com/etastream/etastream/stages/internal/event/spill"
)

// Spec is what a plan is chosen from.
type Spec struct {
	History config.History
	Data    config.Data // as the learner takes it
	Time    schemas.Field
	Columns *cells.Dictionary // of the facts' cells
	// Counts says that the learner rejects negative labels, so the history leaves them out too.
	Counts bool
	Disk   *spill.Folder // may be nil
	// Searches says that the plan may change.
	Searches bool
	// Held reports whether an older model is being held live.
	Held func() bool
}

// Stage is not safe for concurrent use.
type Stage struct {
	spec Spec
	log  *slog.Logger

	survey *survey // nil once there is a plan, and if there is never to be one
	writer
	pages pages
	held  *frozen // nil unless a rollback is

	planning planning
	window   window

	features []float64
	scratch  []byte
}

// New returns one that has seen nothing.
func New(spec Spec, log *slog.Logger) *Stage {
	s := &Stage{spec: spec, log: log}
	s.waiting = ledger.On(spec.Disk)
	s.outcomes = outcomes{several: len(spec.Data.Labels) > 1, counts: spec.Counts}
	if !spec.History.Off {
		s.survey = &survey{Classes: map[string]int{}}
	}
	return s
}

// open starts on a plan, with no record yet.
func (s *Stage) open(h *schemas.History) error {
	plan, err := sums.NewPlan(h)
	if err != nil {
		return err
	}
	s.survey = nil
	s.store = sums.NewStore(plan)
	s.store.MaxKeys = s.spec.History.MaxKeys
	s.seeds = ledger.Editions[uint64]{{Items: seedsOf(h)}}
	s.planning = planning{Active: len(h.Features), NextSearch: firstSearch}
	return nil
}

// makeChangeable gives a plan what later ones need, if there are to be any.
func (s *Stage) makeChangeable() error {
	h := *s.store.History
	if !s.spec.Searches || h.FirstLives > 0 {
		return nil
	}
	h.FirstLives = len(h.HalfLives)
	for k := range h.Keys {
		h.Seeds = append(h.Seeds, s.store.Seed(k))
	}
	h.Features = append(slices.Clip(h.Features), schemas.Feature{Name: schemas.Serial, Statistic: schemas.Unused})
	s.planning.Active++
	return s.replan(&h, nil)
}

// Surveying reports whether the first plan is yet to be chosen.
func (s *Stage) Surveying() bool { return s.survey != nil }

// Plan returns the one that the next model is to read, or nil while there is none.
func (s *Stage) Plan() *schemas.History {
	if s.store == nil {
		return nil
	}
	h := s.store.History
	if h.FirstLives == 0 {
		return h
	}
	leaves := func(f schemas.Feature) bool { return slices.Contains(s.planning.Leaving, f.Name) }
	return h.With(slices.DeleteFunc(slices.Clone(h.Features[:s.planning.Active]), leaves))
}

// Features returns the names of those that an event gets, which the present model's are among.
func (s *Stage) Features() (names []string) {
	for i := range s.planning.Active {
		names = append(names, s.store.History.Features[i].Name)
	}
	return names
}

func join(names []string) string { return strings.Join(names, "; ") }

// Take sets the features of an event that came, and notes any other fact.
func (s *Stage) Take(f *event.Fact) error {
	if s.survey != nil {
		s.survey.take(f)
	}
	if s.store == nil {
		return nil
	}
	if s.spec.Searches {
		s.record(f)
	}
	if s.held != nil {
		s.held.take(f, s.spec.Columns)
	}
	switch f.Kind {
	case event.Came:
		s.recall(f)
	case event.Advanced:
		s.count(f.Clock)
		return s.dropRetired(f.Clock)
	case event.Known:
		s.addToKeys(f)
	case event.Retracted:
		s.retract(f)
	case event.Rewound:
		s.store.Rewind(f.Clock)
	case event.Due:
		s.addToStream(f)
		s.waiting.Move(f.Event, ledger.Closed)
	case event.Dropped:
		s.abandon(f)
		s.waiting.Move(f.Event, ledger.Closed)
	case event.Ended: // the history stays as it was at the last event
		s.frozen = true
	}
	return nil
}

// recall reads an event's features, and keeps what adding it will need.
func (s *Stage) recall(f *event.Fact) {
	readEvent(&s.event, s.store.Plan, f, s.spec.Columns)
	s.features = slices.Grow(s.features[:0], s.planning.Active)[:s.planning.Active]
	s.store.Features(s.features, &s.event)
	f.Features = s.features

	if s.waiting.AtBoundary() {
		s.waiting.Prune(func(first int64) bool { return first+ledger.SegmentRows <= s.counted })
	}
	s.scratch = s.appendEntry(s.scratch[:0], f.Time, &s.event)
	s.waiting.Add(s.scratch)
}

// readEvent fills one from a fact's row, or from its cells once that is gone.
func readEvent(e *sums.Event, plan *sums.Plan, f *event.Fact, columns *cells.Dictionary) {
	if f.Row.Batch != nil {
		plan.Read(e, f.Row.Cells(plan.Columns))
		return
	}
	plan.Read(e, func(k int) table.Cell { return f.Cells.Find(columns.All().Find(plan.Columns[k])) })
}
