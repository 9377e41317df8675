package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
)

// CheckCompacted checks that a topic is fit to hold state. Settings that could
// lose data give an error, and those that only let it grow give warnings, as does
// having no right to read them. Each says how to put things right.
func (c *Client) CheckCompacted(ctx context.Context, topic string) (warnings []string, err error) {
	partitions, err := c.Partitions(ctx, topic)
	if err != nil {
		return nil, err
	}
	var cfg topicConfig
	op := operation{what: fmt.Sprintf("read the settings of topic %q", topic)}
	err = c.retry(ctx, op, func(ctx context.Context) (err error) {
		cfg, err = c.topicConfig(ctx, topic)
		return err
	})
	var hazards []string
	switch {
	case isAny(err, kafkago.TopicAuthorizationFailed, kafkago.ClusterAuthorizationFailed):
		warnings = []string{"its settings cannot be checked: allow this user DescribeConfigs on it, or make sure that it has cleanup.policy=compact"}
	case err != nil:
		return nil, err
	default:
		hazards, warnings = cfg.hazards(), cfg.growth()
	}
	for i, w := range warnings {
		warnings[i] = fmt.Sprintf("topic %q: %s", topic, w)
	}
	if partitions != 1 {
		hazards = append(hazards, fmt.Sprintf("it has %d partitions, which have no common order: create it again with one", partitions))
	}
	if len(hazards) > 0 {
		return warnings, fmt.Errorf("topic %q could lose data: %s", topic, strings.Join(hazards, "; "))
	}
	return warnings, nil
}

// topicConfig holds a topic's effective settings.
type topicConfig map[string]string

func (c *Client) topicConfig(ctx context.Context, topic string) (topicConfig, error) {
	addr, err := c.leader(ctx, topic, 0)
	if err != nil {
		return nil, err
	}
	res, err := exchange[*describeconfigs.Response](ctx, c, addr, 0, &describeconfigs.Request{
		Resources: []describeconfigs.RequestResource{{ResourceType: int8(kafkago.ResourceTypeTopic), ResourceName: topic}},
	})
	if err != nil {
		return nil, err
	}
	if len(res.Resources) != 1 {
		return nil, errIncomplete
	}
	cfg := topicConfig{}
	for _, entry := range res.Resources[0].ConfigEntries {
		cfg[entry.ConfigName] = entry.ConfigValue
	}
	return cfg, brokerError(res.Resources[0].ErrorCode, res.Resources[0].ErrorMessage)
}

func (t topicConfig) cleansBy(policy string) bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(t["cleanup.policy"], " ", ""), ","), policy)
}

// number returns fallback for a setting that the broker does not report.
func (t topicConfig) number(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(t[key], 10, 64); err == nil {
		return n
	}
	return fallback
}

func (t topicConfig) hazards() (found []string) {
	if t.cleansBy("delete") && (t.number("retention.ms", 0) >= 0 || t.number("retention.bytes", -1) >= 0) {
		found = append(found, fmt.Sprintf("cleanup.policy=%s deletes records by age or size: set cleanup.policy=compact", t["cleanup.policy"]))
	}
	if n := t.number("max.message.bytes", maxBatchBytes); n < maxBatchBytes {
		found = append(found, fmt.Sprintf("max.message.bytes=%d refuses writes of 1 MB: set max.message.bytes=1048588", n))
	}
	return found
}

func (t topicConfig) growth() (found []string) {
	const largeSegment, hourMs = 128 << 20, 3_600_000
	if !t.cleansBy("compact") {
		if len(t.hazards()) > 0 {
			return nil
		}
		return []string{"it is not compacted, so it grows for ever: set cleanup.policy=compact"}
	}
	if n := t.number("segment.bytes", 0); n > largeSegment && t.number("segment.ms", hourMs+1) > hourMs {
		found = append(found, fmt.Sprintf("segment.bytes=%d leaves that much uncompacted, which slows start-up: set segment.bytes=16777216", n))
	}
	if n := t.number("min.compaction.lag.ms", 0); n > hourMs {
		found = append(found, fmt.Sprintf("min.compaction.lag.ms=%d delays compaction, which slows start-up: set min.compaction.lag.ms=0", n))
	}
	return found
}
