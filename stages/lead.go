package stages

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// leader is the worker that holds the learner.
type leader struct {
	*job
	learner  *learn.Learner
	progress store.Progress  // what the learner has counted
	base     *store.Manifest // the checkpoint that it went on from
	sharing  bool            // it leads rounds, and does not read every partition

	unpublished time.Time // since when there is something new to publish; zero if not
	published   time.Time
	polled      time.Time
}

// errOvertaken means that someone else has replaced the learner's checkpoint.
var errOvertaken = errors.New("overtaken")

func (j *job) lead(ctx context.Context) (err error) {
	l := &leader{job: j}
	if err = j.state.Sync(ctx, 0); err != nil {
		return err
	}
	if l.learner, l.base, err = j.load(ctx, nil, false); err != nil {
		return err
	}
	l.progress = l.base.Progress.Clone()
	j.log.Info("leading", "lineage", l.base.Lineage, "rows", l.learner.Counts().Rows)
	if err = l.poll(ctx); err == nil {
		if l.sharing = l.canShare(); l.sharing {
			err = l.together(ctx)
		} else {
			err = l.alone(ctx)
		}
	}
	if errors.Is(err, errOvertaken) {
		j.log.Warn("another writer has changed the state; going on from theirs")
		return nil
	}
	return err
}

func (l *leader) canShare() bool {
	return len(l.assignment.Partitions) < l.assignment.Total && l.learner.Epoch() != ""
}

// epoch is empty while the leader reads every partition itself.
func (l *leader) epoch() string {
	if !l.sharing {
		return ""
	}
	return epochOf(l.base, l.learner)
}

// alone trains on all the partitions, until the work can be shared or must stop.
func (l *leader) alone(ctx context.Context) error {
	all := make([]int, l.assignment.Total)
	for p := range all {
		all[p] = p
	}
	if l.base.Epoch != "" {
		if err := l.save(ctx, false); err != nil {
			return err
		}
	}
	source, err := l.openSource(ctx, all, l.progress)
	if err != nil {
		return err
	}
	defer source.close()
	t := &trainer{job: l.job, source: source, learner: l.learner, progress: &l.progress}
	for {
		if err := t.run(ctx, math.MaxInt); err != nil {
			return err
		}
		if l.unpublished.IsZero() {
			l.unpublished = t.since
		}
		t.since = time.Time{}
		l.observe(l.learner, l.progress, source)
		if over, err := l.attend(ctx, source.finished(), source.drained() && time.Since(t.last) > 2*tick); over || err != nil {
			return err
		}
		if l.canShare() {
			return l.save(ctx, false)
		}
	}
}

// attend does what is due between rows: publishing, stopping and changing roles.
// It reports whether the role is over.
func (l *leader) attend(ctx context.Context, finished, quiet bool) (over bool, err error) {
	if time.Since(l.polled) > 10*tick {
		if err := l.poll(ctx); err != nil {
			return true, err
		}
	}
	if failure := l.tooManyRejects(); failure != nil || finished || l.stopping.Err() != nil {
		return true, l.end(ctx, failure, finished)
	}
	// A quiet stream is published at once, and a busy one as late as the interval allows.
	every := l.cfg.Publish.Every
	if !l.unpublished.IsZero() && time.Since(l.published) >= every*9/10 && (quiet || time.Since(l.unpublished) >= every*9/10) {
		if err := l.save(ctx, true); err != nil {
			return true, err
		}
	}
	if over, err = l.reassigned(); over && !l.unpublished.IsZero() {
		err = l.save(ctx, false)
	}
	return over, err
}

// end saves for the last time, and returns errDone or the failure.
func (l *leader) end(ctx context.Context, failure error, finished bool) error {
	if err := l.poll(ctx); err != nil {
		return err
	}
	if !l.unpublished.IsZero() {
		if err := l.save(ctx, true); err != nil {
			return err
		}
	}
	wait := commitWait
	if finished { // the worker may not even have joined its group yet
		wait += l.cfg.Kafka.SessionTimeout + 3*time.Second
	}
	l.committer.running.Wait()
	l.commitOffsets(ctx, l.base.Progress, wait)
	l.committer.running.Wait()
	counts := l.learner.Counts()
	switch {
	case failure != nil:
		return failure
	case finished && counts.Rows == 0 && len(counts.Rejected)+int(l.progress.RejectedMessages) > 0:
		return fmt.Errorf("no row of %s was usable, so there is no model", l.cfg.Kafka.Input)
	case finished && counts.Rows > 0 && !l.base.Covered:
		_, err := l.learner.Snapshot()
		return fmt.Errorf("the state is saved, but it gives no model: %w", err)
	}
	l.log.Info("saved and stopping", "rows", counts.Rows)
	return errDone
}

// poll takes in what operators' commands and other writers have done.
func (l *leader) poll(ctx context.Context) error {
	l.polled = time.Now()
	if err := l.state.Sync(ctx, 0); err != nil {
		return err
	}
	if err := l.adoptHead(); err != nil {
		return err
	}
	l.commitOffsets(ctx, l.base.Progress, commitWait)
	whole, err := l.completeLive(ctx)
	if (!whole || !l.base.Covered) && l.unpublished.IsZero() {
		l.unpublished = time.Now()
	}
	if err != nil {
		return err
	}
	return l.followLive(ctx)
}

// adoptHead moves the base to the head, unless that holds another learner.
func (l *leader) adoptHead() error {
	if !l.state.Head.SameLearner(l.base) {
		return errOvertaken
	}
	l.base = l.state.Head
	return nil
}
