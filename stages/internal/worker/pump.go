package worker

import (
	"context"
	"time"

	"github.com/etastream/etastream/stages/internal/source"
	"github.com/etastream/etastream/stages/internal/train"
)

// pump moves rows from a source to a trainer.
type pump struct {
	source  *source.Source
	trainer train.Trainer
	taken   int       // rows, rejected ones too
	since   time.Time // of the first progress that is not saved; zero if all is
	last    time.Time // of the latest progress
}

// run trains for a tick, or until it has taken rows up to the quota, or until the
// source is drained. Rejected messages are on their topic when it returns.
func (p *pump) run(ctx context.Context, quota int) error {
	deadline := time.NewTimer(tick)
	defer deadline.Stop()
	err := p.until(deadline.C, quota)
	p.source.Ends(p.trainer.Progress.Ends)
	if err != nil {
		return err
	}
	return p.trainer.Rejects.Send(ctx)
}

func (p *pump) until(deadline <-chan time.Time, quota int) error {
	rejects := p.trainer.Rejects
	for moved := false; p.taken < quota && !rejects.Full() && rejects.TooMany() == nil; {
		select {
		case <-deadline:
			return nil
		default:
		}
		m, err := p.source.Next()
		if err != nil {
			return err
		}
		if m != nil {
			rows, err := p.trainer.Take(m, p.source.Partitions())
			if err != nil {
				return err
			}
			p.source.Took(rows)
			if p.taken, p.last, moved = p.taken+rows, time.Now(), true; p.since.IsZero() {
				p.since = p.last
			}
			continue
		}
		if moved && p.source.Drained() {
			return nil
		}
		select {
		case <-deadline:
			return nil
		case <-p.source.Arrived():
		}
	}
	return nil
}
