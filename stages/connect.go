package stages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
)

func connect(ctx context.Context, cfg *config.Config, log *slog.Logger) (*kafka.Client, error) {
	k := &cfg.Kafka
	tls, tlsErr := k.TLS.Load()
	password, err := k.SASL.Password()
	if err := errors.Join(tlsErr, err); err != nil {
		return nil, err
	}
	return kafka.Connect(ctx, kafka.Config{
		Brokers: k.Brokers, TLS: tls, Log: log,
		SASL: kafka.SASL{Mechanism: k.SASL.Mechanism, Username: k.SASL.Username, Password: password},
	})
}

// ensureTopic creates a missing topic if the config allows it.
func ensureTopic(ctx context.Context, client *kafka.Client, cfg *config.Config, spec kafka.TopicSpec) error {
	_, err := client.Partitions(ctx, spec.Name)
	switch {
	case !errors.Is(err, kafka.ErrNoTopic):
		return err
	case !cfg.Kafka.CreateTopics:
		return fmt.Errorf("%w, and kafka.create_topics is false; 'pipeline check --connect' prints what to create", err)
	}
	return client.CreateTopic(ctx, spec)
}

// ownTopics lists the topics that a job writes.
func ownTopics(cfg *config.Config) []kafka.TopicSpec {
	return []kafka.TopicSpec{
		{Name: cfg.Kafka.Models, Compacted: true},
		{Name: cfg.Kafka.State, Compacted: true},
		{Name: cfg.Kafka.Rejects},
	}
}

// checkSettings refuses a topic whose settings could lose what the job stores.
func checkSettings(ctx context.Context, client *kafka.Client, spec kafka.TopicSpec, log *slog.Logger) error {
	if !spec.Compacted {
		return nil
	}
	warnings, err := client.CheckCompacted(ctx, spec.Name)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	return err
}
