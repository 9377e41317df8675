package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	gosasl "github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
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
	Time    time.Time `json:"-"` // zero means now
	Epoch   int32     `json:"-"` // as in a Mark; ignored by Produce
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

// writer produces to one topic, so that its transport asks about no other.
type writer struct {
	transport *kafkago.Transport
	limit     atomic.Int64 // of a batch, halved whenever the topic refuses one
	muted     atomic.Int64 // until when, under a quota, in Unix nanoseconds
}

func (c *Client) writer(topic string) *writer {
	if w, ok := c.writers.Load(topic); ok {
		return w.(*writer)
	}
	w := &writer{transport: &kafkago.Transport{ClientID: clientID, TLS: c.cfg.TLS, MetadataTopics: []string{topic}, MetadataTTL: time.Minute, Context: c.life}}
	if w.limit.Store(maxBatchBytes); c.mechanism != nil {
		w.transport.SASL = signIn{c.mechanism}
	}
	kept, _ := c.writers.LoadOrStore(topic, w)
	return kept.(*writer)
}

// Fitting calls write with the bytes that a value may have on a topic: 900 KiB, or less
// once the topic has refused that. It does so again if write's records prove too large.
func (c *Client) Fitting(topic string, write func(room int) error) error {
	for w := c.writer(topic); ; {
		limit := w.limit.Load()
		if err := write(int(limit * (900 << 10) / maxBatchBytes)); !errors.Is(err, kerr.MessageTooLarge) || w.limit.Load() == limit {
			return err
		}
	}
}

// Produce appends records in order, waits until every in-sync replica has them,
// and returns the last one's offset, or -1 if there are none.
//
// Records go in requests of at most 1 MB, or what the topic takes; a larger record goes
// alone. A request that is retried may be written twice, and its first copy may even land
// after later requests. After an error, some of the records may have been written.
func (c *Client) Produce(ctx context.Context, topic string, partition int, records ...Record) (last int64, err error) {
	const leastLimit = 2000
	op, w := operation{what: fmt.Sprintf("produce to topic %q partition %d", topic, partition)}, c.writer(topic)
	for last = -1; len(records) > 0; {
		limit := w.limit.Load()
		n, size := batchLen(records, int(limit))
		err := c.retry(ctx, op, func(ctx context.Context) error {
			base, err := c.produce(ctx, w, topic, partition, records[:n])
			last = base + int64(n) - 1
			return err
		})
		if errors.Is(err, kerr.MessageTooLarge) && size <= int(limit) && limit > leastLimit {
			if w.limit.CompareAndSwap(limit, limit/2); n > 1 {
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

// batchLen returns how many records go in the next request, at least one, and their size.
func batchLen(records []Record, limit int) (n, size int) {
	for size = batchOverhead; n < len(records) && (n == 0 || size+records[n].size() <= limit); n++ {
		size += records[n].size()
	}
	return n, size
}

func (c *Client) produce(ctx context.Context, w *writer, topic string, partition int, records []Record) (base int64, err error) {
	if _, err := c.locate(ctx, topic, partition); err != nil { // which tells a missing topic from a dead broker
		return 0, err
	}
	out := make([]kafkago.Record, len(records))
	for i, r := range records {
		out[i] = kafkago.Record{Key: kafkago.NewBytes(r.Key), Value: kafkago.NewBytes(r.Value), Time: r.Time}
		for _, h := range r.Headers {
			out[i].Headers = append(out[i].Headers, kafkago.Header(h))
		}
	}
	if muted := time.Until(time.Unix(0, w.muted.Load())); muted > 0 {
		sleep(ctx, muted)
	}
	client := kafkago.Client{Addr: kafkago.TCP(c.addresses()...), Transport: w.transport, Timeout: c.timeout}
	res, err := client.Produce(ctx, &kafkago.ProduceRequest{Topic: topic, Partition: partition, RequiredAcks: kafkago.RequireAll, Records: kafkago.NewRecordReader(out...)})
	if err == nil {
		base, err = res.BaseOffset, res.Error
		w.muted.Store(time.Now().Add(res.Throttle).UnixNano())
	}
	if err != nil {
		w.transport.CloseIdleConnections() // which also drops its metadata
	}
	if code := kafkago.Error(0); errors.As(err, &code) {
		err = kerr.ErrorForCode(int16(code))
	}
	return base, err
}

// signIn lends a franz-go mechanism to kafka-go. That cannot renew a session, so the
// broker hangs up when one expires, and the next connection gets new credentials.
type signIn struct{ sasl.Mechanism }

type session struct{ sasl.Session }

func (s signIn) Start(ctx context.Context) (gosasl.StateMachine, []byte, error) {
	broker := gosasl.MetadataFromContext(ctx)
	begun, first, err := s.Authenticate(ctx, net.JoinHostPort(broker.Host, strconv.Itoa(broker.Port)))
	return session{begun}, first, err
}

func (s session) Next(_ context.Context, challenge []byte) (bool, []byte, error) {
	return s.Challenge(challenge)
}
