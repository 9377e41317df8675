package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// maxBatchBytes is within the default limit of every Kafka release.
	maxBatchBytes = 1_000_000
	// Upper bounds on what the encoding adds.
	batchOverhead, recordOverhead, headerOverhead = 61, 36, 10
)

func (r Record) size() int {
	n := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += headerOverhead + len(h.Key) + len(h.Value)
	}
	return n
}

// writer produces to one topic, so that its transport asks about no other.
type writer struct {
	topic     string
	routes    *routes
	timeout   time.Duration
	transport *kafkago.Transport
	limit     atomic.Int64 // of a batch, halved whenever the topic refuses one
	throttled atomic.Int64 // until when, under a quota, in Unix nanoseconds
}

func (c *Client) writer(topic string) *writer {
	if w, ok := c.writers.Load(topic); ok {
		return w.(*writer)
	}
	w := &writer{topic: topic, routes: &c.routes, timeout: c.timeout}
	w.transport = &kafkago.Transport{ClientID: clientID, TLS: c.cfg.TLS, MetadataTopics: []string{topic}, MetadataTTL: time.Minute, Context: c.life}
	w.limit.Store(maxBatchBytes)
	if c.mechanism != nil {
		w.transport.SASL = signIn{c.mechanism}
	}
	kept, _ := c.writers.LoadOrStore(topic, w)
	return kept.(*writer)
}

// Fitting calls write with the bytes that a value may have on a topic: 900 KiB, or less
// once the topic has refused that. It does so again if write's records prove too large.
func (c *Client) Fitting(topic string, write func(room int) error) error {
	w := c.writer(topic)
	for {
		limit := w.limit.Load()
		err := write(roomWithin(int(limit)))
		if !errors.Is(err, kerr.MessageTooLarge) || w.limit.Load() == limit {
			return err
		}
	}
}

// roomWithin leaves some of a batch's limit for a usual key and headers.
func roomWithin(limit int) int {
	return min(limit*(900<<10)/maxBatchBytes, max(limit-1024, limit/2))
}

// RoomBeside returns the bytes that a value may have on a topic, beside a record's key and headers.
func (c *Client) RoomBeside(topic string, r Record) int {
	limit := int(c.writer(topic).limit.Load())
	return max(min(roomWithin(limit), limit-batchOverhead-r.size()), 0)
}

// Produce appends records in order, waits until every in-sync replica has them,
// and returns the last one's offset, or -1 if there are none.
//
// Records go in requests of at most 1 MB, or what the topic takes; a larger record goes
// alone. A request that is retried may be written twice, and its first copy may even land
// after later requests. After an error, some of the records may have been written.
func (c *Client) Produce(ctx context.Context, topic string, partition int, records ...Record) (last int64, err error) {
	op := producing(topic, partition)
	w := c.writer(topic)
	last = -1
	for len(records) > 0 {
		limit := w.limit.Load()
		n, size := batchLen(records, int(limit))
		err := c.retry(ctx, op, func(ctx context.Context) error {
			base, err := w.send(ctx, partition, records[:n])
			last = base + int64(n) - 1
			return err
		})
		if limitTooHigh(err, size, limit) {
			w.limit.CompareAndSwap(limit, limit/2)
			if n > 1 {
				continue
			}
		}
		if err != nil {
			return -1, err
		}
		records = records[n:]
	}
	return last, nil
}

// ProduceAfresh is Produce for records that must not be written twice. It never repeats
// a request: after a fault it starts over with what build returns next, whose values
// must fit the room, as for Fitting. Records of a failed attempt may still land, at any time.
func (c *Client) ProduceAfresh(ctx context.Context, topic string, partition int, build func(room int) []Record) (last int64, err error) {
	w := c.writer(topic)
	err = c.Fitting(topic, func(room int) error {
		return c.retry(ctx, producing(topic, partition), func(ctx context.Context) (err error) {
			last, err = w.sendAll(ctx, partition, build(room))
			return err
		})
	})
	if err != nil {
		return -1, err
	}
	return last, nil
}

func producing(topic string, partition int) operation {
	return operation{what: fmt.Sprintf("produce to topic %q partition %d", topic, partition)}
}

// limitTooHigh reports whether the topic has refused a batch that was within the limit.
func limitTooHigh(err error, size int, limit int64) bool {
	const leastLimit = 500
	return errors.Is(err, kerr.MessageTooLarge) && size <= int(limit) && limit > leastLimit
}

// sendAll sends each batch once, up to the first fault, and returns the last record's offset.
func (w *writer) sendAll(ctx context.Context, partition int, records []Record) (last int64, err error) {
	last = -1
	for len(records) > 0 {
		limit := w.limit.Load()
		n, size := batchLen(records, int(limit))
		base, err := w.send(ctx, partition, records[:n])
		if limitTooHigh(err, size, limit) {
			w.limit.CompareAndSwap(limit, limit/2)
		}
		if err != nil {
			return -1, err
		}
		last = base + int64(n) - 1
		records = records[n:]
	}
	return last, nil
}

// batchLen returns how many records go in the next request, at least one, and their size.
func batchLen(records []Record, limit int) (n, size int) {
	for size = batchOverhead; n < len(records) && (n == 0 || size+records[n].size() <= limit); n++ {
		size += records[n].size()
	}
	return n, size
}

// send makes one request, and returns the first record's offset.
func (w *writer) send(ctx context.Context, partition int, records []Record) (base int64, err error) {
	if _, err := w.routes.locate(ctx, w.topic, partition); err != nil { // which tells a missing topic from a dead broker
		return 0, err
	}
	out := make([]kafkago.Record, len(records))
	for i, r := range records {
		out[i] = kafkago.Record{Key: kafkago.NewBytes(r.Key), Value: kafkago.NewBytes(r.Value), Time: r.Time}
		for _, h := range r.Headers {
			out[i].Headers = append(out[i].Headers, kafkago.Header(h))
		}
	}
	if wait := time.Until(time.Unix(0, w.throttled.Load())); wait > 0 {
		Sleep(ctx, wait)
	}
	client := kafkago.Client{Addr: kafkago.TCP(w.routes.addresses()...), Transport: w.transport, Timeout: w.timeout}
	res, err := client.Produce(ctx, &kafkago.ProduceRequest{
		Topic: w.topic, Partition: partition, RequiredAcks: kafkago.RequireAll, Records: kafkago.NewRecordReader(out...),
	})
	if err == nil {
		base, err = res.BaseOffset, res.Error
		w.throttled.Store(time.Now().Add(res.Throttle).UnixNano())
	}
	if err != nil {
		w.transport.CloseIdleConnections() // which also drops its metadata
	}
	if code := kafkago.Error(0); errors.As(err, &code) {
		err = kerr.ErrorForCode(int16(code))
	}
	return base, err
}
