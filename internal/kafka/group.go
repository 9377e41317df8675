package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/kafka/fetch"
)

// GroupConfig names a consumer group and the topic that it shares out.
type GroupConfig struct {
	Group, Topic string
	// SessionTimeout is how long a silent member keeps its partitions. Zero means
	// 10 seconds. By default Apache Kafka refuses less than 6.
	SessionTimeout time.Duration
}

// Assignment is a member's share of the topic. It is advice, not a lock: a member
// that was paused goes on believing in it after others have taken over.
type Assignment struct {
	Partitions []int // sorted; may be empty
	Total      int   // the topic's partitions
	Err        error // if set, the membership has ended for good
}

// Group is a membership of a consumer group.
type Group struct {
	client      *Client
	cfg         GroupConfig
	member      *kgo.Client
	stop        context.CancelFunc
	assignments chan Assignment
	total       atomic.Int32
	latest      atomic.Pointer[Assignment]
	regrouped   atomic.Pointer[chan struct{}]
	ended       atomic.Pointer[error]
}

// Join keeps a membership alive until [Group.Close], through outages of any length. The
// end of ctx does not end it, so that a worker that has been told to stop can still commit.
func (c *Client) Join(ctx context.Context, cfg GroupConfig) (*Group, error) {
	total, err := c.Partitions(ctx, cfg.Topic)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(cfg.SessionTimeout, 10*time.Second)
	g := &Group{client: c, cfg: cfg, assignments: make(chan Assignment, 1)}
	g.total.Store(int32(total))
	g.latest.Store(&Assignment{Total: total})
	g.regrouped.Store(new(make(chan struct{})))
	ctx, g.stop = context.WithCancel(c.life)
	g.member, err = c.dial(kgo.WithContext(ctx),
		kgo.ConsumerGroup(cfg.Group), kgo.ConsumeTopics(cfg.Topic), kgo.DisableAutoCommit(),
		kgo.Balancers(balancer{g}), kgo.WithHooks(balancer{g}),
		// Members rejoin without waiting for their work, so a slow one is a dead one.
		kgo.SessionTimeout(timeout), kgo.RebalanceTimeout(timeout), kgo.HeartbeatInterval(min(500*time.Millisecond, timeout/3)),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(2*time.Second), // to notice added partitions
	)
	if err != nil {
		return nil, fmt.Errorf("join group %q: %w", cfg.Group, err)
	}
	return g, nil
}

// Assignments delivers the share of each generation, even if it equals the last:
// others may have held the partitions in between. Only the latest is kept, and the
// channel is never closed.
func (g *Group) Assignments() <-chan Assignment { return g.assignments }

// Latest returns the share of the last generation, whether it has been delivered or not.
func (g *Group) Latest() Assignment { return *g.latest.Load() }

// Regrouped returns a channel that is closed at the next generation.
func (g *Group) Regrouped() <-chan struct{} { return *g.regrouped.Load() }

func (g *Group) publish(a Assignment) {
	defer close(*g.regrouped.Swap(new(make(chan struct{}))))
	g.latest.Store(&a)
	select {
	case <-g.assignments:
	default:
	}
	g.assignments <- a
}

// Close leaves the group, so that the others take over at once. It tries only briefly,
// since the session timeout does the same job. It may be called twice.
func (g *Group) Close() {
	g.ended.CompareAndSwap(nil, new(errors.New("the group has been left")))
	id, _ := g.member.GroupMetadata()
	g.stop() // its own leave would wait for a join in progress
	ctx, cancel := context.WithTimeout(g.client.life, 2*time.Second)
	defer cancel()
	g.member.Close()
	if id != "" {
		leave := kmsg.LeaveGroupRequest{Group: g.cfg.Group, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}}
		_, _ = leave.RequestWith(ctx, g.client.admin)
	}
}

// Commit stores, by partition, the next offset to read. It waits out rebalances
// until ctx ends, and does not check that the partitions are this member's.
func (g *Group) Commit(ctx context.Context, offsets map[int]int64) error {
	topic := kmsg.OffsetCommitRequestTopic{Topic: g.cfg.Topic}
	for p, offset := range offsets {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(p), Offset: offset, LeaderEpoch: -1})
	}
	op := operation{what: fmt.Sprintf("commit offsets of topic %q in group %q", g.cfg.Topic, g.cfg.Group)}
	return g.client.retry(ctx, op, func(ctx context.Context) error {
		for len(offsets) > 0 {
			if ended := g.ended.Load(); ended != nil {
				return permanent(*ended)
			}
			err := g.commit(ctx, topic)
			if !staleMember(err) {
				return err
			}
			if !Sleep(ctx, 5*minBackoff) {
				return err
			}
		}
		return nil
	})
}

func (g *Group) commit(ctx context.Context, topic kmsg.OffsetCommitRequestTopic) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.MemberID, req.Generation = g.member.GroupMetadata()
	if req.Generation < 0 {
		return kerr.RebalanceInProgress
	}
	at, err := g.client.routes.locate(ctx, topic.Topic, 0)
	if err != nil {
		return err
	}
	topic.TopicID = at.TopicID
	req.Group, req.Topics = g.cfg.Group, []kmsg.OffsetCommitRequestTopic{topic}
	res, err := req.RequestWith(ctx, g.client.admin)
	if err != nil || len(res.Topics) != 1 {
		return cmp.Or(err, fetch.ErrIncomplete)
	}
	for _, p := range res.Topics[0].Partitions {
		err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
	}
	return err
}

// HasMembers reports whether anyone is in a group.
func (c *Client) HasMembers(ctx context.Context, group string) (has bool, err error) {
	err = c.retry(ctx, operation{what: fmt.Sprintf("describe group %q", group)}, func(ctx context.Context) error {
		res, err := (&kmsg.DescribeGroupsRequest{Groups: []string{group}}).RequestWith(ctx, c.admin)
		if err != nil || len(res.Groups) != 1 {
			return cmp.Or(err, fetch.ErrIncomplete)
		}
		has = len(res.Groups[0].Members) > 0
		if res.Groups[0].ErrorCode == kerr.GroupIDNotFound.Code {
			return nil
		}
		return kerr.ErrorForCode(res.Groups[0].ErrorCode)
	})
	return has, err
}

// Committed returns a group's offsets by partition, leaving out those that have none.
func (c *Client) Committed(ctx context.Context, group, topic string) (offsets map[int]int64, err error) {
	op := operation{what: fmt.Sprintf("read the offsets of topic %q in group %q", topic, group)}
	err = c.retry(ctx, op, func(ctx context.Context) error {
		r, err := c.routes.lookUp(ctx, topic)
		if err != nil {
			return err
		}
		asked := kmsg.OffsetFetchRequestTopic{Topic: topic}
		for _, p := range r.Partitions {
			asked.Partitions = append(asked.Partitions, p.Partition)
		}
		res, err := (&kmsg.OffsetFetchRequest{Group: group, Topics: []kmsg.OffsetFetchRequestTopic{asked}}).RequestWith(ctx, c.admin)
		offsets = map[int]int64{}
		if err != nil || res.ErrorCode == kerr.GroupIDNotFound.Code {
			return err
		}
		err = kerr.ErrorForCode(res.ErrorCode)
		for _, t := range res.Topics {
			for _, p := range t.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				if p.Offset >= 0 {
					offsets[int(p.Partition)] = p.Offset
				}
			}
		}
		return err
	})
	return offsets, err
}
