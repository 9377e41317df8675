// Package flow chains the stages, for a job, a backfill and a fit alike:
//
//	shape → order → match → history → forecast, inline → hold → learn
//
// What the chain does depends only on the sequence of its rows: not on how they were batched,
// on when it is flushed, on the cores that it runs on, or on restarts. That is unless its middle
// is shared among workers, whose forecasts are some parcels behind the learner.
// Rows without a time go straight to the learner.
package flow

import (
	"cmp"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/hold"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/shape"
)

// Chain is not safe for concurrent use.
type Chain struct {
	config Config

	*front
	middle  middle
	learner *learn.Learner

	local  *local  // the middle, if it is on this worker
	shared *shared // or else

	faults   *encode.FaultLog
	failure  failure
	reporter reporter
}

// middle is the stages from history to hold, which pass the rows that are due to the chain's learner.
// Their errors are the chain's failure.
type middle interface {
	// start is called before a row is added.
	start()
	// layout returns that by which arriving events are checked, or nil.
	layout() *encode.Layout
	// check refuses a table that lacks a column.
	check(rows *table.Batch) error
	take(f *event.Fact)
	// push has the facts so far pass to the end, and returns a channel that is closed when they have.
	push() <-chan struct{}
	outrun() bool

	// halt returns once no fact is under way. The rest may be called only then.
	halt()
	follow() // a new learner
	plan() *schemas.History
	standing() history.Standing
	serve(p *predict.Predictor)
	freeze(frozen bool) (changed bool, err error)
	save() func(*checkpoint.Writer) (history.Stored, hold.Stored)
}

// New returns a chain that has seen nothing.
func New(config Config) *Chain {
	c := &Chain{config: config, faults: encode.NewFaultLog(config.Log, "row rejected"), reporter: reporter{log: config.Log}}
	c.front = newFront(config, func(f *event.Fact) { c.middle.take(f) })
	c.local = newLocal(c)
	c.middle = c.local
	c.local.startLearning()
	return c
}

// Add takes the row that order gives next. An error means that the job cannot go on.
func (c *Chain) Add(b *shape.Batch, row int, at event.Place) error {
	c.middle.start()
	add := c.addEvent
	if b.Source.Labels {
		add = c.addLabel
	}
	fault := c.checkTime(b, row)
	if fault == nil {
		fault = add(b, row, at)
	}
	if fault != nil {
		c.shape.Reject(b, row, fault)
	}
	if row == b.Rows-1 && !b.Source.Labels {
		c.shape.Observe(b, false)
	}
	full := c.match.MakeRoom()
	return cmp.Or(c.failure.get(), full)
}

func (c *Chain) addEvent(b *shape.Batch, row int, at event.Place) *encode.Fault {
	e, fault := c.shape.Event(b, row, at)
	if fault != nil {
		return fault
	}
	if layout := c.middle.layout(); layout != nil {
		if _, unfit := b.Encode(layout); unfit[row] != nil {
			return unfit[row]
		}
	}
	c.match.AddEvent(e)
	return nil
}

// learn gives the learner the rows that are due, if any are.
func (c *Chain) learn(due *hold.Due, err error) error {
	if due == nil || err != nil {
		return err
	}
	defer due.Release()
	source := cmp.Or(c.config.Job.Kafka.Input, "the input")
	outcome, err := c.learner.AddForecast(due.Batch, source, due.Forecast)
	c.faults.Batch(source, due.Batch, outcome.Faults)
	return err
}

func (c *Chain) teach(learner *learn.Learner) {
	learner.Hooks = c.config.Hooks
	c.learner = learner
	c.middle.follow()
}
