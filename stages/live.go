package stages

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/recall"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/store"
)

// Live returns the live model. With history set it also returns the job's holds
// and history, if it may read the state topic. If only the history that the model reads is
// not whole, the rest comes with that error.
func Live(ctx context.Context, cfg *config.Config, history bool, log *slog.Logger) (file schemas.File, job *report.Job, err error) {
	client, err := connectToModels(ctx, cfg, log)
	if err != nil {
		return file, nil, err
	}
	defer client.Close()
	models, err := store.OpenModels(ctx, client, cfg.Kafka.Models)
	if err == nil {
		file, err = models.Read(ctx, "", 0)
	}
	if err != nil {
		return file, nil, err
	}
	var historyErr error
	file.History, historyErr = historyOf(ctx, client, file, log)
	if !history {
		return file, nil, historyErr
	}
	state, err := store.OpenState(ctx, client, cfg.Kafka.State)
	if err != nil || state.Head == nil {
		log.Warn("the job's history is not available", "cause", err)
		return file, nil, historyErr
	}
	m := state.Head.Next()
	models.DropUnsent(m)
	job = m.Job()
	job.Troubles = append([]schemas.Trouble{}, m.Troubles...)
	return file, job, historyErr
}

// Kept is Live for any version of the live lineage that is kept and can be served. A model
// that reads a history comes with the present one. The job is nil without the state topic.
func Kept(ctx context.Context, cfg *config.Config, version int64, log *slog.Logger) (file schemas.File, job *report.Job, err error) {
	client, err := connectToModels(ctx, cfg, log)
	if err != nil {
		return file, nil, err
	}
	defer client.Close()
	models, err := store.OpenModels(ctx, client, cfg.Kafka.Models)
	if err != nil {
		return file, nil, err
	}
	lineage, live := models.Live()
	if live == 0 {
		return file, nil, store.ErrNoModel
	}
	kept := models.Versions(lineage)
	var readErr error
	if slices.Contains(kept, version) {
		file, readErr = readVersion(ctx, client, models, lineage, version, log)
	}

	// The state is read last, because a model is marked as outdated before its sums leave the history.
	state, stateErr := store.OpenState(ctx, client, cfg.Kafka.State)
	if stateErr != nil || state.Head == nil || state.Head.Lineage != lineage {
		if !slices.Contains(kept, version) {
			return file, nil, notKept(version, kept)
		}
		if file.History != nil && version != live {
			log.Warn("without the job's state, it is not known whether the history still has all the sums that this version reads", "cause", stateErr)
		}
		return file, nil, readErr
	}
	m := state.Head.Next()
	// This drops the models that were never sent, and those sent since the model topic was read.
	m.History = slices.DeleteFunc(m.History, func(p store.Published) bool { return !slices.Contains(kept, p.Version) })
	if err := checkServable(m.History, version); err != nil {
		return schemas.File{}, nil, err
	}
	return file, m.Job(), readErr
}

func readVersion(
	ctx context.Context, client *kafka.Client, models *store.Models, lineage string, version int64, log *slog.Logger,
) (schemas.File, error) {
	file, err := models.Read(ctx, lineage, version)
	if err != nil {
		return file, err
	}
	file.History, err = historyOf(ctx, client, file, log)
	return file, err
}

// checkServable says why a version is not among the models of a history that can be served.
func checkServable(history []store.Published, version int64) error {
	var servable []int64
	outdated := false
	for _, p := range history {
		if !p.Outdated {
			servable = append(servable, p.Version)
		} else if p.Version == version {
			outdated = true
		}
	}
	if outdated {
		return fmt.Errorf("version %d is from before a change of the history's plan, and sums that it reads have been dropped: "+
			"the versions that can be served are %v", version, servable)
	}
	if !slices.Contains(servable, version) {
		return notKept(version, servable)
	}
	return nil
}

func notKept(version int64, kept []int64) error {
	return fmt.Errorf("version %d is not kept: the versions that are kept are %v", version, kept)
}

// historyOf returns the history that a model reads, or nil.
func historyOf(ctx context.Context, client *kafka.Client, file schemas.File, log *slog.Logger) ([]byte, error) {
	if u, err := schemas.DecodeUpdate(file.Update); err != nil || u.HistoryTopic == "" {
		return nil, err
	}
	p, err := predict.Open(file)
	if err != nil {
		return nil, err
	}
	follower := recall.Follower{Client: client, Log: log}
	defer follower.Close()
	p, err = follower.Give(ctx, p)
	if err != nil || p.History == nil {
		return nil, err
	}
	return p.History.Bytes(), nil
}

// connectToModels returns a client of a cluster that has the job's model topic.
func connectToModels(ctx context.Context, cfg *config.Config, log *slog.Logger) (*kafka.Client, error) {
	client, err := topics.Connect(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	if _, err := client.Partitions(ctx, cfg.Kafka.Models); err != nil {
		client.Close()
		return nil, fmt.Errorf("%w; has the job been run?", err)
	}
	return client, nil
}
