package flow

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/event"
)

// Once there is a model, the chain runs in three parts side by side:
//
//	shape, order, match   |   history, inline's reading   |   forecast, inline's scores, hold, learn
//
// The results are those of taking one fact at a time. The first part needs only the model's
// columns, which by then are fixed. The second waits for the third wherever a plan changes.

// abreast is the state of that.
type abreast struct {
	local    *local
	belt     *belt
	possible bool
	running  bool // so that only the first part may be touched
	glimpse  atomic.Pointer[glimpse]
	checked  []string // the columns of the last table that the learner has accepted
}

// glimpse is what the first part knows of the third.
type glimpse struct {
	layout *encode.Layout
	rows   int64
	outrun bool
}

func newAbreast(l *local) *abreast {
	c, a := l.chain, &abreast{local: l}
	a.possible = runtime.GOMAXPROCS(0) > 1 && !c.config.Job.Data.Adopt // which changes the columns at any row
	a.belt = newBelt(stations{
		first: func(f *event.Fact) bool {
			defer c.failure.catch()
			l.remember(f)
			return steers(l, f)
		},
		second: func(facts []event.Fact) {
			defer c.failure.catch()
			for i := range facts {
				l.foresee(&facts[i])
			}
			a.look()
		},
		flush: l.flushForecasts,
		together: func(f *event.Fact) {
			defer c.failure.catch()
			steer(l, f, l.foresee(f))
		},
	})
	return a
}

func (a *abreast) look() {
	learner := a.local.chain.learner
	rows := learner.Rows()
	a.glimpse.Store(&glimpse{layout: learner.Forecaster().Layout(), rows: rows, outrun: a.local.inline.Outrun(rows)})
}

// settled reports whether a chain that is not running has its final columns.
func (a *abreast) settled() bool {
	return a.possible && a.local.chain.learner.Started() && !a.local.history.Surveying()
}

// start lets the parts run side by side, if they can.
func (a *abreast) start() {
	if !a.running && a.settled() {
		a.look()
		a.running = true
	}
}

func (a *abreast) halt() {
	if a.running {
		<-a.belt.send()
		a.running = false
	}
}

func (a *abreast) layout() *encode.Layout {
	if a.running {
		return a.glimpse.Load().layout
	}
	return a.local.chain.learner.Forecaster().Layout()
}

// check halts to ask the learner only about other columns than the last.
func (a *abreast) check(rows *table.Batch) error {
	named := func(name string, column table.Column) bool { return name == column.Name }
	if a.running && (rows.Sparse || slices.EqualFunc(a.checked, rows.Columns, named)) {
		return nil
	}
	a.halt()
	if err := a.local.chain.learner.Check(rows); err != nil || rows.Sparse || !a.settled() {
		return err
	}
	a.checked = a.checked[:0]
	for i := range rows.Columns {
		a.checked = append(a.checked, rows.Columns[i].Name)
	}
	return nil
}
