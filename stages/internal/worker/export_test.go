package worker

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/publish"
)

// Leader is one that belongs to no group, and that a test steps.
type Leader struct{ *leader }

// TakeOver does what a worker does when it is given partition 0.
func TakeOver(ctx context.Context, cfg *config.Config, parts Parts, log *slog.Logger) (Leader, error) {
	l, err := (&worker{Parts: parts, cfg: cfg, log: log, stopping: ctx, staff: &flow.Staff{}}).newLeader(ctx, nil, nil)
	if err != nil {
		return Leader{}, err
	}
	return Leader{l}, l.restore(ctx)
}

func (l Leader) Rows() int64    { return l.rows() }
func (l Leader) Unstored() bool { return l.publisher.Unstored() }

// ReadAndSave takes the input to its end.
func (l Leader) ReadAndSave(ctx context.Context, occasion publish.Occasion) error {
	from, err := l.w.Input.Open(ctx, l.w.Input.All(1), l.progress)
	if err != nil {
		return err
	}
	defer from.Close()
	p := feed.NewPump(l.w.cfg, from, l.chain, feed.Books{Progress: &l.progress, Rejects: l.w.Rejects}, true)
	for !p.Finished() {
		if err := l.pump(ctx, p); err != nil {
			return err
		}
	}
	return l.save(ctx, occasion)
}

// Hurry gives stopping workers so long, until the test ends.
func Hurry(t *testing.T, limit time.Duration) {
	before := drainTime
	drainTime = limit
	t.Cleanup(func() { drainTime = before })
}
