package stages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/store"
)

// Live returns the live model. With history set it also returns the job's holds
// and history, if it may read the state topic.
func Live(ctx context.Context, cfg *config.Config, history bool, log *slog.Logger) (file schemas.File, job *report.Job, err error) {
	client, err := topics.Connect(ctx, cfg, log)
	if err != nil {
		return file, nil, err
	}
	defer client.Close()
	if _, err := client.Partitions(ctx, cfg.Kafka.Models); err != nil {
		return file, nil, fmt.Errorf("%w; has the job been run?", err)
	}
	models, err := store.OpenModels(ctx, client, cfg.Kafka.Models)
	if err == nil {
		file, err = models.Read(ctx, "", 0)
	}
	if err != nil || !history {
		return file, nil, err
	}
	state, err := store.OpenState(ctx, client, cfg.Kafka.State)
	if err != nil || state.Head == nil {
		log.Warn("the job's history is not available", "cause", err)
		return file, nil, nil
	}
	m := state.Head.Next()
	(&cluster{models: models}).dropUnsent(m)
	return file, m.Job(), nil
}

// amend commits a change to the head, trying again while workers commit theirs,
// and returns the manifest that counts. A running job takes it up within a second.
func amend(ctx context.Context, cfg *config.Config, log *slog.Logger, change func(c *cluster) (*store.Manifest, error)) (*store.Manifest, error) {
	c, err := openCluster(ctx, cfg, false, log)
	if err != nil {
		return nil, err
	}
	defer c.client.Close()
	if c.state.Head == nil {
		return nil, fmt.Errorf("there is no state on %s; has the job been run?", cfg.Kafka.State)
	}
	for {
		if err := errors.Join(c.state.Sync(ctx, 0), c.models.Sync(ctx)); err != nil {
			return nil, err
		}
		next, err := change(c)
		if next == nil || err != nil {
			return nil, err
		}
		if won, err := c.state.Commit(ctx, next, nil); err != nil {
			return nil, err
		} else if won {
			_, err := c.completeLive(ctx)
			return next, err
		}
	}
}

// Rollback publishes an earlier model under a new version, which it returns, and
// holds it until [Resume]. With rewind the learner also forgets every row since.
func Rollback(ctx context.Context, cfg *config.Config, version int64, rewind bool, log *slog.Logger) (int64, error) {
	m, err := amend(ctx, cfg, log, func(c *cluster) (*store.Manifest, error) {
		next := c.state.Head.Next()
		c.dropUnsent(next)
		var kept []int64
		for _, p := range next.History {
			kept = append(kept, p.Version.Version)
		}
		i := slices.Index(kept, version)
		if i < 0 {
			return nil, fmt.Errorf("version %d is not in the history, which holds %v", version, kept)
		}
		p := next.History[i]
		p.Created, p.RollbackOf = time.Now().UTC(), version
		next.Add(p, cfg.Publish.History)
		next.Held, next.Resumed = store.HeldByRollback, false
		if rewind {
			next.Checkpoint, next.Epoch, next.Rewinds = p.Checkpoint, "", next.Rewinds+1
		}
		return next, nil
	})
	if err != nil {
		return 0, err
	}
	return m.Sequence, nil
}

// Resume lets publishing go on, past the gate for once, and reports whether
// anything was holding it.
func Resume(ctx context.Context, cfg *config.Config, log *slog.Logger) (held bool, err error) {
	_, err = amend(ctx, cfg, log, func(c *cluster) (*store.Manifest, error) {
		if c.state.Head.Held == "" {
			return nil, nil
		}
		held = true
		next := c.state.Head.Next()
		next.Held, next.Resumed, next.Covered = "", true, false
		return next, nil
	})
	return held, err
}

// Reset drops the learner and its history, and returns the name of the new
// lineage. The live model stays until that lineage publishes its first.
func Reset(ctx context.Context, cfg *config.Config, log *slog.Logger) (string, error) {
	m, err := amend(ctx, cfg, log, func(c *cluster) (*store.Manifest, error) { return c.fresh(), nil })
	if err != nil {
		return "", err
	}
	return m.Lineage, nil
}
