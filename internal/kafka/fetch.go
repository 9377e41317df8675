package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	defaultFetchBytes = 1 << 20
	readCommitted     = 1
	earliest, latest  = -2, -1
)

// FetchOptions tunes one fetch.
type FetchOptions struct {
	// Wait is how long the broker may wait for a first record. It holds up the client's
	// other fetches, though not its Readers.
	Wait time.Duration
	// MaxBytes bounds the answer, stored and decompressed, give or take one batch:
	// the first always comes whole. Zero means 1 MiB.
	MaxBytes int
}

// Fetched is a stretch of a partition.
type Fetched struct {
	// Records belong to the caller. They share buffers, so that keeping one keeps
	// the whole answer alive, and their bytes have no particular alignment.
	Records []Record
	// Next is the offset to fetch next. It passes transaction markers, aborted records and
	// emptied batches. An answer without batches never moves it: that proves nothing.
	Next int64
	// End is the last stable offset: the reader has caught up when Next >= End.
	End int64
}

// Fetch reads committed records from offset on.
//
// An offset outside the log gives an [*OutOfRangeError]. An unreadable batch gives
// a [*BadBatchError], once the records before it have been returned.
func (c *Client) Fetch(ctx context.Context, topic string, partition int, offset int64, opt FetchOptions) (out Fetched, err error) {
	op := operation{what: fmt.Sprintf("fetch topic %q partition %d offset %d", topic, partition, offset)}
	err = c.retry(ctx, op, func(ctx context.Context) (err error) {
		a := &ask{offset: offset, maxBytes: cmp.Or(opt.MaxBytes, defaultFetchBytes)}
		if a.place, err = c.locate(ctx, topic, partition); err != nil {
			return err
		}
		for fetchAll(ctx, c.admin, opt.Wait, a); a.err == nil && a.answer == nil; {
			fetchAll(ctx, c.admin, opt.Wait, a)
		}
		if out, err = c.open(ctx, a); err == nil && out.Next == offset && offset < out.End {
			return errors.New("the broker sends nothing, though its log goes on")
		}
		return err
	})
	return out, err
}

// ask is one partition's part in a fetch request.
type ask struct {
	place
	offset   int64
	maxBytes int

	answer *kmsg.FetchResponseTopicPartition // nil under a quota, which the client then waits out
	err    error
}

// fetchAll asks one broker. It favours the partitions that come first.
func fetchAll(ctx context.Context, client *kgo.Client, wait time.Duration, asks ...*ask) {
	// Only the partitions' limits apply. When kfake reaches the request's, it leaves out
	// the list of aborted transactions, whose records then pass as committed.
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes, req.IsolationLevel = int32(wait.Milliseconds()), 1, math.MaxInt32, readCommitted
	for i, a := range asks {
		if i == 0 || a.topic != asks[i-1].topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: a.topic, TopicID: a.id})
		}
		p, t := kmsg.NewFetchRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
		p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = a.partition, a.epoch, a.offset, int32(min(a.maxBytes, maxDecompressed))
		t.Partitions = append(t.Partitions, p)
	}
	res, err := req.RequestWith(ctx, client.Broker(int(asks[0].leader)))
	if err == nil {
		err = kerr.ErrorForCode(res.ErrorCode)
	}
	for _, a := range asks {
		a.answer, a.err = nil, err
		for i := 0; err == nil && i < len(res.Topics); i++ {
			t := &res.Topics[i]
			for j := range t.Partitions {
				if p := &t.Partitions[j]; p.Partition == a.partition && (t.Topic == a.topic || t.Topic == "" && t.TopicID == a.id) {
					a.answer, a.err = p, kerr.ErrorForCode(p.ErrorCode)
				}
			}
		}
		if a.err == nil && a.answer == nil && res.ThrottleMillis == 0 {
			a.err = errIncomplete
		}
	}
}

// open reads an answer.
func (c *Client) open(ctx context.Context, a *ask) (Fetched, error) {
	if a.err == nil {
		return decode(a.answer, a.offset, a.maxBytes, c.admin.OptValue(kgo.WithDecompressor).(kgo.Decompressor))
	} else if !errors.Is(a.err, kerr.OffsetOutOfRange) {
		return Fetched{}, a.err
	}
	start, end, err := c.offsets(ctx, a.place)
	if err != nil || start <= a.offset && a.offset <= end {
		return Fetched{}, cmp.Or(err, errors.New("the broker refused an offset that its log now holds"))
	}
	return Fetched{}, permanent(&OutOfRangeError{Offset: a.offset, Start: start, End: end})
}

// Offsets returns a partition's first offset and its last stable offset, which is
// one past the last record that Fetch can return.
func (c *Client) Offsets(ctx context.Context, topic string, partition int) (start, end int64, err error) {
	op := operation{what: fmt.Sprintf("list the offsets of topic %q partition %d", topic, partition)}
	err = c.retry(ctx, op, func(ctx context.Context) error {
		at, err := c.locate(ctx, topic, partition)
		if err == nil {
			start, end, err = c.offsets(ctx, at)
		}
		return err
	})
	return start, end, err
}

func (c *Client) offsets(ctx context.Context, at place) (start, end int64, err error) {
	if start, err = c.listOffset(ctx, at, earliest); err == nil {
		end, err = c.listOffset(ctx, at, latest)
	}
	return start, end, err
}

func (c *Client) listOffset(ctx context.Context, at place, which int64) (int64, error) {
	p, req := kmsg.NewListOffsetsRequestTopicPartition(), kmsg.NewPtrListOffsetsRequest()
	p.Partition, p.Timestamp, req.IsolationLevel = at.partition, which, readCommitted
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: at.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}}
	res, err := req.RequestWith(ctx, c.admin.Broker(int(at.leader)))
	if err != nil || len(res.Topics) != 1 || len(res.Topics[0].Partitions) != 1 {
		return 0, cmp.Or(err, errIncomplete)
	}
	return res.Topics[0].Partitions[0].Offset, kerr.ErrorForCode(res.Topics[0].Partitions[0].ErrorCode)
}
