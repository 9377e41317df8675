package worker

import (
	"maps"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/report"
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
	if trouble, ok := l.w.Rejects.LabelTrouble(); ok {
		status.Troubles = schemas.Troubles(append(status.Troubles, trouble)...)
	}
	return status
}

func (l *leader) observe(s *source.Source) {
	l.source = s
	if l.w.observing() {
		l.w.observe(view{learner: l.chain.Learner(), status: l.status(), progress: l.progress, head: l.head, source: s})
	}
}

// troubles returns the job's, as of the last look.
func (l *leader) troubles() []schemas.Trouble {
	return slices.DeleteFunc(l.w.Monitor.Status().Troubles, schemas.Trouble.OfProcess)
}

// observe adds the troubles that the leader has stored to those of its own rows.
func (h *helper) observe() {
	if !h.w.observing() {
		return
	}
	var status flow.Status
	if !h.w.cfg.Timed() {
		_, status.Columns = learn.Troubles(h.learner)
	}
	status.Troubles = append(report.Columns(status.Columns.Changes), h.base.Troubles...)
	h.w.observe(view{learner: h.learner, status: status, progress: h.base.Progress, head: h.base, source: h.own.source, spare: h.own.source == nil})
}

func (w *worker) observe(v view) {
	w.observed = time.Now()
	counts := v.learner.Counts()
	sample := monitor.Sample{
		Rows: counts.Rows, Drifts: counts.Drifts, Bases: counts.Bases,
		RejectedMessages: v.progress.RejectedMessages, LostOffsets: v.progress.LostOffsets, Skipped: v.progress.Skipped,
		Filtered: v.progress.Filtered,
		Held:     v.head.Publishing.Hold(), GateHolds: v.head.GateHolds, History: v.head.Job().History, Past: v.head.Drifts,
		Join:         v.status.Join,
		Columns:      map[string]string{},
		Missing:      v.status.Columns.Missing,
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
	maps.Copy(sample.Columns, v.status.Columns.Changes)
	for _, column := range w.Input.Unknown() {
		sample.Columns[column] = report.Unknown
	}
	sample.Troubles = slices.Concat(w.Input.Troubles(), v.status.Troubles, report.Columns(sample.Columns))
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
		sample.Uncommitted, sample.Read = v.source.Uncommitted(), v.source.Read()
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
