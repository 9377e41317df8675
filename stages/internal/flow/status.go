package flow

import (
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/columns"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/learn"
)

// Timed reports whether rows have a time, and pass all the stages.
func (c *Chain) Timed() bool { return c.config.Job.Timed() }

// Learner returns the current one, which may be used until the next row is added. It is replaced once, when the history begins.
func (c *Chain) Learner() *learn.Learner {
	c.middle.halt()
	return c.learner
}

// Status is where the events and labels stand.
type Status struct {
	Join     *schemas.Join           // nil if rows have no time
	Rejected map[encode.Reason]int64 // rows that never came to wait
	Editions history.Editions        // of the history's plan
	Columns  columns.State
	Troubles []schemas.Trouble
	// Doubts says that events are kept waiting for labels that an operator may know will not come.
	Doubts bool
}

// Status returns the totals so far.
func (c *Chain) Status() (s Status) {
	s.Troubles, s.Columns = learn.Troubles(c.Learner())
	if c.Timed() {
		counts, past, troubles := c.match.Counts(), c.middle.standing(), c.match.Troubles()
		counts.Keys, counts.Evicted, counts.Revisions = past.Keys, past.Evicted, past.Revisions
		s.Join, s.Rejected, s.Editions = &counts, c.shape.Rejected(), past.Editions
		s.Columns = c.shape.Watch.State(c.middle.layout())
		s.Doubts = len(troubles) > 0 && troubles[0].Grave
		s.Troubles = append(s.Troubles, troubles...)
	}
	s.Troubles = schemas.Troubles(append(s.Troubles, report.Columns(s.Columns.Changes)...)...)
	return s
}

// InputTroubles returns those of the status that show as rows come. It does not wait for the rows that are under way.
func (c *Chain) InputTroubles() []schemas.Trouble {
	if !c.Timed() {
		_, state := learn.Troubles(c.learner)
		return report.Columns(state.Changes)
	}
	return schemas.Troubles(append(c.match.Troubles(), report.Columns(c.shape.Watch.State(c.middle.layout()).Changes)...)...)
}

// Editions is that of the status, and costs nothing.
func (c *Chain) Editions() history.Editions {
	c.middle.halt()
	return c.middle.standing().Editions
}

// Waiting reports whether any event waits for its label.
func (s Status) Waiting() bool { return s.Join != nil && s.Join.Waiting > 0 }

// Cause returns the gravest trouble after a colon, or "", to explain why nothing was learned.
func (s Status) Cause() string {
	if s.Join == nil || len(s.Troubles) == 0 {
		return ""
	}
	return ": " + s.Troubles[0].Text
}

// Describe adds it to a model.
func (s Status) Describe(u *schemas.Update) {
	u.Join = s.Join
	others := slices.DeleteFunc(slices.Clone(s.Troubles), func(t schemas.Trouble) bool { return t.Kind == schemas.Useless })
	u.Troubles = schemas.Troubles(append(others, report.Useless(u.NoBetterThanConstant))...)
	for _, n := range s.Rejected {
		u.RejectedRows += n
	}
	for name, c := range u.Columns { // whose rows are as old as the wait
		if missing, watched := s.Columns.Missing[name]; watched && s.Join != nil {
			c.Missing = missing
			u.Columns[name] = c
		}
	}
}

// History returns the whole of it as one page, or nil if there is none. The chain must not be shared.
func (c *Chain) History() []byte {
	c.middle.halt()
	return c.local.history.Bytes()
}
