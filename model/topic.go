package model

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/login"
)

const (
	fetchBytes = 8 << 20
	fetchWait  = 2 * time.Second
)

// topic reads a model or history topic. It sends its own fetches, because kgo's consumer does
// not tell when it has reached an end that compaction has left without a record.
type topic struct {
	client *kgo.Client
	name   string
	leader *kgo.Broker
	id     [16]byte
	offset int64
}

func connect(ctx context.Context, cfg FollowConfig) (*topic, error) {
	mechanism, err := login.SASL{Mechanism: cfg.SASLMechanism, Username: cfg.SASLUsername, Password: cfg.SASLPassword, Token: cfg.SASLToken, AWS: cfg.AWSCredentials}.Method()
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(append(login.Options(cfg.Brokers, cfg.TLS, mechanism), kgo.ClientID("etastream-model"))...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("connect to %s: %w", strings.Join(cfg.Brokers, ","), login.Explain(err, cfg.TLS != nil, mechanism != nil))
	}
	return &topic{client: client, name: cfg.Topic}, nil
}

var decompressor = kgo.DefaultDecompressor()

// rewind goes to the topic's start.
func (t *topic) rewind(ctx context.Context) (err error) {
	if t.leader, t.id, err = t.locate(ctx); err == nil {
		t.offset, err = t.start(ctx, t.leader)
	}
	return err
}

// read gives add every record up to the end. If there is none, it waits so long for one.
// It stops at the first fault, other than a damaged batch.
func (t *topic) read(ctx context.Context, wait time.Duration, add func(*kgo.Record), damaged func(error)) error {
	for {
		answer, err := t.fetch(ctx, t.leader, t.id, t.offset, wait)
		if err != nil {
			return fmt.Errorf("fetch offset %d: %w", t.offset, err)
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: t.offset, Topic: t.name, IsolationLevel: kgo.ReadCommitted()}
		fetched, next := kgo.ProcessFetchPartition(options, answer, decompressor, nil)
		fetched.EachRecord(add)
		if fetched.Err != nil {
			damaged(fmt.Errorf("offset %d is skipped: %w", next, fetched.Err))
			next++
		}
		if t.offset = next; next >= answer.LastStableOffset {
			return nil
		} else if len(answer.RecordBatches) == 0 { // which does not prove that nothing follows
			time.Sleep(minPause)
		}
	}
}

func (t *topic) locate(ctx context.Context) (leader *kgo.Broker, id [16]byte, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return nil, id, err
	}
	if len(response.Topics) != 1 {
		return nil, id, errNoAnswer
	}
	found := response.Topics[0]
	switch err := kerr.ErrorForCode(found.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return nil, id, errors.New("the topic does not exist")
	case err != nil:
		return nil, id, err
	case len(found.Partitions) != 1:
		return nil, id, fmt.Errorf("it has %d partitions, and a model topic has one", len(found.Partitions))
	case found.Partitions[0].Leader < 0:
		return nil, id, kerr.LeaderNotAvailable
	}
	return t.client.Broker(int(found.Partitions[0].Leader)), found.TopicID, nil
}

var errNoAnswer = errors.New("the broker's answer leaves out the topic")

func (t *topic) start(ctx context.Context, leader *kgo.Broker) (int64, error) {
	const earliest = -2
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = earliest
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, errNoAnswer
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

// fetch names the topic by its id too, which a topic that is made anew does not keep.
func (t *topic) fetch(ctx context.Context, leader *kgo.Broker, id [16]byte, offset int64, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	const readCommitted = 1
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, fetchBytes
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, leader)
	for err == nil && response.ThrottleMillis > 0 && len(response.Topics) == 0 { // over a quota; kgo waits
		response, err = request.RequestWith(ctx, leader)
	}
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errNoAnswer
	}
	answer := &response.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}
