package stages

import (
	"cmp"
	"context"
	"time"

	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// helper is a worker that does not lead. All that it has not yet contributed is
// still on the input topic, so it can stop at any moment without saving.
type helper struct {
	share
	learner *learn.Learner
	base    *store.Manifest     // that the learner comes from
	offered *store.Contribution // and not yet merged or refused
	polled  time.Time
	warned  bool
}

func (j *job) help(ctx context.Context) error {
	h := &helper{share: share{job: j, partitions: j.assignment.Partitions}}
	defer h.close()
	for {
		if err := h.follow(ctx); err != nil {
			return err
		}
		if err := h.work(ctx); err != nil {
			return err
		}
		h.observe(h.learner, h.base.Progress, h.source)
		if over, err := j.reassigned(); over || err != nil {
			return err
		}
		if err := j.tooManyRejects(); err != nil && h.offered == nil && (h.trainer == nil || h.idle()) {
			return err
		}
		if done, err := h.covered(ctx); done || err != nil || j.stopping.Err() != nil {
			return cmp.Or(err, errDone)
		}
	}
}

// follow reads the state topic, and waits on it when there is nothing else to do.
func (h *helper) follow(ctx context.Context) (err error) {
	wait := 2 * tick
	if h.trainer != nil || h.base == nil {
		wait = 0
	}
	if err := h.state.Sync(ctx, wait); err != nil {
		return err
	}
	if h.base == nil || h.state.Head.Checkpoint.Root != h.base.Checkpoint.Root {
		h.learner, h.base, err = h.load(ctx, h.learner, true)
		if err == nil && h.idle() && h.canWork() {
			err = h.refresh(ctx, h.learner, h.base.Epoch, h.base.Progress)
		}
		if err != nil {
			return err
		}
	}
	if h.base = h.state.Head; time.Since(h.polled) < time.Second || h.cfg.HTTP.Listen == "" {
		return nil
	}
	h.polled = time.Now()
	return cmp.Or(h.models.Sync(ctx), h.followLive(ctx))
}

// canWork reports whether the leader would merge this worker's rounds. It would
// not if the two have configs that race different learners, as in a rolling update.
func (h *helper) canWork() bool {
	if h.base.Epoch == "" || len(h.partitions) == 0 {
		return false
	}
	agrees := epochOf(h.base, h.learner) == h.base.Epoch
	if !agrees && !h.warned {
		h.log.Warn("this worker's mkl settings differ from the leader's, so its partitions wait until they agree")
	}
	h.warned = !agrees
	return agrees
}

func (h *helper) work(ctx context.Context) (err error) {
	head := h.base
	if h.offered != nil && h.state.Offered(h.offered.ID) && h.offered.Follows(head.Progress) && h.offered.Epoch == head.Epoch {
		return nil
	}
	if h.offered = nil; !h.canWork() {
		h.close()
		return nil
	}
	if h.trainer == nil || h.epoch != head.Epoch {
		if err := h.open(ctx, h.learner, head.Epoch, head.Progress); err != nil {
			return err
		}
	}
	if h.offered, err = h.step(ctx); h.offered == nil || err != nil {
		return err
	}
	return h.state.Offer(ctx, h.offered)
}

// covered reports whether all that --until-end asks for is published or held.
func (h *helper) covered(ctx context.Context) (bool, error) {
	if !h.reachedEnd(h.base.Progress) || !h.base.Covered {
		return false, nil
	}
	return h.completeLive(ctx)
}
