package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
)

const (
	// maxBatchBytes is within the default limit of every Kafka release.
	maxBatchBytes = 1_000_000
	// Upper bounds on what the encoding adds.
	batchOverhead, recordOverhead, headerOverhead = 61, 36, 10
)

// Record is one Kafka message.
type Record struct {
	Offset  int64     // ignored by Produce
	Time    time.Time `json:"-"` // the same
	Key     []byte
	Value   []byte // nil is a tombstone
	Headers []Header
}

// Header is a named value that travels with a record.
type Header struct {
	Key   string
	Value []byte
}

// Header returns the value of the last header with this key, or "".
func (r Record) Header(key string) string {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if r.Headers[i].Key == key {
			return string(r.Headers[i].Value)
		}
	}
	return ""
}

func (r Record) size() int {
	n := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += headerOverhead + len(h.Key) + len(h.Value)
	}
	return n
}

// Produce appends records in order, waits until every in-sync replica has them,
// and returns the last one's offset, or -1 if there are none.
//
// Records go in requests of at most 1 MB; a larger record goes alone, and needs a
// topic that allows it. A request that is retried may be written twice, and its
// first copy may even land after later requests. After an error, some of the
// records may have been written.
func (c *Client) Produce(ctx context.Context, topic string, partition int, records ...Record) (last int64, err error) {
	op := operation{what: fmt.Sprintf("produce to topic %q partition %d", topic, partition)}
	last = -1
	for len(records) > 0 {
		n := batchLen(records)
		err := c.retry(ctx, op, func(ctx context.Context) error {
			base, err := c.produce(ctx, topic, partition, records[:n])
			last = base + int64(n) - 1
			return err
		})
		if err != nil {
			return -1, err
		}
		records = records[n:]
	}
	return last, nil
}

// batchLen returns how many records go in the next request: at least one.
func batchLen(records []Record) int {
	size := batchOverhead
	for i, r := range records {
		if size += r.size(); size > maxBatchBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

func (c *Client) produce(ctx context.Context, topic string, partition int, records []Record) (base int64, err error) {
	addr, err := c.leader(ctx, topic, partition)
	if err != nil {
		return 0, err
	}
	res, err := exchange[*produce.Response](ctx, c, addr, 0, &produce.Request{
		Acks:    -1,
		Timeout: int32(c.timeout.Milliseconds() / 2), // so that the broker's reason arrives in time
		Topics: []produce.RequestTopic{{
			Topic:      topic,
			Partitions: []produce.RequestPartition{{Partition: int32(partition), RecordSet: recordSet(records)}},
		}},
	})
	if err != nil {
		return 0, err
	}
	if len(res.Topics) != 1 || len(res.Topics[0].Partitions) != 1 {
		return 0, errIncomplete
	}
	p := res.Topics[0].Partitions[0]
	return p.BaseOffset, brokerError(p.ErrorCode, p.ErrorMessage)
}

func recordSet(records []Record) protocol.RecordSet {
	out := make([]protocol.Record, len(records))
	for i, r := range records {
		out[i] = protocol.Record{Key: protocol.NewBytes(r.Key), Value: protocol.NewBytes(r.Value)}
		for _, h := range r.Headers {
			out[i].Headers = append(out[i].Headers, protocol.Header(h))
		}
	}
	return protocol.RecordSet{Version: 2, Records: protocol.NewRecordReader(out...)}
}
