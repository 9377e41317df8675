package stages

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/recall"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/predict/live"
	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/source"
	"github.com/etastream/etastream/stages/internal/store"
	"github.com/etastream/etastream/stages/internal/worker"
)

// Run is one worker of a job. When ctx ends it saves and returns nil. With
// untilEnd it also returns once a model covers the input's end as of start-up.
func Run(ctx context.Context, cfg *config.Config, untilEnd bool, m *monitor.Monitor, log *slog.Logger) error {
	defer m.Report(log)()
	session, err := store.Open(ctx, cfg, true, log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer session.Client.Close()
	m.WatchBroker(session.Client.Away)
	input, err := source.Await(ctx, cfg, session.Client, untilEnd, log)
	if err == nil {
		err = checkScores(ctx, cfg, session.Client)
	}
	if err == nil {
		err = session.Begin(ctx)
	}
	if err != nil {
		return unlessStopped(ctx, err)
	}
	member := kafka.GroupConfig{Group: cfg.Kafka.Group, Topic: cfg.Kafka.Input, SessionTimeout: cfg.Kafka.SessionTimeout}
	group, err := session.Client.Join(ctx, member)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if cfg.HTTP.Predict { // the live model may read a history though this config has none
		defer serveHistory(ctx, session.Client, m.Live, log)()
	}
	gate := publish.Gate{On: cfg.Publish.Gate, Live: m.Live, Log: log}
	return worker.Run(ctx, cfg, worker.Parts{
		// Partitions are fetched, decoded and interleaved into messages.
		Input: input,
		// Their rows pass the chain that internal/flow/flow.go shows, and the bad ones are set aside.
		Rejects: feed.NewRejects(cfg, session.Client, log),
		// The chain and its positions are committed together to the state topic.
		Session: session,
		// Then its model passes the gate, and goes to the model topic.
		Publisher: publish.New(cfg, session, gate, log),
		Monitor:   m,
	}, group, log)
}

// serveHistory keeps the history that /predict reads up to date, until it is stopped.
func serveHistory(ctx context.Context, client *kafka.Client, model *live.Holder, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		follower := recall.Follower{Client: client, Log: log}
		defer follower.Close()
		for ctx.Err() == nil {
			if err := follower.Run(ctx, model.Get, model.Serve, model.Refuse); err != nil {
				model.Refuse(err)
				time.Sleep(50 * time.Millisecond)
			}
		}
	})
	return func() { cancel(); running.Wait() }
}

// unlessStopped drops the error of a start that was cut short, before any row was read.
func unlessStopped(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
