// Package hold keeps each event's row, with its features and its forecast, until it is due.
// It then gives the row with its label.
//
// Events are dealt to shelves in turn, by their numbers. A worker that is alone has one shelf.
// Several have some each.
package hold

import (
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/event/ledger"
	"github.com/etastream/etastream/stages/internal/event/spill"
)

// Spec names what the facts hold.
type Spec struct {
	Columns  *cells.Dictionary
	Features []string
	Disk     *spill.Folder // may be nil
	// Own says of each shelf whether it is this stage's. Nil stands for a single one.
	Own []bool
}

// Stage is given only the facts of its own shelves. It is not safe for concurrent use.
type Stage struct {
	columns  *cells.Dictionary
	features []string
	shelves  []*shelf // nil for those of others
	due      Due
	scratch  []byte
}

// New returns one that holds nothing.
func New(spec Spec) *Stage {
	own := spec.Own
	if own == nil {
		own = []bool{true}
	}
	s := &Stage{columns: spec.Columns, features: spec.Features, shelves: make([]*shelf, len(own))}
	for k := range own {
		if own[k] {
			s.shelves[k] = &shelf{
				remainder: int64(k), divisor: int64(len(own)),
				features: ledger.Editions[string]{{Items: spec.Features}}, waiting: ledger.On(spec.Disk),
			}
		}
	}
	return s
}

func (s *Stage) shelfOf(event int64) *shelf { return s.shelves[event%int64(len(s.shelves))] }

func (s *Stage) own(yield func(int, *shelf) bool) {
	for k, one := range s.shelves {
		if one != nil && !yield(k, one) {
			return
		}
	}
}

// Waiting returns the number of events that it holds.
func (s *Stage) Waiting() (events int64) {
	for _, one := range s.own {
		events += one.waiting.Open()
	}
	return events
}

// Features returns the names of those that a fact is to have.
func (s *Stage) Features() []string { return s.features }

// Replan names the features of the facts to come. The rows that wait get those that a recall has
// for them, if one is given, and lack the other new ones.
func (s *Stage) Replan(features []string, recall *event.Recall) {
	s.features = features
	for _, one := range s.own {
		one.replan(features, recall)
	}
}

// take holds the events that came, and lets go of the others.
func (s *Stage) take(facts []event.Fact, due func(row, *event.Fact)) {
	for i := range facts {
		f := &facts[i]
		switch one := s.shelfOf(f.Event); f.Kind {
		case event.Came:
			s.scratch = appendEntry(s.scratch[:0], f)
			one.add(s.scratch)
		case event.Due:
			due(one.row(f.Event), f)
			one.close(f.Event)
		case event.Dropped:
			one.close(f.Event)
		}
	}
}

// Take holds the events that came, and returns those that are due, or nil. The result is
// valid until the next call, and as long as the facts.
func (s *Stage) Take(facts []event.Fact) (*Due, error) {
	clear(s.due.rows)
	s.due.rows = s.due.rows[:0]
	s.take(facts, func(r row, f *event.Fact) { s.due.rows = append(s.due.rows, labelled{r, f}) })
	return s.due.layOut(s.features, s.columns)
}

// Hand is Take for a learner on another worker. It gives each due row's entry, which is valid during the call.
func (s *Stage) Hand(facts []event.Fact, give func(entry []byte)) {
	s.take(facts, func(r row, _ *event.Fact) {
		s.scratch = r.appendTo(s.scratch[:0], r.feature)
		give(s.scratch)
	})
}
