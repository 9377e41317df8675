package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"github.com/segmentio/kafka-go/protocol/metadata"
)

// routes remembers which broker serves what, until a call fails.
type routes struct {
	seeds        []string
	leaders      sync.Map // topic → []string, by partition; "" where there is no leader
	coordinators sync.Map // group → string

	mu        sync.Mutex
	brokers   []string // as last advertised
	preferred string   // the broker to ask for metadata
}

func (r *routes) forget() {
	r.leaders.Clear()
	r.coordinators.Clear()
}

func (r *routes) advertised() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.brokers
}

func (r *routes) anyBroker() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.preferred
}

func (r *routes) answered(addr string, brokers []metadata.ResponseBroker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.preferred, r.brokers = addr, nil
	for _, b := range brokers {
		r.brokers = append(r.brokers, hostPort(b.Host, b.Port))
	}
}

// failed moves on from addr to the next known broker.
func (r *routes) failed(addr string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.preferred == addr {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.seeds, r.brokers))))
		r.preferred = all[(slices.Index(all, addr)+1)%len(all)]
	}
}

func hostPort(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// addressOf returns "" for a broker that is not alive.
func addressOf(res *metadata.Response, node int32) string {
	for _, b := range res.Brokers {
		if b.NodeID == node {
			return hostPort(b.Host, b.Port)
		}
	}
	return ""
}

func (c *Client) metadataFrom(ctx context.Context, addr string, req *metadata.Request) (*metadata.Response, error) {
	res, err := exchange[*metadata.Response](ctx, c, addr, 0, req)
	if err == nil && len(res.Brokers) == 0 {
		// A broker in this state knows no topics either.
		err = fmt.Errorf("broker %s is still starting", addr)
	}
	if err != nil {
		c.routes.failed(addr)
		return nil, err
	}
	c.routes.answered(addr, res.Brokers)
	return res, nil
}

// lookUp asks for the address of each partition's leader. It never creates the topic.
func (c *Client) lookUp(ctx context.Context, topic string) ([]string, error) {
	res, err := c.metadataFrom(ctx, c.routes.anyBroker(), &metadata.Request{TopicNames: []string{topic}})
	if err != nil {
		return nil, err
	}
	if len(res.Topics) != 1 {
		return nil, errIncomplete
	}
	t := res.Topics[0]
	switch err := brokerError(t.ErrorCode, ""); {
	case errors.Is(err, kafkago.UnknownTopicOrPartition):
		return nil, ErrNoTopic
	case err != nil:
		return nil, err
	case len(t.Partitions) == 0:
		return nil, errIncomplete
	}
	leaders := make([]string, len(t.Partitions))
	for _, p := range t.Partitions {
		if p.PartitionIndex < 0 || int(p.PartitionIndex) >= len(leaders) {
			return nil, errIncomplete
		}
		leaders[p.PartitionIndex] = addressOf(res, p.LeaderID)
	}
	c.routes.leaders.Store(topic, leaders)
	return leaders, nil
}

func (c *Client) leader(ctx context.Context, topic string, partition int) (addr string, err error) {
	cached, _ := c.routes.leaders.Load(topic)
	leaders, _ := cached.([]string)
	if leaders == nil || partition >= len(leaders) {
		if leaders, err = c.lookUp(ctx, topic); err != nil {
			return "", err
		}
	}
	switch {
	case partition < 0 || partition >= len(leaders):
		return "", fmt.Errorf("%w: the topic has %d", errNoPartition, len(leaders))
	case leaders[partition] == "":
		return "", kafkago.LeaderNotAvailable
	}
	return leaders[partition], nil
}

func (c *Client) coordinator(ctx context.Context, group string) (string, error) {
	if addr, ok := c.routes.coordinators.Load(group); ok {
		return addr.(string), nil
	}
	asked := c.routes.anyBroker()
	res, err := exchange[*findcoordinator.Response](ctx, c, asked, 0, &findcoordinator.Request{Key: group})
	if err != nil {
		c.routes.failed(asked)
		return "", err
	}
	if err := brokerError(res.ErrorCode, ""); err != nil {
		return "", err
	}
	addr := hostPort(res.Host, res.Port)
	c.routes.coordinators.Store(group, addr)
	return addr, nil
}
