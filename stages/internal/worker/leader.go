package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event/spill"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/source"
	"github.com/etastream/etastream/stages/internal/store"
)

// leader is the worker that holds the chain.
type leader struct {
	w         *worker
	publisher *publish.Publisher
	chain     *flow.Chain
	progress  store.Progress // what the chain has counted
	sharing   bool           // it leads rounds, and does not read every partition
	pace      pace
	polled    time.Time
	source    *source.Source     // that was last observed; may be nil
	head      *store.Manifest    // as of the last look
	scoring   *predict.Predictor // the live model, as the chain was last given it

	chief   *crew.Chief // nil unless other workers could share the chain
	history *historian
}

func (w *worker) lead(ctx context.Context) error {
	err := w.withLeader(ctx, (*leader).run)
	if errors.Is(err, publish.ErrOvertaken) {
		w.log.Warn("another writer has changed the state; going on from theirs")
		w.mustMend = w.cfg.Remembers() && w.Session.State.Head.Frozen()
		return nil
	}
	if ended, ok := errors.AsType[*crew.Ended](err); ok && ctx.Err() == nil {
		w.noteEnd(ended)
		return nil
	}
	return err
}

// withLeader does some work with a new leader, and then lets go of its disk, its relay and its crew.
func (w *worker) withLeader(ctx context.Context, work func(*leader, context.Context) error) error {
	chief := w.muster(ctx)
	defer w.standDown()
	defer chief.Close()
	return w.withDisk(func(disk *spill.Folder) error {
		l, err := w.newLeader(ctx, disk, chief)
		if err != nil {
			return err
		}
		defer l.history.relay.Close()
		return work(l, ctx)
	})
}

