package stages

import (
	"context"
	"fmt"
	"strconv"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
)

// reject is a message that could not be used.
type reject struct {
	topic     string
	partition int
	record    kafka.Record
	cause     error
}

const (
	maxRejectValue = 900 << 10 // so that the copy fits a default broker's limit
	maxRejectText  = 4 << 10
)

// sendRejects copies messages to the rejects topic, with their origin and reason.
func sendRejects(ctx context.Context, client *kafka.Client, cfg *config.Config, rejects []reject) error {
	var records []kafka.Record
	for _, r := range rejects {
		record := kafka.Record{
			Key:   fmt.Appendf(nil, "%s/%d/%d", r.topic, r.partition, r.record.Offset),
			Value: append([]byte{}, r.record.Value[:min(len(r.record.Value), maxRejectValue)]...),
		}
		header := func(key, value string) {
			record.Headers = append(record.Headers, kafka.Header{Key: key, Value: []byte(value[:min(len(value), maxRejectText)])})
		}
		header("topic", r.topic)
		header("partition", strconv.Itoa(r.partition))
		header("offset", strconv.FormatInt(r.record.Offset, 10))
		header("reason", r.cause.Error())
		if r.record.Key != nil {
			header("key", string(r.record.Key))
		}
		if len(r.record.Value) > maxRejectValue {
			header("truncated_from", strconv.Itoa(len(r.record.Value)))
		}
		records = append(records, record)
	}
	_, err := client.Produce(ctx, cfg.Kafka.Rejects, 0, records...)
	return err
}

// rejectMeter follows the share of rejects among the last messages. A message
// with some bad rows counts in part.
type rejectMeter struct {
	shares [1000]float32
	count  int
	sum    float64
}

func (m *rejectMeter) add(share float32) {
	oldest := &m.shares[m.count%len(m.shares)]
	m.sum += float64(share - *oldest)
	*oldest = share
	m.count++
}

// share counts messages that have not come yet as good, up to 200, so that a few
// bad ones at the start do not stop the job.
func (m *rejectMeter) share() float64 { return m.sum / float64(min(max(m.count, 200), len(m.shares))) }
