// Package shape reads rows as events and labels: their ids, their times and the cells that count.
package shape

import (
	"maps"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/columns"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
)

// Spec names the columns.
type Spec struct {
	ID        string // empty if events have none
	Time      string
	Labels    []string
	KnownAt   string // when an event's own label became known; may be empty
	LabelID   string
	LabelTime string
	// FiledTime is LabelTime in a file of labels.
	FiledTime string
	Void      string // true in a row that takes its event out of learning; may be empty
	// OneTopic says that the events' messages are among the labels'.
	OneTopic bool

	Classes []string
	// Value is the label of a message that has none, if the message itself is the outcome.
	Value table.Cell
	// Delay says that a label is the seconds from its event to its time, whatever its row has.
	Delay bool
	// LabelsMayLack says that a batch of events need not have the label's column.
	LabelsMayLack bool
	// KnownLater says that an own label came some time after its event, even if no column says when.
	KnownLater bool
	// Unused reports whether an event's column need not wait with it.
	Unused func(column string) bool
	// Warmup is the first events, whose columns are not new.
	Warmup int
	// Spelling has the zone and the date order of times.
	Spelling schemas.Field
}

// Stage is not safe for concurrent use.
type Stage struct {
	// Columns numbers those of the cells that it gives.
	Columns *cells.Dictionary
	// Watch has seen the events' batches as they came.
	Watch columns.Watch

	spec      Spec
	classes   []string
	timeOfDay bool // some label has had one
	rejected  map[encode.Reason]int64

	event event.Event
	label event.Label
}

// New returns one that has seen no row.
func New(spec Spec) *Stage {
	return &Stage{
		Columns:  cells.NewDictionary(spec.Labels),
		spec:     spec,
		classes:  encode.ClassKeys(spec.Classes),
		rejected: map[encode.Reason]int64{},
	}
}

// Reject notes that a row never came to wait. A label that says "not yet" is sound, and is not counted.
func (s *Stage) Reject(b *Batch, row int, fault *encode.Fault) {
	b.Faults.Add(row, fault)
	if !fault.Pending {
		s.rejected[fault.Reason]++
	}
}

// Observe has the watch look at a batch of events, once its rows have been taken or it has been refused.
func (s *Stage) Observe(b *Batch, refused bool) {
	s.Watch.Observe(columns.Sight{Batch: b.Table(), Faults: b.Faults, Refused: refused, Warmup: s.spec.Warmup, Skip: s.spec.Unused})
}

// Rejected returns the number of such rows, by reason.
func (s *Stage) Rejected() map[encode.Reason]int64 { return maps.Clone(s.rejected) }

// Stored is the stage in a checkpoint.
type Stored struct {
	Columns   []cells.Column
	Rejected  map[encode.Reason]int64
	TimeOfDay bool
	Watch     columns.Watch
}

// Save returns the stage as it is now.
func (s *Stage) Save() Stored {
	return Stored{Columns: s.Columns.All(), Rejected: s.Rejected(), TimeOfDay: s.timeOfDay, Watch: s.Watch.Clone()}
}

// Load makes a new stage go on like the one that was saved.
func (s *Stage) Load(stored Stored) {
	maps.Copy(s.rejected, stored.Rejected)
	s.timeOfDay, s.Watch = stored.TimeOfDay, stored.Watch
	s.Columns.Follow(stored.Columns)
}
