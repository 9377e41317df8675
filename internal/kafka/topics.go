package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createtopics"
	"github.com/segmentio/kafka-go/protocol/metadata"
)

// TopicSpec describes a topic to create.
type TopicSpec struct {
	Name       string
	Partitions int  // zero means one
	Compacted  bool // keep the last record of each key for ever, and little else
}

var compactPolicy = []createtopics.RequestConfig{{Name: "cleanup.policy", Value: "compact"}}

// compactTuning keeps a busy topic small. Kafka never compacts the active segment,
// which by default closes only at 1 GiB or after a week.
var compactTuning = []createtopics.RequestConfig{
	{Name: "segment.bytes", Value: "16777216"},
	{Name: "segment.ms", Value: "60000"},
	{Name: "min.cleanable.dirty.ratio", Value: "0.1"},
	{Name: "min.compaction.lag.ms", Value: "0"},
	// A reader that takes longer than this to cross the topic may miss tombstones.
	{Name: "delete.retention.ms", Value: "600000"},
	{Name: "max.message.bytes", Value: "1048588"},
}

// Partitions asks a broker how many partitions a topic has. It never creates the
// topic, and wraps [ErrNoTopic] if there is none.
func (c *Client) Partitions(ctx context.Context, topic string) (n int, err error) {
	// A missing topic is an everyday answer here, so it is doubted only briefly.
	op := operation{what: fmt.Sprintf("look up topic %q", topic), grace: 100 * time.Millisecond}
	err = c.retry(ctx, op, func(ctx context.Context) error {
		leaders, err := c.lookUp(ctx, topic)
		n = len(leaders)
		return err
	})
	return n, err
}

// CreateTopic creates a topic with the broker's default replication, and returns
// once every partition is being served. A topic that exists is left as it is, and
// needs no right to create.
func (c *Client) CreateTopic(ctx context.Context, spec TopicSpec) error {
	op := operation{what: fmt.Sprintf("create topic %q", spec.Name), grace: c.patience}
	err := c.retry(ctx, op, func(ctx context.Context) error {
		if _, err := c.lookUp(ctx, spec.Name); !errors.Is(err, ErrNoTopic) {
			return err
		}
		if !spec.Compacted {
			return c.create(ctx, spec, nil)
		}
		err := c.create(ctx, spec, slices.Concat(compactPolicy, compactTuning))
		if isAny(err, kafkago.PolicyViolation, kafkago.InvalidConfiguration) {
			// Hosted clusters often fix or bound the segment settings.
			c.log.Warn("the broker refused the segment settings; using its own", "topic", spec.Name, "error", err)
			return c.create(ctx, spec, compactPolicy)
		}
		return err
	})
	if err != nil {
		return err
	}
	op.quiet = true // a new topic's leaders take a moment
	return c.retry(ctx, op, func(ctx context.Context) error {
		leaders, err := c.lookUp(ctx, spec.Name)
		for p := 0; err == nil && p < len(leaders); p++ {
			_, err = c.listOffset(ctx, spec.Name, p, kafkago.LastOffset)
		}
		return err
	})
}

func (c *Client) create(ctx context.Context, spec TopicSpec, configs []createtopics.RequestConfig) error {
	asked := c.routes.anyBroker()
	cluster, err := c.metadataFrom(ctx, asked, &metadata.Request{TopicNames: []string{}})
	if err != nil {
		return err
	}
	controller := cmp.Or(addressOf(cluster, cluster.ControllerID), asked)
	res, err := exchange[*createtopics.Response](ctx, c, controller, 0, &createtopics.Request{
		TimeoutMs: int32(c.timeout.Milliseconds() / 2),
		Topics: []createtopics.RequestTopic{{
			Name: spec.Name, NumPartitions: int32(cmp.Or(spec.Partitions, 1)), ReplicationFactor: -1, Configs: configs,
		}},
	})
	if err != nil {
		return err
	}
	if len(res.Topics) != 1 {
		return errIncomplete
	}
	switch err := brokerError(res.Topics[0].ErrorCode, res.Topics[0].ErrorMessage); {
	case errors.Is(err, kafkago.TopicAlreadyExists):
		return nil
	case isAny(err, kafkago.TopicAuthorizationFailed, kafkago.ClusterAuthorizationFailed):
		return fmt.Errorf("%w; create the topic beforehand, or allow this user Create on it", err)
	default:
		return err
	}
}
