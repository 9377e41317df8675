package flow

import (
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/format2"
	"github.com/etastream/etastream/stages/internal/shape"
)

func loadFormat2(c *Chain, data []byte, read checkpoint.Reader) (relearned bool, err error) {
	old, err := format2.Load(data, read)
	if err != nil {
		return false, err
	}
	shaped := shape.Stored{Columns: old.Columns, Rejected: map[encode.Reason]int64{}}
	for reason, n := range old.Rejected {
		shaped.Rejected[encode.Reason(reason)] = n
	}
	c.shape.Load(shaped)
	if old.Surveying {
		return true, c.Again(true, func() error { return retrace(c, old) })
	}
	c.match.LoadFormat2(old)
	if err := c.local.history.LoadFormat2(old, read); err != nil {
		return false, err
	}
	c.local.startLearning()
	c.local.hold.LoadFormat2(old)
	return false, nil
}

// retrace adds the rows of a survey again. Format 2 kept those, and not the facts that they gave.
func retrace(c *Chain, old *format2.Join) error {
	var events, labels int64
	nextLabel := func() *event.Label {
		labels++
		return new(format2.Label(old.Labels.At(labels - 1)))
	}
	for i := 0; i < len(old.Steps); i++ {
		switch step := old.Steps[i]; step & format2.StepKind {
		case format2.EventStep:
			stored := old.Event(old.Events.At(events))
			events++
			e := &event.Event{ID: stored.ID, Time: stored.Time, Place: event.Nowhere(), Origin: stored.Origin, Cells: stored.Cells}
			e.FromFile = step&format2.FromFile != 0
			if step&format2.Unlabelled == 0 { // its own label is the next step
				e.Label = nextLabel()
				i++
			}
			c.match.AddEvent(e)
		case format2.LabelStep:
			c.match.AddLabel(nextLabel())
		case format2.RestStep:
			c.match.Idle(present())
		}
	}
	c.match.KeepFormat2(old)
	return c.Flush()
}
