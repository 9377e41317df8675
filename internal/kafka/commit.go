package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
	"github.com/segmentio/kafka-go/protocol/offsetfetch"
)

// Commit stores, by partition, the next offset to read. It waits out rebalances
// until ctx ends, and does not check that the partitions are this member's.
func (g *Group) Commit(ctx context.Context, offsets map[int]int64) error {
	if len(offsets) == 0 {
		return nil
	}
	topic := offsetcommit.RequestTopic{Name: g.cfg.Topic}
	for p, offset := range offsets {
		topic.Partitions = append(topic.Partitions,
			offsetcommit.RequestPartition{PartitionIndex: int32(p), CommittedOffset: offset, CommittedLeaderEpoch: -1})
	}
	op := operation{what: fmt.Sprintf("commit offsets of topic %q in group %q", g.cfg.Topic, g.cfg.Group)}
	return g.client.retry(ctx, op, func(ctx context.Context) error {
		for {
			if gen := g.current.Load(); gen != nil {
				if err := g.commit(ctx, gen, topic); !staleMember(err) {
					return err
				}
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-g.done:
				return permanent(g.err)
			case <-time.After(5 * minBackoff):
			}
		}
	})
}

func (g *Group) commit(ctx context.Context, gen *generation, topic offsetcommit.RequestTopic) error {
	res, err := toCoordinator[*offsetcommit.Response](ctx, g.client, g.cfg.Group, 0, &offsetcommit.Request{
		GroupID:         g.cfg.Group,
		GenerationID:    gen.id,
		MemberID:        gen.member,
		RetentionTimeMs: -1,
		Topics:          []offsetcommit.RequestTopic{topic},
	})
	if err != nil {
		return err
	}
	if len(res.Topics) != 1 {
		return errIncomplete
	}
	for _, p := range res.Topics[0].Partitions {
		if err := brokerError(p.ErrorCode, ""); err != nil {
			return fmt.Errorf("partition %d: %w", p.PartitionIndex, err)
		}
	}
	return nil
}

// Committed returns a group's offsets by partition, leaving out those that have none.
func (c *Client) Committed(ctx context.Context, group, topic string) (offsets map[int]int64, err error) {
	op := operation{what: fmt.Sprintf("read the offsets of topic %q in group %q", topic, group)}
	err = c.retry(ctx, op, func(ctx context.Context) (err error) {
		offsets, err = c.committed(ctx, group, topic)
		return err
	})
	return offsets, err
}

func (c *Client) committed(ctx context.Context, group, topic string) (map[int]int64, error) {
	leaders, err := c.lookUp(ctx, topic)
	if err != nil {
		return nil, err
	}
	asked := offsetfetch.RequestTopic{Name: topic}
	for p := range leaders {
		asked.PartitionIndexes = append(asked.PartitionIndexes, int32(p))
	}
	res, err := toCoordinator[*offsetfetch.Response](ctx, c, group, 0,
		&offsetfetch.Request{GroupID: group, Topics: []offsetfetch.RequestTopic{asked}})
	if err != nil {
		return nil, err
	}
	offsets := map[int]int64{}
	if err := brokerError(res.ErrorCode, ""); errors.Is(err, kafkago.GroupIdNotFound) {
		return offsets, nil
	} else if err != nil {
		return nil, err
	}
	for _, t := range res.Topics {
		for _, p := range t.Partitions {
			if err := brokerError(p.ErrorCode, ""); err != nil {
				return nil, fmt.Errorf("partition %d: %w", p.PartitionIndex, err)
			}
			if p.CommittedOffset >= 0 {
				offsets[int(p.PartitionIndex)] = p.CommittedOffset
			}
		}
	}
	return offsets, nil
}
