package worker

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/store"
)

// While a job retrains, its leader runs two trainings side by side. The incumbent goes on under
// the config that it has stored: it scores the events and keeps its history current, but publishes
// no model. The successor only learns, until it is ready to take over.

// retrain is the role of a leader whose config is not that of the training which is served.
func (w *worker) retrain(ctx context.Context) error {
	stopping, stop := context.WithCancel(w.stopping)
	defer stop()
	successor, err := w.newSuccessor(ctx, stopping)
	if err != nil {
		return err
	}
	// The incumbent stops where it has scored all that the successor has read, so that no event falls between them.
	var handover atomic.Pointer[store.Positions]
	result := make(chan error, 1)
	go func() {
		err := successor.catchUp(ctx)
		switch head := successor.Session.State.Head; {
		case head.Ready:
			handover.Store(new(head.Shared(head.Other)))
		case !errors.Is(err, errDone):
			handover.Store(new(store.Positions))
		}
		result <- err
	}()
	relieved := func(p store.Progress) bool {
		reached := handover.Load()
		return reached != nil && p.Covers(*reached)
	}
	own := w.serveMeanwhile(ctx, successor.Monitor, relieved)
	if own != nil && !errors.Is(own, errDone) && ctx.Err() == nil {
		w.log.Error("the old model's job cannot go on, so until it is replaced its history stands still and it gives no inline scores", "cause", own)
		own = w.standIdle(func() bool { return len(result) > 0 })
	}
	if !errors.Is(own, errDone) {
		stop()
	}
	other := <-result
	for _, err := range []error{other, own} {
		if err != nil && !errors.Is(err, errDone) {
			return err
		}
	}
	if own == nil || w.stopping.Err() != nil {
		return own
	}
	return cmp.Or(w.takeOver(ctx), other)
}

// newSuccessor returns a worker that leads the other training, on every partition and outside the group.
func (w *worker) newSuccessor(ctx, stopping context.Context) (*worker, error) {
	session, err := w.Session.StandBy(ctx)
	if err != nil {
		return nil, err
	}
	log := w.log.With("model", "new")
	parts := Parts{
		Input: w.Input.Lenient(), Rejects: feed.NoRejects(), Session: session,
		Publisher: w.Publisher.Beside(w.cfg, session, log), Monitor: monitor.New(w.cfg.Name),
	}
	all := kafka.Assignment{Total: w.assignment.Total}
	return &worker{Parts: parts, cfg: w.cfg, log: log, assignment: all, offsets: &committer{}, stopping: stopping, staff: &flow.Staff{}}, nil
}

// catchUp leads until the training is ready or is no longer the other one, and then returns nil.
func (w *worker) catchUp(ctx context.Context) error {
	state := w.Session.State
	for state.Head.Standby && state.Head.Fits(w.cfg) && w.stopping.Err() == nil {
		err := w.lead(ctx)
		if state.Head.Ready && (err == nil || errors.Is(err, errDone)) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// serveMeanwhile leads the incumbent.
func (w *worker) serveMeanwhile(ctx context.Context, successor *monitor.Monitor, relieved func(store.Progress) bool) error {
	cfg, err := w.Session.State.Head.Config(w.cfg)
	if err != nil {
		return err
	}
	incumbent := *w
	incumbent.cfg, incumbent.successor, incumbent.relieved = cfg, successor, relieved
	incumbent.Rejects = feed.NewRejects(cfg, w.Session.Client, w.log)
	incumbent.Publisher = w.Publisher.Beside(cfg, w.Session, w.log)
	incumbent.Input, err = w.Input.Under(ctx, cfg)
	if err != nil {
		return err
	}
	otherTopic := cfg.Kafka.Input != w.cfg.Kafka.Input
	if otherTopic { // which the group knows nothing of
		incumbent.group, incumbent.offsets = nil, &committer{}
		incumbent.assignment = kafka.Assignment{Total: incumbent.Input.Partitions}
	}
	err = incumbent.lead(ctx)
	if !otherTopic {
		w.assignment = incumbent.assignment
	}
	return err
}

// standIdle waits for something, and then returns errDone. It returns nil if the role is over first.
func (w *worker) standIdle(until func() bool) error {
	for !until() {
		if over, err := w.reassigned(); over || err != nil {
			return err
		}
		time.Sleep(tick)
	}
	return errDone
}

// takeOver puts the successor in the incumbent's place, if it is ready.
func (w *worker) takeOver(ctx context.Context) error {
	state := w.Session.State
	for {
		if err := state.Sync(ctx, 0); err != nil {
			return err
		}
		next := state.Head.Next()
		if !next.Awaits(w.cfg) || !next.Other.Ready || next.Publishing == store.HeldByRollback {
			return nil
		}
		next.TakeOver()
		next.Publishing = store.Resumed
		won, err := state.Commit(ctx, next, nil)
		if won {
			w.log.Info("the new model takes over")
		}
		if won || err != nil {
			return err
		}
	}
}
