package worker

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/store"
)

// alone trains on all the partitions, until the work can be shared or must stop.
func (l *leader) alone(ctx context.Context) error {
	if l.publisher.Base().Sharing != "" {
		if err := l.save(ctx, publish.StoreOnly); err != nil {
			return err
		}
	}
	// What an earlier learner has read causes no second reject or score.
	input, relearn := l.w.Input, l.publisher.Base().Relearn
	books := feed.Books{Progress: &l.progress, Rejects: l.w.Rejects}
	switch {
	case relearn != nil:
		input, books.Rejects = input.Until(relearn, true), feed.NoRejects()
	case l.w.cfg.Score.Inline && !l.head.Standby:
		books.Inline = &feed.Inline{Config: l.w.cfg, Client: l.w.Session.Client, Chain: l.chain}
	}
	source, err := input.Open(ctx, input.All(l.w.assignment.Total), l.progress)
	if err != nil {
		return err
	}
	defer source.Close()
	p := feed.NewPump(l.w.cfg, source, l.chain, books, relearn == nil)
	if relearn != nil {
		return l.chain.Again(true, func() error { return l.read(ctx, p, true) })
	}
	return l.read(ctx, p, false)
}

func (l *leader) read(ctx context.Context, p *feed.Pump, relearning bool) error {
	for looked := time.Now(); ; {
		if err := l.pump(ctx, p); err != nil {
			return err
		}
		l.publisher.Changed(p.Since)
		p.Since = time.Time{}
		finished := p.Finished()
		if finished && relearning {
			return l.save(ctx, publish.Final)
		}
		if p.Outrun() {
			if err := l.save(ctx, publish.Midstream); err != nil {
				return err
			}
			l.serve() // also if the gate has held the model, so that the next try waits for new evidence
		}
		quiet := p.Source.Drained() && time.Since(p.Last) > 2*tick
		first := l.publisher.Silent() && l.chain.Learner().Started()
		if over, err := l.attend(ctx, finished, quiet || first, func() error { return l.publishAside(ctx, p) }); over || err != nil {
			return err
		}
		if time.Since(looked) > 2*time.Second {
			looked = time.Now()
			grown, err := l.w.Input.Grown(ctx)
			if err != nil {
				return err
			}
			if grown {
				return l.save(ctx, publish.StoreOnly)
			}
		}
		l.pace.note(l.rows(), !p.Source.Drained())
		if l.canShare() && l.pace.fast() {
			return l.save(ctx, publish.StoreOnly)
		}
	}
}

func (l *leader) pump(ctx context.Context, p *feed.Pump) error {
	if p.Inline != nil {
		p.Inline.Eager = !l.publisher.Muted && l.head.Publishing != store.HeldByRollback && l.head.Publishing != store.HeldByRetrain
		if l.w.Monitor.Live.Get() != l.scoring {
			l.serve()
		}
	}
	err := p.Run(ctx, l.stint(p), math.MaxInt)
	if err == nil {
		err = l.chain.Learner().CatchUp(false)
	}
	l.observe(p.Source)
	return err
}

// stint is how long the pump runs at a time. It then waits for all that is under way, which on several workers takes long.
func (l *leader) stint(p *feed.Pump) time.Duration {
	if l.chain.Shared() && !p.Source.Drained() {
		return 16 * tick
	}
	return tick
}

// publishAside saves and publishes a copy of the learner, and goes on reading meanwhile.
// Until it returns, the publisher and the session belong to the goroutine that does so.
func (l *leader) publishAside(ctx context.Context, p *feed.Pump) (err error) {
	if err := l.history.give(ctx, outlet.SendAll); err != nil {
		return err
	}
	work, occasion := l.work(publish.Routine), publish.Routine
	if time.Since(p.Last) < l.w.cfg.Publish.Every || work.Learner.Started() {
		occasion = publish.Midstream
	}
	if work.Stream != nil && l.chain.Shared() { // whose stations store themselves as they are
		return l.publisher.Save(ctx, work, occasion)
	}
	work.Learner, work.Progress = work.Learner.Clone(), work.Progress.Clone()
	saved := make(chan error, 1)
	go func() { saved <- l.publisher.Save(ctx, work, occasion) }()
	for err == nil && len(saved) == 0 && !p.Source.Finished() && !p.Outrun() && l.w.Rejects.TooMany() == nil {
		err = catchingDisk(func() error { return l.pump(ctx, p) }) // since the save must be waited for
		if err == nil {
			err = l.history.giveAside(ctx)
		}
	}
	err = cmp.Or(<-saved, err)
	l.publisher.Changed(p.Since)
	return err
}
