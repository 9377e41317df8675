package worker

import (
	"cmp"
	"context"
	"time"

	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/store"
)

// helper is a worker that does not lead. All that it has not yet contributed is
// still on the input topic, so it can stop at any moment without saving.
type helper struct {
	w       *worker
	own     *share
	learner *learn.Learner
	base    *store.Manifest     // that the learner comes from
	offered *store.Contribution // and not yet merged or refused
	polled  time.Time
	warned  bool
}

func (w *worker) help(ctx context.Context) error {
	h := &helper{w: w, own: &share{w: w, partitions: message.OfEvents(w.assignment.Partitions...)}}
	defer h.own.close()
	for {
		if err := h.follow(ctx); err != nil {
			return err
		}
		if err := h.work(ctx); err != nil {
			return err
		}
		w.lend(ctx)
		h.observe()
		if err := w.Rejects.TooMany(); err != nil && h.offered == nil && (h.own.pump == nil || h.own.idle()) {
			return err
		}
		if done, err := h.covered(ctx); done || err != nil || w.stopping.Err() != nil {
			w.linger(ctx)
			return cmp.Or(err, errDone)
		}
		if over, err := w.reassigned(); over || err != nil {
			return err
		}
	}
}

// follow reads the state topic, and waits on it when there is nothing else to do.
func (h *helper) follow(ctx context.Context) (err error) {
	wait := 2 * tick
	if h.own.pump != nil || h.base == nil {
		wait = 0
	}
	if err := h.w.Session.State.Sync(ctx, wait); err != nil {
		return err
	}
	if head := h.w.Session.State.Head; head.Awaits(h.w.cfg) { // its leader reads every partition
		h.learner = learn.New(flow.LearnSpec(h.w.cfg), h.w.log)
	} else if h.base == nil || h.base.Awaits(h.w.cfg) || head.Checkpoint.Root != h.base.Checkpoint.Root {
		err = h.w.Session.State.LoadFor(ctx, h.w.cfg, h.load)
		if err == nil && h.own.idle() && h.canWork() {
			err = h.own.refresh(ctx, h.learner, h.base.Sharing, h.base.Progress)
		}
		if err != nil {
			return err
		}
	}
	h.base = h.w.Session.State.Head
	if time.Since(h.polled) < time.Second || h.w.cfg.HTTP.Listen == "" {
		return nil
	}
	h.polled = time.Now()
	return cmp.Or(h.w.Session.Models.Sync(ctx), h.w.Publisher.FollowLive(ctx))
}

func (h *helper) load(m *store.Manifest, read store.PartReader) error {
	from := learn.Source{Root: m.Checkpoint.Root, Read: read, Earlier: h.learner, NoSample: true}
	learner, err := learn.Load(flow.LearnSpec(h.w.cfg), h.w.log, from)
	if err != nil {
		return err
	}
	h.learner, h.base = learner, m
	return nil
}

// canWork reports whether the leader would merge this worker's rounds. It would
// not if the two have configs that race different learners, as in a rolling update.
func (h *helper) canWork() bool {
	if h.base.Sharing == "" || len(h.own.partitions) == 0 {
		return false
	}
	agrees := termsOf(h.base, h.learner) == h.base.Sharing
	if !agrees && !h.warned {
		h.w.log.Warn("this worker's mkl settings differ from the leader's, so its partitions wait until they agree")
	}
	h.warned = !agrees
	return agrees
}

func (h *helper) work(ctx context.Context) (err error) {
	head := h.base
	if h.offered != nil && h.w.Session.State.Offered(h.offered.ID) && h.offered.Follows(head.Progress) && h.offered.Sharing == head.Sharing {
		return nil
	}
	h.offered = nil
	if !h.canWork() {
		h.own.close()
		return nil
	}
	if h.own.pump == nil || h.own.terms != head.Sharing {
		if err := h.own.open(ctx, h.learner, head.Sharing, head.Progress); err != nil {
			return err
		}
	}
	h.offered, err = h.own.step(ctx)
	if h.offered == nil || err != nil {
		return err
	}
	return h.w.Session.State.Offer(ctx, h.offered)
}

// covered reports whether all that --until-end asks for is published or held.
func (h *helper) covered(ctx context.Context) (bool, error) {
	own := h.base.Under(h.w.cfg)
	if !h.w.Input.EndedBy(own.Progress) || !own.Covered || own.Ready {
		return false, nil
	}
	return h.w.Session.CompleteLive(ctx)
}
