package flow

import (
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/schemas"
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
}

// Status returns the totals so far.
func (c *Chain) Status() Status {
	if !c.Timed() {
		return Status{}
	}
	c.middle.halt()
	counts, past := c.match.Counts(), c.middle.standing()
	counts.Keys, counts.Evicted, counts.Revisions = past.Keys, past.Evicted, past.Revisions
	return Status{Join: &counts, Rejected: c.shape.Rejected(), Editions: past.Editions}
}

// Editions is that of the status, and costs nothing.
func (c *Chain) Editions() history.Editions {
	c.middle.halt()
	return c.middle.standing().Editions
}

// Waiting reports whether any event waits for its label.
func (s Status) Waiting() bool { return s.Join != nil && s.Join.Waiting > 0 }

// Doubts reports whether events are kept waiting for labels that an operator may know will not come.
func (s Status) Doubts() bool {
	doubts := func(t schemas.Trouble) bool { return t.Grave && t.Kind != schemas.LabelsRejected }
	return s.Join != nil && slices.ContainsFunc(s.Join.Troubles, doubts)
}

// Cause returns the gravest trouble after a colon, or "", to explain why nothing was learned.
func (s Status) Cause() string {
	if s.Join == nil || len(s.Join.Troubles) == 0 {
		return ""
	}
	return ": " + s.Join.Troubles[0].Text
}

// Describe adds it to a model.
func (s Status) Describe(u *schemas.Update) {
	u.Join = s.Join
	for _, n := range s.Rejected {
		u.RejectedRows += n
	}
}

// History returns the whole of it as one page, or nil if there is none. The chain must not be shared.
func (c *Chain) History() []byte {
	c.middle.halt()
	return c.local.history.Bytes()
}
