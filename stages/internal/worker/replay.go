package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/store"
)

// FinishRewind does what a leader would do first after a rewind, for a job that is not running.
func FinishRewind(ctx context.Context, cfg *config.Config, parts Parts, log *slog.Logger) error {
	w := &worker{Parts: parts, cfg: cfg, log: log, offsets: &committer{}, stopping: ctx, staff: &flow.Staff{}}
	err := w.withLeader(ctx, (*leader).restore)
	if errors.Is(err, publish.ErrOvertaken) { // by a job that has just started
		return nil
	}
	return err
}

// restore brings a chain that was loaded up to its manifest, and stores it unless that can be done again.
func (l *leader) restore(ctx context.Context) error {
	changed, err := l.replay(ctx)
	if err == nil && l.head.Forget != nil {
		changed, err = true, l.forget(ctx, l.head.Forget)
	}
	if err != nil {
		return err
	}
	frozen, err := l.chain.Freeze(l.head.Frozen())
	if err != nil || !changed && !frozen {
		return err
	}
	return l.save(ctx, publish.StoreOnly)
}

// replay learns again the input since the chain's parts were stored.
func (l *leader) replay(ctx context.Context) (changed bool, err error) {
	stretch := l.head.Checkpoint.Replay
	if stretch == nil {
		return false, nil
	}
	rewound := !maps.Equal(stretch.To, l.progress.Positions)
	var lost int64
	err = l.chain.Again(!stretch.Unlearned, func() (err error) {
		lost, err = l.reread(ctx, stretch.From, stretch.To, rewound)
		return err
	})
	l.progress.LostOffsets += lost
	return rewound || stretch.Unlearned || lost > 0, err
}

// forget takes a chain that was rewound past the input since.
func (l *leader) forget(ctx context.Context, f *store.Forget) error {
	if _, err := l.chain.Freeze(false); err != nil {
		return err
	}
	if err := l.chain.Again(true, func() error { return l.chain.Pause(f.Rows) }); err != nil {
		return err
	}
	return l.chain.Forget(func() error {
		_, err := l.reread(ctx, f.From, l.progress.Positions, true)
		if err != nil || l.progress.Behind() {
			return err
		}
		return l.chain.Pause(math.MaxInt64) // or the waits that the stretch's labels end would add rows
	})
}

// reread gives the chain a stretch whose rejects and scores have been written, and returns the offsets that are lost.
func (l *leader) reread(ctx context.Context, from, to store.Positions, lenient bool) (lost int64, err error) {
	partitions := slices.SortedFunc(maps.Keys(to), message.Compare)
	again := store.Progress{Positions: from}.Clone()
	source, err := l.w.Input.Until(to, lenient).Open(ctx, partitions, again)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	p := feed.NewPump(l.w.cfg, source, l.chain, feed.Books{Progress: &again, Rejects: feed.NoRejects()}, false)
	for !source.Finished() {
		if err := p.Run(ctx, l.stint(p), math.MaxInt); err != nil {
			return 0, fmt.Errorf("reading again what was learned since the last full save: %w", err)
		}
		if l.w.stopping.Err() != nil && !l.w.mustMend {
			return 0, errDone
		}
		l.observe(source)
	}
	return again.LostOffsets, nil
}
