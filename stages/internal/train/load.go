package train

import (
	"context"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// Spec returns the part of a config that a learner takes.
func Spec(cfg *config.Config) learn.Spec {
	return learn.Spec{Data: cfg.Data, Kernels: cfg.Kernels, MKL: cfg.MKL, Envelope: cfg.Kafka.Envelope}
}

// Load returns the head's learner, together with that head. It fills in where the
// source's parts come from.
func Load(ctx context.Context, cfg *config.Config, state *store.State, from learn.Source, log *slog.Logger) (l *learn.Learner, head *store.Manifest, err error) {
	err = state.Load(ctx, func(m *store.Manifest, read func(string) ([]byte, error)) (err error) {
		if err := m.Compare(cfg).Err(); err != nil {
			return err
		}
		head, from.Root, from.Read = m, m.Checkpoint.Root, read
		l, err = learn.Load(Spec(cfg), log, from)
		return err
	})
	return l, head, err
}
