// Package topics is what every command that talks to Kafka does with a config:
// connecting, making topics, and setting bad messages aside.
package topics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
)

// Connect reads the secrets and connects.
func Connect(ctx context.Context, cfg *config.Config, log *slog.Logger) (*kafka.Client, error) {
	k := &cfg.Kafka
	tls, tlsErr := k.TLS.Load()
	sasl, err := signIn(k.SASL)
	if err := errors.Join(tlsErr, err); err != nil {
		return nil, err
	}
	return kafka.Connect(ctx, kafka.Config{Brokers: k.Brokers, TLS: tls, SASL: sasl, Log: log, Replicas: k.Replicas, MinInSync: k.MinInSync})
}

// Ensure creates a missing topic if the config allows it.
func Ensure(ctx context.Context, client *kafka.Client, cfg *config.Config, spec kafka.TopicSpec) error {
	_, err := client.Partitions(ctx, spec.Name)
	switch {
	case !errors.Is(err, kafka.ErrNoTopic):
		return err
	case !cfg.Kafka.CreateTopics:
		return fmt.Errorf("%w, and kafka.create_topics is false; 'pipeline check --connect' prints what to create", err)
	}
	return client.CreateTopic(ctx, spec)
}
