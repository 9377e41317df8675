package worker

import (
	"cmp"
	"time"

	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/source"
	"github.com/etastream/etastream/stages/internal/store"
)

// view is what a role knows of the job.
type view struct {
	learner  *learn.Learner
	status   flow.Status
	progress store.Progress
	head     *store.Manifest
	source   *source.Source // nil while it reads no partition
	spare    bool
}

// observing reports whether it is time to tell the monitor how things stand.
func (w *worker) observing() bool { return time.Since(w.observed) >= 4*tick }

// status is the chain's, with the trouble of labels that never reach it.
func (l *leader) status() flow.Status {
	status := l.chain.Status()
	if trouble, ok := l.w.Rejects.LabelTrouble(); ok && status.Join != nil {
		join := *status.Join
		// It goes first, since labels that cannot be read are the cause of the others.
		join.Troubles = append([]schemas.Trouble{trouble}, join.Troubles...)
		status.Join = &join
	}
	return status
}

func (l *leader) observe(s *source.Source) {
	if l.w.observing() {
		l.w.observe(view{learner: l.chain.Learner(), status: l.status(), progress: l.progress, head: l.head, source: s})
	}
}

func (h *helper) observe() {
	if h.w.observing() {
		h.w.observe(view{learner: h.learner, progress: h.base.Progress, head: h.base, source: h.own.source, spare: h.own.source == nil})
	}
}

func (w *worker) observe(v view) {
	w.observed = time.Now()
	counts := v.learner.Counts()
	sample := monitor.Sample{
		Rows: counts.Rows, Drifts: counts.Drifts, Bases: counts.Bases, Columns: counts.Columns,
		RejectedMessages: v.progress.RejectedMessages, LostOffsets: v.progress.LostOffsets, Skipped: v.progress.Skipped,
		Filtered: v.progress.Filtered,
		Held:     v.head.Publishing.Hold(), GateHolds: v.head.GateHolds, History: v.head.Job().History, Past: v.head.Drifts,
		Relearning:   v.head.Relearn != nil,
		Join:         v.status.Join,
		Trouble:      cmp.Or(w.Input.Trouble(), counts.Idle),
		Doubt:        counts.TaskWarning,
		Spare:        v.spare && !w.staff.Working(),
		Shares:       w.staff.Working(),
		Waiting:      w.staff.Waiting(),
		Fetched:      w.observed,
		RejectedRows: map[string]int64{},
		Lag:          map[int]int64{},
	}
	if sample.Join != nil && !sample.Shares {
		sample.Waiting = sample.Join.Waiting
	}
	for _, column := range w.Input.Unknown() {
		sample.Columns[column] = monitor.Unknown
	}
	for reason, count := range counts.Rejected {
		sample.RejectedRows[string(reason)] += count
	}
	for reason, count := range v.status.Rejected {
		sample.RejectedRows[string(reason)] += count
	}
	if sample.Held != "" {
		sample.Live, sample.Learner = w.held.Look(v.learner, w.Monitor.Live.Get())
	}
	if w.successor != nil {
		sample.Learner = w.successor.Status().Learner
	}
	if v.source != nil {
		lags, fetched := v.source.Lag()
		sample.Fetched = fetched
		sample.Uncommitted = v.source.Uncommitted()
		for partition, lag := range lags {
			if partition.Labels {
				sample.LabelLag += lag
			} else {
				sample.Lag[partition.Number] = lag
			}
		}
	}
	w.Monitor.Observe(sample)
}
