package feed

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/message"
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
	labels    labelWatch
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

// counts reports whether a fault counts against its message. Events without a label are common.
func counts(m *message.Message, fault *encode.Fault) bool {
	return fault != nil && !fault.Pending && (fault.Reason != encode.NoLabel || m.Partition.Labels)
}

// rows books the faults in part of a message, and refuses it if it has no good row.
func (r *Rejects) rows(m *message.Message, b *table.Batch, faults encode.Faults) {
	r.faults.Batch(place(m), b, faults)
	for _, row := range slices.Sorted(maps.Keys(faults)) {
		switch fault := faults[row]; {
		case fault.Pending:
			m.Pending++
		case counts(m, fault):
			m.Bad++
			r.noteCause(m.Partition, fault)
		}
	}
	if m.Bad == m.Rows {
		m.Refusal = fmt.Errorf("every row was rejected: %w", r.lastCause)
	}
}

// run books the part of a run that was taken last, and returns how many of its
// messages are rejected.
func (r *Rejects) run(m *message.Message, b *table.Batch, faults encode.Faults) (rejected int64) {
	r.faults.Batch(place(m), b, faults)
	for i, record := range m.Run[m.Taken-b.Rows : m.Taken] {
		switch fault := faults[i]; {
		case counts(m, fault):
			r.refuse(m.Partition, record, 1, fmt.Errorf("every row was rejected: %w", fault))
			rejected++
		case fault == nil || !fault.Pending:
			r.measure(m.Partition, 1, 0)
		}
	}
	return rejected
}

// cautiousStride is few enough messages to stop in time, if they are all bad.
const cautiousStride = 32

// stride is the number of a run's messages to take at once.
func (r *Rejects) stride() int {
	if r.meter.count < len(r.meter.shares) || r.meter.sum > 0.5 {
		return cautiousStride
	}
	return 256
}

func (r *Rejects) refuse(partition message.Partition, record kafka.Record, rows int, cause error) {
	topic := r.cfg.Kafka.Input
	if partition.Labels {
		topic = r.cfg.Labels.Input
	}
	r.unsent = append(r.unsent, topics.Reject{Topic: topic, Partition: partition.Number, Record: record, Cause: cause})
	r.log.Warn("message rejected", "topic", topic, "partition", partition.Number, "offset", record.Offset, "cause", cause)
	r.noteCause(partition, cause)
	r.measure(partition, rows, 1)
}

func (r *Rejects) noteCause(partition message.Partition, cause error) {
	r.lastCause = cause
	if partition.Labels {
		r.labels.lastCause = cause
	}
}

// measure books a message of so many rows, of which a share was rejected.
func (r *Rejects) measure(partition message.Partition, rows int, share float64) {
	r.meter.add(float32(share))
	if partition.Labels {
		r.labels.add(labelMessage{rows: rows, rejected: share})
	}
}

// LabelTrouble returns the trouble, while the label topic's recent messages are nearly all rejected.
func (r *Rejects) LabelTrouble() (schemas.Trouble, bool) {
	if !r.labels.troubled {
		return schemas.Trouble{}, false
	}
	return r.labels.trouble(r.cfg), true
}

// LabelFailure is LabelTrouble at the end of the input, where even one message may be all there is.
func (r *Rejects) LabelFailure() error {
	if !r.labels.failing() {
		return nil
	}
	return fmt.Errorf("%s; the last cause was: %w", r.labels.advice(r.cfg), r.labels.lastCause)
}

// Unmatched sets aside a label that found no event. That is no fault of its message.
func (r *Rejects) Unmatched(from event.Origin, row *table.Batch, cause error) {
	value, _ := codec.JSON.Encode(row) // without one, the origin still names it
	record := kafka.Record{Offset: from.Offset, Value: value}
	r.unsent = append(r.unsent, topics.Reject{Topic: r.cfg.Labels.Input, Partition: from.Partition, Record: record, Cause: cause})
}

// message books a message that is done.
func (r *Rejects) message(m *message.Message) {
	switch {
	case m.Refusal != nil:
		r.refuse(m.Partition, m.Record, likelyRows(m), m.Refusal)
	case m.Rows > m.Pending && m.Run == nil:
		rows := m.Rows - m.Pending
		r.measure(m.Partition, rows, float64(m.Bad)/float64(rows))
	}
}

// likelyRows goes by the size of a message that could not be decoded.
func likelyRows(m *message.Message) int {
	const bytesPerRow = 256 // several times a label's in JSON, so that one of those counts as one
	return cmp.Or(m.Rows, len(m.Record.Value)/bytesPerRow, 1)
}

// pressing reports whether it is time to send, or to stop.
func (r *Rejects) pressing() bool { return len(r.unsent) >= 64 || r.TooMany() != nil }

// send writes the waiting messages to the rejects topic. It must succeed before the
// positions after them are saved.
func (r *Rejects) send(ctx context.Context) error {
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
