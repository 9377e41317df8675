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
	merger  *merger   // nil unless events have a time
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
	if p.source.Ends(p.trainer.Progress.Ends); err == nil && p.merger != nil {
		err = p.merger.flush()
	}
	if err == nil {
		err = p.trainer.Inline.Send(ctx)
	}
	if err != nil {
		return err
	}
	return p.trainer.Rejects.Send(ctx)
}

// step takes some rows, and reports whether there were any.
func (p *pump) step() (bool, error) {
	if p.merger != nil {
		return p.merger.step()
	}
	m, err := p.source.Next()
	if m == nil || err != nil {
		return false, err
	}
	rows, err := p.trainer.Take(m, p.source.Partitions())
	if p.taken += rows; err == nil {
		p.source.Took(rows)
	}
	return true, err
}

// finished reports whether the input has been read to its end, and nothing more follows from that.
func (p *pump) finished() bool {
	return p.source.Finished() && (p.merger == nil || !p.merger.rests || !p.merger.unrested)
}

func (p *pump) until(deadline <-chan time.Time, quota int) error {
	rejects := p.trainer.Rejects
	for moved := false; p.taken < quota && !rejects.Full() && rejects.TooMany() == nil; {
		select {
		case <-deadline:
			return nil
		default:
		}
		if took, err := p.step(); err != nil {
			return err
		} else if took {
			if p.last, moved = time.Now(), true; p.since.IsZero() {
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
