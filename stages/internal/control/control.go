// Package control reads and steers a job's stored state, from outside the job.
package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/recall"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/store"
)

// Live carries out stages.Live.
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
	if err == nil {
		file.History, err = pastOf(ctx, client, file, log)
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
	models.DropUnsent(m)
	return file, m.Job(), nil
}

// pastOf returns the history that a model reads, or nil.
func pastOf(ctx context.Context, client *kafka.Client, file schemas.File, log *slog.Logger) ([]byte, error) {
	if u, err := schemas.DecodeUpdate(file.Update); err != nil || u.HistoryTopic == "" {
		return nil, err
	}
	p, err := predict.Open(file)
	if err == nil {
		p, err = (&recall.Follower{Client: client, Log: log}).Give(ctx, p)
	}
	if err != nil || p.History == nil {
		return nil, err
	}
	return p.History.Bytes(), nil
}

// amend commits a change to the head, trying again while workers commit theirs,
// and returns the manifest that counts. A running job takes it up within a second.
func amend(ctx context.Context, cfg *config.Config, log *slog.Logger, change func(s *store.Session) (*store.Manifest, error)) (*store.Manifest, error) {
	s, err := store.Open(ctx, cfg, false, log)
	if err != nil {
		return nil, err
	}
	defer s.Client.Close()
	if s.State.Head == nil {
		return nil, fmt.Errorf("there is no state on %s; has the job been run?", cfg.Kafka.State)
	}
	for {
		if err := errors.Join(s.State.Sync(ctx, 0), s.Models.Sync(ctx)); err != nil {
			return nil, err
		}
		next, err := change(s)
		if next == nil || err != nil {
			return nil, err
		}
		if won, err := s.State.Commit(ctx, next, nil); err != nil {
			return nil, err
		} else if won {
			_, err := s.CompleteLive(ctx)
			return next, err
		}
	}
}

// Rollback carries out stages.Rollback.
func Rollback(ctx context.Context, cfg *config.Config, version int64, rewind bool, log *slog.Logger) (int64, error) {
	m, err := amend(ctx, cfg, log, func(s *store.Session) (*store.Manifest, error) {
		next := s.State.Head.Next()
		s.Models.DropUnsent(next)
		var kept []int64
		for _, p := range next.History {
			kept = append(kept, p.Version)
		}
		i := slices.Index(kept, version)
		if i < 0 {
			return nil, fmt.Errorf("version %d is not in the history, which holds %v", version, kept)
		}
		p := next.History[i]
		if rewind && p.Checkpoint.Root == "" {
			return nil, fmt.Errorf("version %d is from before a retraining, so its learner is gone: roll back without --rewind", version)
		}
		p.Created, p.RollbackOf = time.Now().UTC(), version
		next.Add(p, cfg.Publish.History)
		next.Held, next.Resumed = store.HeldByRollback, false
		if rewind && next.Stream.Root != "" { // the join is not rewound, and has its own stretch to read again
			if p.Checkpoint.Replay = nil; next.Checkpoint.Replay != nil {
				p.Checkpoint.Replay = &store.Replay{From: next.Checkpoint.Replay.From, To: next.Checkpoint.Replay.To, Unlearned: true}
			}
		}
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

// Resume carries out stages.Resume.
func Resume(ctx context.Context, cfg *config.Config, log *slog.Logger) (held bool, err error) {
	_, err = amend(ctx, cfg, log, func(s *store.Session) (*store.Manifest, error) {
		if s.State.Head.Held == "" {
			return nil, nil
		}
		held = true
		next := s.State.Head.Next()
		next.Held, next.Resumed, next.Covered = "", true, false
		return next, nil
	})
	return held, err
}

// Reset carries out stages.Reset.
func Reset(ctx context.Context, cfg *config.Config, log *slog.Logger) (string, error) {
	m, err := amend(ctx, cfg, log, func(s *store.Session) (*store.Manifest, error) { return s.Fresh(), nil })
	if err != nil {
		return "", err
	}
	return m.Lineage, nil
}