// newLeader loads the head's chain.
func (w *worker) newLeader(ctx context.Context, disk *spill.Folder, chief *crew.Chief) (*leader, error) {
	state := w.Session.State
	if err := state.Sync(ctx, 0); err != nil {
		return nil, err
	}
	config := flow.Config{Job: w.cfg, Log: w.log, Asks: predict.Asks(w.cfg.Score.Asks), OnUnmatched: w.Rejects.Unmatched, Disk: disk}
	config.Hooks.OnLateFault = w.Rejects.Row
	l := &leader{w: w, publisher: w.Publisher, chief: chief, pace: pace{busy: time.Now()}}
	config.Held = func() bool { return l.head.Publishing.Hold() != "" && !l.head.Standby }
	err := state.LoadFor(ctx, w.cfg, func(m *store.Manifest, read store.PartReader) (err error) {
		l.head = m
		config.Share = l.sharer(read)
		l.chain, err = flow.Load(config, flow.Roots{Stream: m.Stream.Root, Learner: m.Checkpoint.Root}, read)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.progress = l.head.Progress.Clone()
	l.publisher.Begin(l.head, publish.Work{Learner: l.chain.Learner(), Status: l.chain.Status()})
	l.history = w.newHistorian(ctx, l.chain)
	return l, nil
}

func (l *leader) run(ctx context.Context) error {
	if err := l.restore(ctx); err != nil {
		return err
	}
	l.w.mustMend = false
	l.w.log.Info("leading", "lineage", l.head.Lineage, "rows", l.rows())
	if err := l.poll(ctx); err != nil {
		return err
	}
	if over, err := l.backfill(ctx); over || err != nil {
		return err
	}
	if l.head.Publishing == store.Resumed && l.publisher.Behind() { // before any event is scored
		if err := l.save(ctx, publish.Final); err != nil {
			return err
		}
	}
	l.sharing = l.canShare()
	if l.sharing {
		if err := l.together(ctx); err != nil || l.sharing {
			return err
		}
	}
	return l.alone(ctx)
}

// rows returns the number that have been learned.
func (l *leader) rows() int64 { return l.chain.Learner().Rows() }

// empty reports whether no row has been learned, and none waits to be.
func (l *leader) empty() bool { return l.rows() == 0 && !l.chain.Status().Waiting() }

// attend does what is due between rows: publishing, stopping and changing roles.
// It reports whether the role is over.
func (l *leader) attend(ctx context.Context, finished, quiet bool, offer func() error) (over bool, err error) {
	l.head = l.w.Session.State.Head
	if time.Since(l.polled) > 2*tick {
		if err := l.poll(ctx); err != nil {
			return true, err
		}
	}
	if l.head.Standby && l.publisher.Base().Ready {
		return true, nil
	}
	relieved := l.w.relieved != nil && l.w.relieved(l.progress)
	if failure := l.w.Rejects.TooMany(); failure != nil || finished || relieved || l.w.stopping.Err() != nil {
		return true, l.end(ctx, failure, finished)
	}
	if err := l.history.give(ctx, outlet.Send); err != nil {
		return true, err
	}
	if err := l.publisher.Tell(ctx, l.troubles()); err != nil {
		return true, err
	}
	if l.publisher.Due(quiet) {
		if err := offer(); err != nil {
			return true, err
		}
	}
	over, err = l.w.reassigned()
	regroups := l.regroups()
	over = over || regroups
	if regroups || over && (l.publisher.Behind() || l.publisher.Unstored()) || err == nil && l.publisher.Overdue() {
		err = l.save(ctx, publish.StoreOnly)
	}
	return over, err
}

// end saves for the last time, and returns errDone or the failure.
func (l *leader) end(ctx context.Context, failure error, finished bool) error {
	learner := l.chain.Learner()
	err := cmp.Or(learner.CatchUp(true), l.poll(ctx))
	l.w.observed = time.Time{} // so that the troubles which are stored are the last ones
	l.observe(l.source)
	switch {
	case err != nil:
	case l.publisher.Behind():
		err = l.save(ctx, publish.Final)
	case l.publisher.Unstored():
		err = l.save(ctx, publish.StoreOnly)
	default:
		err = l.history.give(ctx, outlet.Sync)
	}
	if err != nil {
		return err
	}
	wait := commitWait
	if finished { // the worker may not even have joined its group yet
		wait += l.w.cfg.Kafka.SessionTimeout + 3*time.Second
	}
	l.w.offsets.wait()
	l.w.offsets.commit(ctx, l.publisher.Base().Progress, wait)
	l.w.offsets.wait()
	rejected := len(learner.Counts().Rejected) > 0 || l.progress.RejectedMessages > 0
	unreadable := l.w.Rejects.LabelFailure()
	mistakes := l.w.Input.Mistakes()
	switch {
	case failure != nil:
		return failure
	case finished && mistakes != nil && l.w.Monitor.Live.Get() == nil:
		return fmt.Errorf("there is no model: %w", mistakes)
	case finished && unreadable != nil && (l.w.Monitor.Live.Get() == nil || l.status().Join.Matched == 0):
		return fmt.Errorf("no model has learned from a label, and %w", unreadable)
	case finished && l.empty() && rejected:
		return fmt.Errorf("no row of %s was usable, so there is no model", l.w.cfg.Kafka.Input)
	case finished && l.rows() > 0 && !l.publisher.Base().Covered:
		_, err := learner.Snapshot()
		return fmt.Errorf("the state is saved, but it gives no model: %w", err)
	}
	if finished && mistakes != nil {
		l.w.log.Warn(mistakes.Error())
	}
	l.w.log.Info("saved and stopping", "rows", l.rows())
	return errDone
}

// poll takes in what operators' commands and other writers have done.
func (l *leader) poll(ctx context.Context) error {
	l.polled = time.Now()
	if err := l.publisher.Poll(ctx); err != nil {
		return err
	}
	l.w.offsets.commit(ctx, l.publisher.Base().Progress, commitWait)
	changed, err := l.chain.Accept(l.publisher.Base().Accepted)
	if changed {
		l.w.log.Info("the labels' present rate is accepted")
		l.publisher.Changed(time.Now())
	}
	if err != nil {
		return err
	}
	thawed, err := l.chain.Freeze(l.publisher.Base().Frozen())
	if !thawed || err != nil {
		return err
	}
	l.serve()
	return l.save(ctx, publish.StoreOnly)
}

// serve has the live model give the inline scores, unless it reads another history than the chain's.
func (l *leader) serve() {
	p := l.w.Monitor.Live.Get()
	l.scoring = p
	if p != nil && p.Basis.Plan != nil && p.Update.HistoryLineage != l.head.HistoryLineage() {
		p = nil
	}
	l.chain.Serve(p)
}

func (l *leader) work(occasion publish.Occasion) publish.Work {
	w := publish.Work{Learner: l.chain.Learner(), Relay: l.history.relay, Status: l.status(), Progress: l.progress}
	w.Sharing, w.Troubles = l.terms(), l.troubles()
	if l.chain.Timed() && (occasion < publish.Routine || !l.chain.Repeatable() || !l.publisher.MayReplay(w)) {
		w.Stream = l.chain.Save()
	}
	return w
}

func (l *leader) save(ctx context.Context, occasion publish.Occasion) error {
	if err := l.history.give(ctx, outlet.Sync); err != nil {
		return err
	}
	return l.publisher.Save(ctx, l.work(occasion), occasion)
}
