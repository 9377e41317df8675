package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
)

const defaultFetchBytes = 1 << 20

// FetchOptions tunes one fetch.
type FetchOptions struct {
	// Wait is how long the broker may wait for a first record. Zero answers at once.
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
	// Next is the offset to fetch next. It passes transaction markers, aborted
	// records and what compaction removed, even when Records is empty.
	Next int64
	// End is the last stable offset: the reader has caught up when Next >= End.
	End int64
}

// Fetch reads committed records from offset on.
//
// An offset outside the log gives an [*OutOfRangeError]. An unreadable batch gives
// a [*BadBatchError], once the records before it have been returned.
func (c *Client) Fetch(ctx context.Context, topic string, partition int, offset int64, opt FetchOptions) (Fetched, error) {
	if opt.MaxBytes <= 0 {
		opt.MaxBytes = defaultFetchBytes
	}
	opt.MaxBytes, opt.Wait = min(opt.MaxBytes, maxDecompressed), max(opt.Wait, 0)
	op := operation{what: fmt.Sprintf("fetch topic %q partition %d offset %d", topic, partition, offset)}
	var out Fetched
	err := c.retry(ctx, op, func(ctx context.Context) error {
		p, err := c.fetch(ctx, topic, partition, offset, opt)
		switch {
		case errors.Is(err, kafkago.OffsetOutOfRange):
			return c.outOfRange(ctx, topic, partition, offset)
		case err != nil:
			return err
		case len(p.Batches) == 0 && offset < p.LastStableOffset:
			out, err = c.crossTail(ctx, topic, offset, p.LastStableOffset)
		default:
			out, err = decode(p, offset, opt.MaxBytes)
		}
		return err
	})
	return out, err
}

func (c *Client) fetch(ctx context.Context, topic string, partition int, offset int64, opt FetchOptions) (*fetchPartition, error) {
	addr, err := c.leader(ctx, topic, partition)
	if err != nil {
		return nil, err
	}
	res, err := exchange[*fetchResponse](ctx, c, addr, opt.Wait, &fetchRequest{
		ReplicaID: -1,
		MaxWaitMs: int32(opt.Wait.Milliseconds()),
		MinBytes:  1,
		// Only the partition's limit applies. When kfake reaches this one, it leaves
		// out the list of aborted transactions, whose records then pass as committed.
		MaxBytes:       math.MaxInt32,
		IsolationLevel: readCommitted,
		SessionEpoch:   -1,
		Topics: []fetchRequestTopic{{Topic: topic, Partitions: []fetchRequestPartition{{
			Partition: int32(partition), LeaderEpoch: -1, Offset: offset, LogStartOffset: -1, MaxBytes: int32(opt.MaxBytes),
		}}}},
	})
	switch {
	case err != nil:
		return nil, err
	case res.ErrorCode != 0:
		return nil, brokerError(res.ErrorCode, "")
	case len(res.Topics) == 1 && len(res.Topics[0].Partitions) == 1:
		p := &res.Topics[0].Partitions[0]
		return p, brokerError(p.ErrorCode, "")
	case res.ThrottleMs > 0:
		sleep(ctx, time.Duration(res.ThrottleMs)*time.Millisecond)
		return nil, errors.New("the broker is throttling this client to its quota")
	}
	return nil, errIncomplete
}

func (c *Client) outOfRange(ctx context.Context, topic string, partition int, offset int64) error {
	start, end, err := c.offsets(ctx, topic, partition)
	if err != nil {
		return err
	}
	if start <= offset && offset <= end {
		return errors.New("the broker refused an offset that its log now holds")
	}
	return permanent(&OutOfRangeError{Offset: offset, Start: start, End: end})
}

// crossTail handles an empty answer short of the end. On a compacted topic the
// cleaner has removed all that was there. Elsewhere the records exist and are slow
// to come, as from tiered storage, and moving on would lose them.
func (c *Client) crossTail(ctx context.Context, topic string, offset, end int64) (Fetched, error) {
	cfg, err := c.topicConfig(ctx, topic)
	switch {
	case err == nil && cfg.cleansBy("compact"):
		return Fetched{Next: end, End: end}, nil
	case err != nil && transient(err):
		return Fetched{}, err
	}
	sleep(ctx, minBackoff) // keeps a caller that reads to the end from spinning
	return Fetched{Next: offset, End: end}, nil
}

// Offsets returns a partition's first offset and its last stable offset, which is
// one past the last record that Fetch can return.
func (c *Client) Offsets(ctx context.Context, topic string, partition int) (start, end int64, err error) {
	op := operation{what: fmt.Sprintf("list the offsets of topic %q partition %d", topic, partition)}
	err = c.retry(ctx, op, func(ctx context.Context) (err error) {
		start, end, err = c.offsets(ctx, topic, partition)
		return err
	})
	return start, end, err
}

func (c *Client) offsets(ctx context.Context, topic string, partition int) (start, end int64, err error) {
	if start, err = c.listOffset(ctx, topic, partition, kafkago.FirstOffset); err != nil {
		return 0, 0, err
	}
	end, err = c.listOffset(ctx, topic, partition, kafkago.LastOffset)
	return start, end, err
}

func (c *Client) listOffset(ctx context.Context, topic string, partition int, which int64) (int64, error) {
	addr, err := c.leader(ctx, topic, partition)
	if err != nil {
		return 0, err
	}
	res, err := exchange[*listoffsets.Response](ctx, c, addr, 0, &listoffsets.Request{
		ReplicaID:      -1,
		IsolationLevel: readCommitted,
		Topics: []listoffsets.RequestTopic{{Topic: topic, Partitions: []listoffsets.RequestPartition{{
			Partition: int32(partition), CurrentLeaderEpoch: -1, Timestamp: which,
		}}}},
	})
	if err != nil {
		return 0, err
	}
	if len(res.Topics) != 1 || len(res.Topics[0].Partitions) != 1 {
		return 0, errIncomplete
	}
	p := res.Topics[0].Partitions[0]
	return p.Offset, brokerError(p.ErrorCode, "")
}
