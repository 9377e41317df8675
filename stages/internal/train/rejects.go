package train

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/store"
)

// Rejects logs a worker's bad rows, sets its bad messages aside, and tells when
// there are too many.
type Rejects struct {
	cfg    *config.Config
	log    *slog.Logger
	client *kafka.Client

	faults    *encode.FaultLog
	unsent    []topics.Reject
	meter     meter
	lastCause error
}

// NewRejects returns one that has seen none.
func NewRejects(cfg *config.Config, client *kafka.Client, log *slog.Logger) *Rejects {
	return &Rejects{cfg: cfg, log: log, client: client, faults: encode.NewFaultLog(log, "row rejected")}
}

// NoRejects returns one for input that was read before, which says and sends nothing.
func NoRejects() *Rejects {
	return NewRejects(&config.Config{Kafka: config.Kafka{MaxRejectShare: 1}}, nil, slog.New(slog.DiscardHandler))
}

// Row logs a row that was taken, and later turned out not to fit.
func (r *Rejects) Row(place string, fault *encode.Fault) { r.faults.Row(place, fault) }

// rows books the faults in part of a message, and refuses it if it has no good row.
func (r *Rejects) rows(m *message.Message, place string, b *table.Batch, faults encode.Faults) {
	r.faults.Batch(place, b, faults)
	for _, fault := range faults {
		if fault.Reason != encode.NoLabel || m.Partition >= store.LabelPartitions { // events without a label are common, and no fault
			m.Bad, r.lastCause = m.Bad+1, fault
		}
	}
	if m.Bad == m.Rows {
		m.Refusal = fmt.Errorf("every row was rejected: %w", r.lastCause)
	}
}

// run books the part of a run that was taken last, and returns how many of its
// messages are rejected.
func (r *Rejects) run(m *message.Message, place string, b *table.Batch, faults encode.Faults) (rejected int64) {
	r.faults.Batch(place, b, faults)
	for i, record := range m.Run[m.Taken-b.Rows : m.Taken] {
		if fault := faults[i]; fault == nil || fault.Reason == encode.NoLabel && m.Partition < store.LabelPartitions {
			r.meter.add(0)
		} else {
			r.refuse(m.Partition, record, fmt.Errorf("every row was rejected: %w", fault))
			rejected++
		}
	}
	return rejected
}

// stride is the number of a run's messages to take at once.
func (r *Rejects) stride() int {
	if r.meter.count < len(r.meter.shares) || r.meter.sum > 0.5 {
		return 32
	}
	return 256
}

func (r *Rejects) refuse(partition int, record kafka.Record, cause error) {
	topic := r.cfg.Kafka.Input
	if partition >= store.LabelPartitions {
		topic, partition = r.cfg.Labels.Input, partition-store.LabelPartitions
	}
	r.unsent, r.lastCause = append(r.unsent, topics.Reject{Topic: topic, Partition: partition, Record: record, Cause: cause}), cause
	r.meter.add(1)
	r.log.Warn("message rejected", "topic", topic, "partition", partition, "offset", record.Offset, "cause", cause)
}

// Unmatched sets aside a label that found no event. That is no fault of its message.
func (r *Rejects) Unmatched(partition int, offset int64, row *table.Batch, cause error) {
	value, _ := codec.JSON.Encode(row) // without one, the origin still names it
	r.unsent = append(r.unsent, topics.Reject{Topic: r.cfg.Labels.Input, Partition: partition, Record: kafka.Record{Offset: offset, Value: value}, Cause: cause})
}

// message books a message that is done.
func (r *Rejects) message(m *message.Message) {
	switch {
	case m.Refusal != nil:
		r.refuse(m.Partition, m.Record, m.Refusal)
	case m.Rows > 0 && m.Run == nil:
		r.meter.add(float32(m.Bad) / float32(m.Rows))
	}
}

// Full reports whether it is time to Send.
func (r *Rejects) Full() bool { return len(r.unsent) >= 64 }

// Send writes the waiting messages to the rejects topic. It must succeed before the
// positions after them are saved.
func (r *Rejects) Send(ctx context.Context) error {
	defer func() { r.unsent = nil }()
	if len(r.unsent) == 0 || r.client == nil {
		return nil
	}
	return topics.SendRejects(ctx, r.client, r.cfg, r.unsent)
}

// TooMany returns the reason to stop, once there is one.
func (r *Rejects) TooMany() error {
	if limit := r.cfg.Kafka.MaxRejectShare; limit < 1 && r.meter.share() > limit {
		return fmt.Errorf("more than %g%% of the recent input was rejected (kafka.max_reject_share); the messages are on %s, and the last cause was: %w",
			100*limit, r.cfg.Kafka.Rejects, r.lastCause)
	}
	return nil
}
