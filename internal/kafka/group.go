package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/heartbeat"
	"github.com/segmentio/kafka-go/protocol/joingroup"
	"github.com/segmentio/kafka-go/protocol/leavegroup"
	"github.com/segmentio/kafka-go/protocol/syncgroup"
)

const (
	defaultSessionTimeout = 10 * time.Second
	heartbeatEvery        = 500 * time.Millisecond
	watchEvery            = 2 * time.Second // between looks for added partitions
	leaveTimeout          = 2 * time.Second
	forever               = time.Duration(math.MaxInt64)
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
	assignments chan Assignment
	current     atomic.Pointer[generation] // nil while joining
	stop        context.CancelFunc
	done        chan struct{}
	err         error // why the membership ended; set before done is closed

	member string // belongs to run
}

type generation struct {
	id     int32
	member string
}

// Join returns at once and keeps a membership alive until [Group.Close], through
// outages of any length. The end of ctx does not end it, so that a worker that has
// been told to stop can still commit.
func (c *Client) Join(ctx context.Context, cfg GroupConfig) (*Group, error) {
	if cfg.Group == "" || cfg.Topic == "" || cfg.SessionTimeout < 0 {
		return nil, fmt.Errorf("join a group: it needs a name, a topic and a session timeout that is not negative, not %+v", cfg)
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("join group %q: %w", cfg.Group, err)
	}
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, defaultSessionTimeout)
	g := &Group{client: c, cfg: cfg, assignments: make(chan Assignment, 1), done: make(chan struct{})}
	ctx, g.stop = context.WithCancel(c.life)
	go g.run(ctx)
	return g, nil
}

// Assignments delivers the share of each generation, even if it equals the last:
// others may have held the partitions in between. Only the latest is kept, and the
// channel is never closed.
func (g *Group) Assignments() <-chan Assignment { return g.assignments }

// Close leaves the group, so that the others take over at once. It may be called twice.
func (g *Group) Close() {
	g.stop()
	<-g.done
}

func (g *Group) run(ctx context.Context) {
	defer close(g.done)
	for g.err == nil {
		g.err = g.serveGeneration(ctx)
	}
	if ctx.Err() == nil {
		g.publish(Assignment{Err: g.err})
	} else {
		g.err = errors.New("the group has been left")
	}
	g.leave()
}

func (g *Group) publish(a Assignment) {
	select {
	case <-g.assignments:
	default:
	}
	g.assignments <- a
}

// serveGeneration joins, and returns nil when it is time to join again.
func (g *Group) serveGeneration(ctx context.Context) error {
	var seen int
	op := operation{what: fmt.Sprintf("join group %q on topic %q", g.cfg.Group, g.cfg.Topic), patience: forever}
	err := g.client.retry(ctx, op, func(ctx context.Context) error {
		leaders, err := g.client.lookUp(ctx, g.cfg.Topic)
		if err != nil {
			return err
		}
		seen = len(leaders)
		return g.join(ctx, seen)
	})
	if err != nil {
		return err
	}
	defer g.current.Store(nil)
	return g.keepAlive(ctx, seen)
}

// join repeats the steps that the protocol expects to be repeated.
func (g *Group) join(ctx context.Context, partitions int) error {
	for {
		err := g.joinOnce(ctx, partitions)
		switch {
		case errors.Is(err, kafkago.UnknownMemberId):
			g.member = ""
		case errors.Is(err, kafkago.InvalidSessionTimeout):
			return fmt.Errorf("session timeout %v: %w", g.cfg.SessionTimeout, err)
		case errors.Is(err, kafkago.InconsistentGroupProtocol):
			return fmt.Errorf("another program is using this group: %w", err)
		case !staleMember(err) && !errors.Is(err, kafkago.MemberIDRequired):
			return err
		}
		sleep(ctx, minBackoff)
	}
}

func (g *Group) joinOnce(ctx context.Context, partitions int) error {
	timeout := g.cfg.SessionTimeout
	joined, err := toCoordinator[*joingroup.Response](ctx, g.client, g.cfg.Group, 2*timeout, &joingroup.Request{
		GroupID:          g.cfg.Group,
		MemberID:         g.member,
		SessionTimeoutMS: int32(timeout.Milliseconds()),
		// Members rejoin without waiting for their work, so a slow one is a dead one.
		RebalanceTimeoutMS: int32(timeout.Milliseconds()),
		ProtocolType:       protocolType,
		Protocols:          []joingroup.RequestProtocol{{Name: balancerName, Metadata: subscription(g.cfg.Topic, partitions)}},
	})
	if err != nil {
		return err
	}
	g.member = cmp.Or(joined.MemberID, g.member)
	if err := brokerError(joined.ErrorCode, ""); err != nil {
		return err
	}
	synced, err := toCoordinator[*syncgroup.Response](ctx, g.client, g.cfg.Group, timeout, &syncgroup.Request{
		GroupID:      g.cfg.Group,
		GenerationID: joined.GenerationID,
		MemberID:     g.member,
		ProtocolType: protocolType,
		ProtocolName: balancerName,
		Assignments:  balance(joined.Members), // only the leader is told the members
	})
	if err != nil {
		return err
	}
	if err := brokerError(synced.ErrorCode, ""); err != nil {
		return err
	}
	share, err := parseAssignment(synced.Assignments)
	if err != nil {
		return err
	}
	g.current.Store(&generation{id: joined.GenerationID, member: g.member})
	g.publish(share)
	return nil
}

// keepAlive sends heartbeats until the generation is over or the topic no longer
// has the number of partitions that this member joined with.
func (g *Group) keepAlive(ctx context.Context, partitions int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var resized atomic.Bool
	go func() { // apart from the heartbeats, which a slow broker elsewhere must not delay
		for sleep(ctx, watchEvery) {
			if leaders, err := g.client.lookUp(ctx, g.cfg.Topic); err == nil && len(leaders) != partitions {
				resized.Store(true)
			}
		}
	}()

	op := operation{what: fmt.Sprintf("heartbeat to group %q", g.cfg.Group), patience: forever}
	req := &heartbeat.Request{GroupID: g.cfg.Group, GenerationID: g.current.Load().id, MemberID: g.member}
	for !resized.Load() {
		sleep(ctx, min(heartbeatEvery, g.cfg.SessionTimeout/3))
		err := g.client.retry(ctx, op, func(ctx context.Context) error {
			res, err := toCoordinator[*heartbeatResponse](ctx, g.client, g.cfg.Group, 0, req)
			if err == nil {
				err = brokerError(res.ErrorCode, "")
			}
			if staleMember(err) {
				return permanent(err)
			}
			return err
		})
		if staleMember(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// leave tries once: if it fails, the session timeout does the same job.
func (g *Group) leave() {
	if g.member == "" {
		return
	}
	ctx, cancel := context.WithTimeout(g.client.life, leaveTimeout)
	defer cancel()
	_, err := toCoordinator[*leavegroup.Response](ctx, g.client, g.cfg.Group, 0, &leavegroup.Request{
		GroupID: g.cfg.Group,
		Members: []leavegroup.RequestMember{{MemberID: g.member}},
	})
	if err != nil {
		g.client.log.Debug("could not leave the group", "group", g.cfg.Group, "error", err)
	}
}

func toCoordinator[R protocol.Message](ctx context.Context, c *Client, group string, hold time.Duration, req protocol.Message) (res R, err error) {
	addr, err := c.coordinator(ctx, group)
	if err != nil {
		return res, err
	}
	return exchange[R](ctx, c, addr, hold, req)
}
