package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/kafka/fetch"
)

// TopicSpec describes a topic to create.
type TopicSpec struct {
	Name       string
	Partitions int  // zero means one
	Compacted  bool // keep the last record of each key for ever, and little else
	Fleeting   bool // keep records only for some minutes
}

// Settings returns those that it is created with, besides the replication.
func (s TopicSpec) Settings() []string {
	switch {
	case s.Compacted:
		return CompactSettings
	case s.Fleeting:
		return fleetingSettings
	}
	return nil
}

// fleetingSettings leave a reader some hundreds of megabytes, or ten minutes.
var fleetingSettings = []string{"cleanup.policy=delete", "segment.bytes=52428800", "segment.ms=14400000", "retention.ms=600000", "retention.bytes=524288000"}

// CompactSettings keep a busy topic small, as far as Confluent Cloud allows. Kafka never
// compacts the active segment, which by default closes only at 1 GiB or after a week. A
// reader that takes longer than delete.retention.ms to cross the topic may miss tombstones.
var CompactSettings = []string{"cleanup.policy=compact", "segment.bytes=52428800", "segment.ms=14400000", "delete.retention.ms=600000"}

// Partitions asks a broker how many partitions a topic has. It never creates the
// topic, and wraps [ErrNoTopic] if there is none.
func (c *Client) Partitions(ctx context.Context, topic string) (int, error) {
	r, err := c.describe(ctx, topic)
	if err != nil {
		return 0, err
	}
	return len(r.Partitions), nil
}

func (c *Client) describe(ctx context.Context, topic string) (r *fetch.Topic, err error) {
	// A missing topic is an everyday answer here, so it is doubted only briefly.
	op := operation{what: fmt.Sprintf("look up topic %q", topic), grace: 100 * time.Millisecond}
	err = c.retry(ctx, op, func(ctx context.Context) (err error) {
		r, err = c.routes.lookUp(ctx, topic)
		return err
	})
	return r, err
}

// replication returns the replicas that a topic should have, and how many must be in sync.
func (c *Client) replication() (replicas, inSync int) {
	replicas = cmp.Or(c.cfg.Replicas, max(min(len(c.routes.addresses()), 3), c.cfg.MinInSync))
	return replicas, cmp.Or(c.cfg.MinInSync, min(max(replicas-1, 1), 2))
}

// CreateTopic returns once every partition is being served. A topic that exists is left
// as it is, and needs no right to create.
func (c *Client) CreateTopic(ctx context.Context, spec TopicSpec) error {
	op := operation{what: fmt.Sprintf("create topic %q", spec.Name), grace: c.cfg.Patience}
	err := c.retry(ctx, op, func(ctx context.Context) error {
		if _, err := c.routes.lookUp(ctx, spec.Name); !errors.Is(err, ErrNoTopic) {
			return err
		}
		return c.create(ctx, spec, false)
	})
	if err != nil {
		return err
	}
	op.quiet = true // a new topic's leaders take a moment
	return c.retry(ctx, op, func(ctx context.Context) error {
		r, err := c.routes.lookUp(ctx, spec.Name)
		for p := 0; err == nil && p < len(r.Partitions); p++ {
			var at fetch.Partition
			if at, err = c.routes.locate(ctx, spec.Name, p); err == nil {
				_, err = fetch.End(ctx, c.admin, at)
			}
		}
		return err
	})
}

// TryCreate reports why a topic could not be created, without creating it.
func (c *Client) TryCreate(ctx context.Context, spec TopicSpec) error {
	op := operation{what: fmt.Sprintf("create topic %q", spec.Name)}
	return c.retry(ctx, op, func(ctx context.Context) error { return c.create(ctx, spec, true) })
}

func (c *Client) create(ctx context.Context, spec TopicSpec, trial bool) error {
	replicas, inSync := c.replication()
	settings := spec.Settings()
	err := c.createWith(ctx, spec, replicas, append(slices.Clip(settings), "min.insync.replicas="+strconv.Itoa(inSync)), trial)
	if isAny(err, kerr.PolicyViolation, kerr.InvalidConfig) { // hosted clusters often fix or bound the settings
		c.cfg.Log.Warn("the broker refused the segment settings or the replication; using its own", "topic", spec.Name, "error", err)
		err = c.createWith(ctx, spec, -1, settings[:min(len(settings), 1)], trial)
	}
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return fmt.Errorf("%w; create the topic beforehand, or allow this user Create on it", err)
	}
	return err
}

func (c *Client) createWith(ctx context.Context, spec TopicSpec, replicas int, settings []string, trial bool) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: spec.Name, NumPartitions: int32(cmp.Or(spec.Partitions, 1)), ReplicationFactor: int16(replicas)}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, ValidateOnly: trial}
	req.TimeoutMillis = int32(c.timeout.Milliseconds() / 2)
	res, err := req.RequestWith(ctx, c.admin)
	if err != nil || len(res.Topics) != 1 {
		return cmp.Or(err, fetch.ErrIncomplete)
	}
	return brokerError(res.Topics[0].ErrorCode, res.Topics[0].ErrorMessage)
}
