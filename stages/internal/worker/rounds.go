package worker

import (
	"context"
	"slices"
	"time"

	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/store"
)

// stragglerWait is how long a round waits for a worker with a backlog. A late
// contribution joins a later round.
const stragglerWait = time.Second

// chair is a leader in rounds, with the contributions to the one that it will merge next.
type chair struct {
	*leader
	own *share

	seen     map[string]bool
	accepted []*store.Contribution
	since    time.Time
}

func (l *leader) canShare() bool {
	hasHelpers := len(l.w.assignment.Partitions) < l.w.assignment.Total
	readsAll := l.w.cfg.Score.Inline || l.publisher.Base().Relearn != nil || l.publisher.Muted
	return hasHelpers && l.chain.Learner().MergeKey() != "" && !readsAll
}

// terms is empty while the leader reads every partition itself.
func (l *leader) terms() string {
	if !l.sharing {
		return ""
	}
	return termsOf(l.publisher.Base(), l.chain.Learner())
}

// together leads rounds in which every worker trains on its own partitions. It stops
// sharing if the stream is slow.
func (l *leader) together(ctx context.Context) error {
	// Rows that wait for a full batch would wait for ever, since delegates start without them.
	if err := l.chain.Learner().Flush(); err != nil {
		return err
	}
	if !l.canShare() {
		return l.save(ctx, publish.StoreOnly)
	}
	own := &share{w: l.w, partitions: message.OfEvents(l.w.assignment.Partitions...)}
	defer own.close()
	if err := own.open(ctx, l.chain.Learner(), l.terms(), l.progress); err != nil {
		return err
	}
	c := &chair{leader: l, own: own, seen: map[string]bool{}}
	for {
		if l.publisher.Base().Sharing != l.terms() || l.publisher.Unstored() { // at the start, or after a former leader's last write
			if err := l.save(ctx, publish.StoreOnly); err != nil {
				return err
			}
		}
		if err := c.gather(ctx); err != nil {
			return err
		}
		if c.complete() {
			if err := c.merge(ctx); err != nil || l.terms() == "" {
				return err
			}
			l.pace.note(l.rows(), l.progress.Behind())
			if !l.pace.fast() {
				l.w.log.Info("the stream is slow, so the leader reads all of it")
				l.sharing = false
				return nil
			}
			if err := c.reopen(ctx); err != nil {
				return err
			}
		}
		l.observe(own.source)
		offer := func() error { return l.save(ctx, publish.Final) }
		if over, err := l.attend(ctx, l.w.Input.EndedBy(l.progress), false, offer); over || err != nil {
			return err
		}
	}
}

func (c *chair) reopen(ctx context.Context) error {
	switch {
	case c.own.idle():
		return c.own.refresh(ctx, c.chain.Learner(), c.terms(), c.progress)
	case c.own.pump == nil || c.own.terms != c.terms():
		return c.own.open(ctx, c.chain.Learner(), c.terms(), c.progress)
	}
	return nil
}

// gather works on the leader's own share, and collects the others' contributions.
func (c *chair) gather(ctx context.Context) error {
	var offers []*store.Contribution
	wait := tick
	if c.own.pump != nil {
		offer, err := c.own.step(ctx)
		if err != nil {
			return err
		}
		wait = 0
		if offer != nil {
			offers = append(offers, offer)
		}
	}
	if err := c.w.Session.State.Sync(ctx, wait); err != nil {
		return err
	}
	theirs, err := c.w.Session.State.Offers(ctx, func(id string) bool { return c.seen[id] })
	for _, offer := range append(offers, theirs...) {
		c.seen[offer.ID] = true
		if c.since.IsZero() {
			c.since = time.Now()
		}
		if offer.Sharing == c.terms() && offer.Follows(c.progress) && !slices.ContainsFunc(offer.Partitions, c.covers) {
			c.accepted = append(c.accepted, offer)
		}
	}
	return err
}

func (c *chair) covers(partition message.Partition) bool {
	return slices.ContainsFunc(c.accepted, func(offer *store.Contribution) bool { return slices.Contains(offer.Partitions, partition) })
}

// complete reports whether the round has waited for all that it should. Waiting
// for every backlog keeps a fast worker's partitions from crowding out the others.
func (c *chair) complete() bool {
	if c.since.IsZero() {
		return false
	}
	if len(c.accepted) < len(c.seen) || time.Since(c.since) > stragglerWait {
		return true // a worker that is refused should hear of it at once
	}
	if c.w.stopping.Err() != nil || c.w.Rejects.TooMany() != nil {
		return true
	}
	for _, p := range c.w.Input.All(c.w.assignment.Total) {
		if c.progress.Lag(p) > 0 && c.progress.Positions[p].Offset < c.w.Input.Limit(p) && !c.covers(p) {
			return false
		}
	}
	return true
}

func (c *chair) merge(ctx context.Context) error {
	if len(c.accepted) > 0 {
		var works [][]byte
		for _, offer := range c.accepted {
			works = append(works, offer.Work)
		}
		counted, err := c.chain.Learner().Merge(works)
		if err != nil {
			c.w.log.Error("a round could not be merged, and will be done again", "cause", err)
			return c.dismiss(ctx, publish.ErrOvertaken)
		}
		for i := 0; counted && i < len(c.accepted); i++ {
			c.accepted[i].Apply(&c.progress)
		}
		c.publisher.Changed(c.since)
		if err := c.save(ctx, publish.StoreOnly); err != nil {
			return err
		}
	}
	return c.dismiss(ctx, nil)
}

// dismiss ends a round, and returns the given outcome unless that fails.
func (c *chair) dismiss(ctx context.Context, outcome error) error {
	if err := c.w.Session.State.Dismiss(ctx, func(id string) bool { return c.seen[id] }); err != nil {
		return err
	}
	c.seen, c.accepted, c.since = map[string]bool{}, nil, time.Time{}
	return outcome
}
