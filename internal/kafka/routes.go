package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// metadata never creates a topic.
func (c *Client) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}, IncludeTopicAuthorizedOperations: true}
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	res, err := req.RequestWith(ctx, c.admin)
	if err == nil && (len(res.Brokers) == 0 || len(res.Topics) != len(topics)) {
		return nil, errors.New("the broker is still starting") // and so knows no topics either
	} else if err == nil {
		c.brokers.Store(&res.Brokers)
	}
	return res, err
}

// addresses returns those of the brokers that were alive when last asked.
func (c *Client) addresses() (all []string) {
	for _, b := range *c.brokers.Load() {
		all = append(all, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	return slices.Sorted(slices.Values(all))
}

// route is a topic's id and leaders. It is remembered until a call fails.
type route = kmsg.MetadataResponseTopic

func (c *Client) lookUp(ctx context.Context, topic string) (*route, error) {
	res, err := c.metadata(ctx, topic)
	if err != nil {
		return nil, err
	}
	r := &res.Topics[0]
	switch err := kerr.ErrorForCode(r.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return nil, ErrNoTopic
	case err != nil:
		return nil, err
	case len(r.Partitions) == 0:
		return nil, errIncomplete
	}
	c.routes.Store(topic, r)
	return r, nil
}

// place is where a partition is served.
type place struct {
	topic                    string
	id                       [16]byte // zero before Kafka 2.8
	partition, leader, epoch int32
}

func (c *Client) locate(ctx context.Context, topic string, partition int) (_ place, err error) {
	cached, _ := c.routes.Load(topic)
	r, _ := cached.(*route)
	if r == nil || partition >= len(r.Partitions) {
		if r, err = c.lookUp(ctx, topic); err != nil {
			return place{}, err
		}
	}
	for _, p := range r.Partitions {
		if int(p.Partition) == partition && p.Leader < 0 {
			return place{}, kerr.LeaderNotAvailable
		} else if int(p.Partition) == partition {
			return place{topic, r.TopicID, p.Partition, p.Leader, p.LeaderEpoch}, nil
		}
	}
	return place{}, fmt.Errorf("%w: the topic has %d", errNoPartition, len(r.Partitions))
}
