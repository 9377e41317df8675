package flow

import (
	sums "github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/event"
)

// Served returns the history that consumers are to have, or nil while this worker has none.
func (c *Chain) Served() *sums.Store {
	if c.local == nil {
		return nil
	}
	c.local.halt()
	return c.local.history.Served()
}

// Serve sets the model that gives the inline scores of a chain that has been flushed. It is nil,
// or reads no history, or this chain's.
func (c *Chain) Serve(p *predict.Predictor) {
	c.middle.halt()
	c.middle.serve(p)
}

// Outrun reports whether inline scores have lost enough, since the last Serve, to call for a newer model.
func (c *Chain) Outrun() bool { return c.middle.outrun() }

// Answer scores rows that have no time, before they are learned.
func (c *Chain) Answer(b *table.Batch) ([]event.Answer, error) {
	const compared = 64 // are enough to tell how far the learner is ahead
	return c.local.inline.Table(b, c.local.forecast.Table(b.Slice(0, min(b.Rows, compared))))
}

// Freeze makes the history that is served take no more labels, or be the learner's again.
func (c *Chain) Freeze(frozen bool) (changed bool, err error) {
	c.middle.halt()
	return c.middle.freeze(frozen)
}
