// Package monitor holds what a running job knows of itself: its counters, its
// health and a history of bounded size.
package monitor

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/predict/live"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

// Sample is the job's state at one moment. Totals are the whole job's. They
// survive restarts, and can step back a little when a worker redoes rows.
type Sample struct {
	Rows                          int64
	Learned                       int64            // is set to Rows, and may step back
	RejectedRows                  map[string]int64 // by reason
	RejectedMessages, LostOffsets int64
	Skipped                       int64              // changes that held no row
	Filtered                      int64              // rows that data.where has not passed
	Columns                       map[string]string  // that have come, gone or changed their type
	Missing                       map[string]float64 // the share of recent rows that lack each column
	Troubles                      []schemas.Trouble  // those that the job's stages know of
	Drifts, Bases                 int
	Lag                           map[int]int64 // messages, for this worker's partitions
	Read                          int64         // rises by the messages that are read of those
	Uncommitted                   int64         // the part of Lag that open transactions keep from being read
	LabelLag                      int64         // the same for the whole label topic
	Join                          *schemas.Join // nil unless this worker leads a job whose events have a time
	// Fetched is when the broker last answered for the most neglected of those
	// partitions. It is zero if there are none, or if one has had no answer yet.
	Fetched   time.Time
	Held      string // "", "gate", "rollback" or "retrain"
	GateHolds int64
	History   []report.Version
	Past      []report.Event // the drifts that are stored
	// Under a hold, the recent metrics of the live model and of the learner. Either may be empty.
	Live, Learner schemas.Metrics
	Scoring       bool  // it is the score command
	Spare         bool  // it has no work
	Shares        bool  // it has some of the waiting events, and other workers the rest
	Waiting       int64 // the events that this worker holds
}

// Status is a copy of what a Monitor knows now. Its maps and slices are shared
// and must not be changed.
type Status struct {
	Name string
	// Sample's totals are the highest seen, so that they never step back.
	Sample
	JoinTotals       JoinTotals
	Started          time.Time
	Observed         time.Time // zero until the job's loop runs
	Warnings, Errors int64     // records logged
	// Troubles is all that is wrong, and hides the sample's.
	Troubles []schemas.Trouble
	// Problem is the text of the first that is grave. It is empty if the job is healthy.
	Problem string
	// Stuck says why a restart would help, if it would.
	Stuck   string
	Verdict Verdict
}

// Monitor is safe for concurrent use.
type Monitor struct {
	// Live holds the model whose changes go into the history.
	Live *live.Holder

	warnings, errors atomic.Int64

	mu       sync.Mutex
	status   Status
	answered time.Time // the last time that no fetch was known to be overdue
	history  History
	away     func() kafka.Fault
	warning  string // the last one of the start
	recent   recent
	stopped  *schemas.Trouble
}

// New returns the monitor of a job that is starting.
func New(name string) *Monitor {
	now := time.Now()
	m := &Monitor{status: Status{Name: name, Started: now}, answered: now}
	m.Live = &live.Holder{OnChange: func(p *predict.Predictor) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.history.addModel(time.Now(), p.Update)
	}}
	return m
}

// WatchBroker tells the monitor how to ask what is being waited out.
func (m *Monitor) WatchBroker(away func() kafka.Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.away = away
}

// Observe records the job's state, and that its loop is alive. The loop calls it
// a few times a second, also when idle. It keeps no reference to s's maps and slices.
func (m *Monitor) Observe(s Sample) {
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	old, first := m.status.Sample, m.status.Observed.IsZero()
	s = s.after(old)
	switch {
	case !s.Fetched.IsZero():
		m.answered = s.Fetched
	case first || len(s.Lag) == 0:
		m.answered = now
	}
	if first {
		m.history.Events = slices.Clone(s.Past)
	} else {
		m.history.addEvents(now, old, s)
	}
	m.recent.add(now, &s)
	m.history.addProgress(now, s)
	m.status.Sample, m.status.Observed = s, now
	m.status.JoinTotals = m.status.JoinTotals.raisedTo(s.Join)
}

// after returns a copy of s in which no total is below old's. Prometheus would
// take a step back for a restart from zero, and count the whole total again.
func (s Sample) after(old Sample) Sample {
	rejected := map[string]int64{}
	maps.Copy(rejected, old.RejectedRows)
	for reason, n := range s.RejectedRows {
		rejected[reason] = max(rejected[reason], n)
	}
	s.RejectedRows = rejected
	s.Lag, s.History = maps.Clone(s.Lag), slices.Clone(s.History)
	s.Learned = s.Rows
	s.Rows = max(s.Rows, old.Rows)
	s.RejectedMessages = max(s.RejectedMessages, old.RejectedMessages)
	s.LostOffsets = max(s.LostOffsets, old.LostOffsets)
	s.Skipped = max(s.Skipped, old.Skipped)
	s.Filtered = max(s.Filtered, old.Filtered)
	s.Drifts = max(s.Drifts, old.Drifts)
	s.Bases = max(s.Bases, old.Bases)
	s.GateHolds = max(s.GateHolds, old.GateHolds)
	return s
}

// Status returns the job's state and health.
func (m *Monitor) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.status
	s.Warnings, s.Errors = m.warnings.Load(), m.errors.Load()
	s.Troubles = m.troubles()
	if len(s.Troubles) > 0 && s.Troubles[0].Grave {
		s.Problem = s.Troubles[0].Text
	}
	s.Stuck = m.stuck()
	s.Verdict = verdictOf(&s)
	return s
}

// Stop records that the job has ended, and the error if it has failed.
func (m *Monitor) Stop(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped = &schemas.Trouble{Kind: schemas.Stopped, Text: "the job has stopped"}
	if cause != nil {
		m.stopped.Grave, m.stopped.Text = true, "the job has failed: "+cause.Error()
	}
}

// History returns a copy of what has happened since the process started.
func (m *Monitor) History() History {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.history
	return History{slices.Clone(h.Progress), slices.Clone(h.Models), slices.Clone(h.Events)}
}
