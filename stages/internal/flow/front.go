package flow

import (
	"fmt"
	"math"
	"time"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/match"
	"github.com/etastream/etastream/stages/internal/order"
	"github.com/etastream/etastream/stages/internal/shape"
)

// front is the stages that turn rows into facts. They need nothing of the later ones, and are always the leader's.
type front struct {
	shape *shape.Stage
	order *order.Stage
	match *match.Stage

	onUnmatched func(from event.Origin, row *table.Batch, cause error) // may be nil
}

func newFront(config Config, emit func(*event.Fact)) *front {
	f := &front{shape: shape.New(shapeSpec(config.Job)), order: order.New(slack(config.Job)), onUnmatched: config.OnUnmatched}
	f.match = match.New(matchSpec(config, emit, f.refuse), config.Log)
	return f
}

func (f *front) addLabel(b *shape.Batch, row int, at event.Place) *encode.Fault {
	l, fault := f.shape.Label(b, row, at)
	if fault != nil {
		return fault
	}
	f.match.AddLabel(l)
	return nil
}

func (f *front) refuse(l event.Label, cause error) {
	if f.onUnmatched != nil {
		f.onUnmatched(l.Origin, f.shape.LabelRow(l), cause)
	}
}

// moves runs a function, and reports whether that has ended any wait.
func (f *front) moves(step func()) bool {
	before := f.match.Counts()
	step()
	after := f.match.Counts()
	return after.Waiting != before.Waiting || after.Pending != before.Pending
}

// Sorter returns one for the events of a file, which are merged once it has put them in order.
func (f *front) Sorter() *order.Sorter { return f.order.NewSorter() }

func present() float64 { return float64(time.Now().Unix()) }

// checkTime leaves a time that cannot be read to shape, which knows why.
func (f *front) checkTime(b *shape.Batch, row int) *encode.Fault {
	t := b.Times[row]
	if math.IsNaN(t) || f.match.Believes(t, !b.Source.Labels, present) {
		return nil
	}
	cause := fmt.Sprintf("%s is not a believable time", event.Spell(t))
	if now := f.match.Now(); !math.IsInf(now, 0) {
		cause += ", where the stream is at " + event.Spell(now)
	}
	return &encode.Fault{Reason: encode.BadTime, Column: b.TimeColumn(), Cause: cause}
}

// Now returns the stream's time, which is -Inf before the first event.
func (f *front) Now() float64 { return f.match.Now() }

// Cover notes that a backfill has had all the events so far.
func (f *front) Cover() { f.match.Cover() }

// LoseLabels notes that labels were deleted before the next one of a partition.
func (f *front) LoseLabels(partition int) { f.match.LoseLabels(partition) }
