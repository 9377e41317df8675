package topics

import (
	"context"
	"fmt"
	"strconv"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
)

// Reject is a message that could not be used.
type Reject struct {
	Topic     string
	Partition int
	Record    kafka.Record
	Cause     error
}

// SendRejects copies messages to the rejects topic, with their origin and reason.
func SendRejects(ctx context.Context, client *kafka.Client, cfg *config.Config, rejects []Reject) error {
	return client.Fitting(cfg.Kafka.Rejects, func(room int) error {
		_, err := client.Produce(ctx, cfg.Kafka.Rejects, 0, copies(rejects, room)...)
		return err
	})
}

func copies(rejects []Reject, room int) (records []kafka.Record) {
	for _, r := range rejects {
		record := kafka.Record{
			Key:   fmt.Appendf(nil, "%s/%d/%d", r.Topic, r.Partition, r.Record.Offset),
			Value: append([]byte{}, r.Record.Value[:min(len(r.Record.Value), room)]...),
		}
		header := func(key, value string) {
			record.Headers = append(record.Headers, kafka.Header{Key: key, Value: []byte(value[:min(len(value), 4<<10, room/32)])})
		}
		header("topic", r.Topic)
		header("partition", strconv.Itoa(r.Partition))
		header("offset", strconv.FormatInt(r.Record.Offset, 10))
		header("reason", r.Cause.Error())
		if r.Record.Key != nil {
			header("key", string(r.Record.Key))
		}
		if len(r.Record.Value) > room {
			header("truncated_from", strconv.Itoa(len(r.Record.Value)))
		}
		records = append(records, record)
	}
	return records
}
