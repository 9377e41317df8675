// Package monitor holds what a running job knows of itself: its counters, its
// health and a history of bounded size.
package monitor

import (
	"fmt"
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

// StallTimeout is how long the job's loop or the broker may be silent before the job
// is unhealthy. It outlasts a rebalance, and the building of a basis on a slow CPU.
const StallTimeout = 2 * time.Minute

// outageTimeout is how long calls to Kafka may fail before the job is unhealthy.
const outageTimeout = 5 * time.Second

// Sample is the job's state at one moment. Totals are the whole job's. They
// survive restarts, and can step back a little when a worker redoes rows.
type Sample struct {
	Rows                          int64
	Learned                       int64            // is set to Rows, and may step back
	RejectedRows                  map[string]int64 // by reason
	RejectedMessages, LostOffsets int64
	Skipped                       int64             // changes that held no row
	Filtered                      int64             // rows that data.where has not passed
	Columns                       map[string]string // that have come, gone or changed their type
	Trouble                       string            // what keeps the job from its work, though it runs
	Doubt                         string            // why the task may be the wrong one, if so
	Drifts, Bases                 int
	Lag                           map[int]int64 // messages, for this worker's partitions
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
	Relearning    bool  // it reads again what the live model was trained on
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
	// Problem says why the job is unhealthy, and is empty if it is healthy.
	Problem string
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
	warning  string    // the last one of the start
	lastRows time.Time // when rows last came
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
	if first || s.taken() != old.taken() {
		m.lastRows = now
	}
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
	since := func(t time.Time) time.Duration { return time.Since(t).Truncate(time.Second) }
	var away kafka.Fault
	if m.away != nil {
		away = m.away()
	}
	switch {
	case away.Cause != nil && since(away.Since) >= outageTimeout:
		s.Problem = fmt.Sprintf("Kafka has been away since %s (%v): check the brokers and the network; "+
			"the job loses nothing, and goes on when they are back", clock(away.Since), away.Cause)
	case s.Observed.IsZero():
		if since(s.Started) > StallTimeout {
			s.Problem = fmt.Sprintf("the job has not finished starting after %v", since(s.Started))
		}
	case since(s.Observed) > StallTimeout:
		s.Problem = fmt.Sprintf("the job's loop has been stalled for %v", since(s.Observed))
	case s.Trouble != "":
		s.Problem = s.Trouble
	case s.graveTrouble() != "":
		s.Problem = s.graveTrouble()
	case since(m.answered) > StallTimeout:
		s.Problem = fmt.Sprintf("the broker has not answered a fetch for %v", since(m.answered))
	}
	s.Verdict = m.verdict(&s, away.Cause != nil && s.Problem != "")
	return s
}

// History returns a copy of what has happened since the process started.
func (m *Monitor) History() History {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.history
	return History{slices.Clone(h.Progress), slices.Clone(h.Models), slices.Clone(h.Events)}
}
