package flow

import (
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/order"
	"github.com/etastream/etastream/stages/internal/shape"
)

// Open readies a batch to be merged and added, or refuses it whole.
func (c *Chain) Open(rows *table.Batch, from shape.Source) (*shape.Batch, error) {
	b, err := c.shape.Open(rows, from)
	if err != nil || from.Labels {
		return b, err
	}
	err = c.middle.check(rows)
	if err != nil {
		c.shape.Observe(b, true)
	}
	return b, err
}

// Merge starts to put some lanes in order. Their runs give their rows to Add.
// Only live lanes are ever idle, since a replay could not tell when they were.
func (c *Chain) Merge(lanes []order.Lane, live bool) *order.Merger {
	merge := order.Merge{Lanes: lanes, WantsLabel: c.match.WantsLabel, AwaitsLabel: c.match.AwaitsLabel}
	if live {
		merge.Idle = func(present float64) (bool, error) {
			moved := c.moves(func() { c.match.Idle(present) })
			c.middle.halt()
			return moved || c.middle.standing().Unsaved, c.failure.get()
		}
		merge.Lull = func() (bool, error) {
			moved := c.moves(c.match.Lull)
			return moved, c.failure.get()
		}
	}
	return c.order.Open(merge)
}

// Flush makes the forecasts that are owed, and gives the learner the rows that are due.
func (c *Chain) Flush() error {
	c.middle.halt()
	_, err := c.Push()
	return err
}

// Push is a Flush that does not wait. The channel is closed when that is done.
func (c *Chain) Push() (flushed <-chan struct{}, err error) {
	c.reporter.report(c.match.Counts())
	flushed = c.middle.push()
	return flushed, c.failure.get()
}

// Finish ends a file: every label is learned and every wait runs out.
func (c *Chain) Finish() error {
	if !c.Timed() {
		return nil
	}
	c.match.Finish()
	return c.Flush()
}

// Accept takes the labels' present rate for the right one, if an operator has said so once more.
func (c *Chain) Accept(times int64) (changed bool, err error) {
	if !c.match.Accept(times) {
		return false, nil
	}
	return true, c.Flush()
}

// Forget runs a function that adds rows which are never to be learned, and whose labels count for nothing.
func (c *Chain) Forget(add func() error) error {
	return c.Again(true, func() error { return c.match.Forget(add) })
}

// Pause does what a live job does when no event comes, which a replay does not show, as far
// as the learner needs that to have so many rows.
func (c *Chain) Pause(rows int64) error {
	for _, step := range []func(){c.match.Lull, func() { c.match.Idle(present()) }} {
		if c.Learner().Rows() < rows {
			step()
		}
		if err := c.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// Again runs a function that adds rows which were added before, so that no label is refused twice.
// Unless they are to be learned, they go to a copy of the learner, which is then dropped.
func (c *Chain) Again(learned bool, add func() error) error {
	onUnmatched, learner := c.onUnmatched, c.Learner()
	c.onUnmatched = nil
	if !learned {
		c.teach(learner.Clone())
	}
	taught := c.learner
	err := add()
	c.middle.halt()
	c.onUnmatched = onUnmatched
	if !learned && c.learner == taught { // or else the history has begun, and the old learner cannot read it
		c.teach(learner)
	}
	return err
}
