package worker

import (
	"context"
	"slices"
	"time"

	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/store"
)

// stragglerWait is how long a round waits for a worker with a backlog. A late
// contribution joins a later round.
const stragglerWait = time.Second

// gathering is the contributions to the round that the leader will merge next.
type gathering struct {
	seen     map[string]bool
	accepted []*store.Contribution
	since    time.Time
}

// together leads rounds in which every worker trains on its own partitions. It stops
// sharing if the stream is slow.
func (l *leader) together(ctx context.Context) error {
	// Rows that wait for a full batch would wait for ever, since delegates start without them.
	if err := l.learner.Flush(); err != nil {
		return err
	}
	if !l.canShare() {
		return l.save(ctx, false)
	}
	own := &share{w: l.w, partitions: l.w.assignment.Partitions}
	defer own.close()
	if err := own.open(ctx, l.learner, l.epoch(), l.progress); err != nil {
		return err
	}
	round := gathering{seen: map[string]bool{}}
	for {
		if l.publisher.Base().Epoch != l.epoch() || l.publisher.Unstored() { // at the start, or after a former leader's last write
			if err := l.save(ctx, false); err != nil {
				return err
			}
		}
		if err := l.gather(ctx, own, &round); err != nil {
			return err
		}
		if l.complete(&round) {
			if err := l.merge(ctx, &round); err != nil || l.epoch() == "" {
				return err
			}
			if l.pace.note(l.learner.Counts().Rows, l.progress.Behind()); !l.pace.hurried() {
				l.w.log.Info("the stream is slow, so the leader reads all of it")
				l.sharing = false
				return nil
			}
			if err := l.reopen(ctx, own); err != nil {
				return err
			}
		}
		l.w.observe(l.learner, l.progress, l.head, own.source)
		if over, err := l.attend(ctx, l.w.flow.Input.EndedBy(l.progress), false, func() error { return l.save(ctx, true) }); over || err != nil {
			return err
		}
	}
}

func (l *leader) reopen(ctx context.Context, own *share) error {
	switch {
	case own.idle():
		return own.refresh(ctx, l.learner, l.epoch(), l.progress)
	case own.pump == nil || own.epoch != l.epoch():
		return own.open(ctx, l.learner, l.epoch(), l.progress)
	}
	return nil
}

// gather works on the leader's own share, and collects the others' contributions.
func (l *leader) gather(ctx context.Context, own *share, round *gathering) error {
	var offers []*store.Contribution
	wait := tick
	if own.pump != nil {
		c, err := own.step(ctx)
		if err != nil {
			return err
		}
		if wait = 0; c != nil {
			offers = append(offers, c)
		}
	}
	if err := l.w.flow.Session.State.Sync(ctx, wait); err != nil {
		return err
	}
	theirs, err := l.w.flow.Session.State.Offers(ctx, func(id string) bool { return round.seen[id] })
	for _, c := range append(offers, theirs...) {
		if round.seen[c.ID] = true; round.since.IsZero() {
			round.since = time.Now()
		}
		if c.Epoch == l.epoch() && c.Follows(l.progress) && !slices.ContainsFunc(c.Partitions, round.covers) {
			round.accepted = append(round.accepted, c)
		}
	}
	return err
}

func (g *gathering) covers(partition int) bool {
	return slices.ContainsFunc(g.accepted, func(c *store.Contribution) bool { return slices.Contains(c.Partitions, partition) })
}

// complete reports whether the round has waited for all that it should. Waiting
// for every backlog keeps a fast worker's partitions from crowding out the others.
func (l *leader) complete(round *gathering) bool {
	if round.since.IsZero() {
		return false
	}
	if len(round.accepted) < len(round.seen) || time.Since(round.since) > stragglerWait {
		return true // a worker that is refused should hear of it at once
	}
	if l.w.stopping.Err() != nil || l.w.flow.Rejects.TooMany() != nil {
		return true
	}
	for p := range l.w.assignment.Total {
		if l.progress.Lag(p) > 0 && l.progress.Positions[p].Offset < l.w.flow.Input.Limit(p) && !round.covers(p) {
			return false
		}
	}
	return true
}

func (l *leader) merge(ctx context.Context, round *gathering) error {
	if len(round.accepted) > 0 {
		var works [][]byte
		for _, c := range round.accepted {
			works = append(works, c.Work)
		}
		counted, err := l.learner.Merge(works)
		if err != nil {
			l.w.log.Error("a round could not be merged, and will be done again", "cause", err)
			return l.dismiss(ctx, round, publish.ErrOvertaken)
		}
		for i := 0; counted && i < len(round.accepted); i++ {
			round.accepted[i].Apply(&l.progress)
		}
		l.publisher.Changed(round.since)
		if err := l.save(ctx, false); err != nil {
			return err
		}
	}
	return l.dismiss(ctx, round, nil)
}

// dismiss ends a round, and returns the given outcome unless that fails.
func (l *leader) dismiss(ctx context.Context, round *gathering, outcome error) error {
	if err := l.w.flow.Session.State.Dismiss(ctx, func(id string) bool { return round.seen[id] }); err != nil {
		return err
	}
	*round = gathering{seen: map[string]bool{}}
	return outcome
}
