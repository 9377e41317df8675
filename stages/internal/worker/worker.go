// Package worker gives one process its role in a job. The worker that is assigned
// partition 0 leads: it holds the learner, writes the checkpoints and publishes.
// The others help. Where events have a time they run some of the chain's stages, and
// otherwise they train on their own partitions in rounds.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/source"
	"github.com/etastream/etastream/stages/internal/store"
)

// Parts is what a worker reads from and writes to.
type Parts struct {
	Input     *source.Input
	Rejects   *feed.Rejects
	Session   *store.Session
	Publisher *publish.Publisher
	Monitor   *monitor.Monitor
}

// worker is what outlasts a change of roles.
type worker struct {
	Parts
	cfg *config.Config
	log *slog.Logger

	group      *kafka.Group
	assignment kafka.Assignment
	offsets    *committer
	stopping   context.Context // ends when the worker is asked to stop
	observed   time.Time
	held       learn.Watch
	diskFaults int

	staff    *flow.Staff  // runs its part of a shared chain
	member   *crew.Member // nil unless it helps with one
	setbacks setbacks
	// mustMend says that it may have sent out labels from after a rollback. It does not stop before it has taken those back.
	mustMend bool

	// relieved, if set, reports whether a leader that has come so far is to stop.
	relieved func(store.Progress) bool
	// successor, if set, watches the learner that the live model is to be compared with.
	successor *monitor.Monitor
}

// tick is the longest that a worker goes without looking up from its rows.
const tick = 50 * time.Millisecond

// drainTime is how long a stopping worker has to save. Kubernetes waits 30 s.
var drainTime = 25 * time.Second

// errDone ends a role together with the worker. A role that returns nil is over
// too, but the worker takes up another.
var errDone = errors.New("done")

// Run works as a member of the group, until ctx ends or the input does. It saves
// before it returns.
func Run(ctx context.Context, cfg *config.Config, parts Parts, group *kafka.Group, log *slog.Logger) error {
	offsets := &committer{group: group, log: log, oneTopic: cfg.OneTopic()}
	w := &worker{cfg: cfg, log: log, Parts: parts, group: group, offsets: offsets, stopping: ctx}
	w.staff = w.newStaff()
	w.assignment.Total = parts.Input.Partitions
	if w.assignment.Total == 1 {
		// After a crash the group waits out the dead member's session. With one
		// partition the worker need not: two leaders would learn the same, and the
		// state topic lets only one of them count.
		w.assignment.Partitions = []int{0}
	}
	defer w.offsets.wait()
	defer group.Close()
	return w.serve(ctx)
}

// serve takes up one role after another.
func (w *worker) serve(ctx context.Context) (err error) {
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer w.staff.Drop()
	defer w.resign()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, abort) })()
	for err == nil {
		err = w.takeRole(work)
		// A leader that is overtaken time and again must still hear of these.
		if err == nil && ctx.Err() != nil && !w.mustMend {
			err = errDone
		} else if err == nil {
			_, err = w.reassigned()
		}
	}
	if work.Err() != nil && errors.Is(err, context.Canceled) {
		return w.cutShort(err)
	}
	if !errors.Is(err, errDone) {
		return err
	}
	if held := w.Session.State.Head.Publishing.Hold(); held != "" {
		w.log.Warn("saved, but newer models are held back; 'pipeline resume' publishes them", "by", held)
	}
	return nil
}

func (w *worker) takeRole(ctx context.Context) error {
	if !slices.Contains(w.assignment.Partitions, 0) {
		return w.help(ctx)
	}
	w.resign()
	if err := w.Session.State.Sync(ctx, 0); err != nil {
		return err
	}
	if w.Session.State.Head.Awaits(w.cfg) {
		return w.retrain(ctx)
	}
	return w.lead(ctx)
}

// reassigned takes up a new assignment, if one has come.
func (w *worker) reassigned() (bool, error) {
	if w.group == nil {
		return false, nil
	}
	select {
	case a := <-w.group.Assignments():
		if a.Err != nil || a.Total == w.assignment.Total && slices.Equal(a.Partitions, w.assignment.Partitions) {
			return false, a.Err
		}
		w.assignment = a
		w.log.Info("partitions assigned", "partitions", a.Partitions, "of", a.Total)
		return true, nil
	default:
		return false, nil
	}
}
