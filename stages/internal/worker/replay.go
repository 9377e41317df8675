package worker

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/etastream/etastream/stages/internal/store"
	"github.com/etastream/etastream/stages/internal/train"
)

// replay brings a learner that was loaded up to its checkpoint, by reading again the input
// since its parts were stored. All that those rows cause elsewhere has happened already.
func (l *leader) replay(ctx context.Context) error {
	stretch := l.head.Checkpoint.Replay
	if stretch == nil {
		return nil
	}
	rewound, partitions := !maps.Equal(stretch.To, l.progress.Positions), slices.Sorted(maps.Keys(stretch.To))
	from := store.Progress{Positions: stretch.From}.Clone()
	source, err := l.w.flow.Input.Until(stretch.To, rewound).Open(ctx, partitions, from)
	if err != nil {
		return err
	}
	defer source.Close()
	p := &pump{source: source, trainer: train.Trainer{Learner: l.learner, Progress: &from, Rejects: train.NoRejects()}}
	if l.join != nil {
		if p.merger = newMerger(source, partitions, l.join, &p.trainer, l.w.cfg.Labels.Wait, false); stretch.Unlearned {
			l.join.Teach(l.learner.Clone())
			defer l.join.Teach(l.learner)
		}
	}
	for !source.Finished() {
		if err := p.run(ctx, math.MaxInt); err != nil {
			return fmt.Errorf("reading again what was learned since the last full save: %w", err)
		} else if l.w.stopping.Err() != nil {
			return errDone
		}
		l.w.observe(l.learner, l.progress, l.head, source)
	}
	if l.progress.LostOffsets += from.LostOffsets; rewound || stretch.Unlearned || from.LostOffsets > 0 {
		return l.save(ctx, false)
	}
	return nil
}
