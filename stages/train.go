package stages

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// trainer moves rows from a source into a learner, and keeps the positions that
// say exactly which rows those were.
type trainer struct {
	*job
	source   *source
	learner  *learn.Learner
	progress *store.Progress
	taken    int       // rows, rejected ones too
	since    time.Time // of the first progress that is not saved; zero if all is
	last     time.Time // of the latest progress
}

// tick is the longest that a worker goes without looking up from its rows.
const tick = 50 * time.Millisecond

// run trains for a tick, or until it has taken rows up to the quota, or until the
// source is drained. Rejected messages are on their topic when it returns.
func (t *trainer) run(ctx context.Context, quota int) error {
	t.learner.OnLateFault = t.faults.Row
	deadline := time.NewTimer(tick)
	defer deadline.Stop()
	err := t.pump(deadline.C, quota)
	for _, f := range t.source.feeds {
		t.progress.Ends[f.partition] = f.end.Load()
	}
	if err == nil && len(t.rejects) > 0 {
		err = topics.SendRejects(ctx, t.client, t.cfg, t.rejects)
		t.rejects = nil
	}
	return err
}

func (t *trainer) pump(deadline <-chan time.Time, quota int) error {
	const maxRejects = 64
	for moved := false; t.taken < quota && len(t.rejects) < maxRejects && t.tooManyRejects() == nil; {
		select {
		case <-deadline:
			return nil
		default:
		}
		f := t.source.next()
		if f != nil {
			if err := t.take(f); err != nil {
				return err
			}
			if t.last, moved = time.Now(), true; t.since.IsZero() {
				t.since = t.last
			}
			continue
		}
		if moved && t.source.drained() {
			return nil
		}
		select {
		case <-deadline:
			return nil
		case <-t.source.arrived:
		}
	}
	return nil
}

// take trains on some rows of a feed's current message.
func (t *trainer) take(f *feed) error {
	m := f.current
	if m.fatal != nil {
		return m.fatal
	}
	if !m.begun {
		t.begin(m)
	}
	if m.refusal == nil && m.taken < m.rows {
		if err := t.learn(f, m); err != nil {
			return err
		}
		if m.taken < m.rows {
			t.progress.Positions[f.partition] = store.Position{Offset: m.record.Offset, Row: m.taken}
			return nil
		}
	}
	t.finish(f, m)
	return nil
}

// begin checks a message whole, so that it is learned or refused as one.
func (t *trainer) begin(m *message) {
	m.begun = true
	for m.taken < min(m.skip, m.rows) {
		m.cut(m.skip - m.taken)
	}
	for i := 0; m.skip == 0 && m.refusal == nil && i < len(m.batches); i++ {
		m.refusal = t.learner.Check(m.batches[i])
	}
}

func (t *trainer) learn(f *feed, m *message) error {
	limit := math.MaxInt
	if n := len(t.source.feeds); n > 1 { // every step gets rows from every partition
		limit = max(t.learner.BatchRows()/n, 16)
	}
	b := m.cut(limit)
	place := fmt.Sprintf("partition %d offset %d", f.partition, m.record.Offset)
	outcome, err := t.learner.Add(b, place)
	t.faults.Batch(place, b, outcome.Faults)
	var last *encode.Fault
	for _, fault := range outcome.Faults {
		if fault.Reason != encode.NoLabel { // events without a label are common, and no fault
			m.bad, last = m.bad+1, fault
			t.lastCause = fault
		}
	}
	if m.bad == m.rows {
		m.refusal = fmt.Errorf("every row was rejected: %w", last)
	}
	t.taken += b.Rows
	f.charge(float64(b.Rows) / float64(m.rows))
	return err
}

func (t *trainer) finish(f *feed, m *message) {
	switch {
	case m.refusal != nil:
		t.rejects = append(t.rejects, topics.Reject{Topic: t.cfg.Kafka.Input, Partition: f.partition, Record: m.record, Cause: m.refusal})
		t.progress.RejectedMessages++
		t.lastCause = m.refusal
		t.meter.add(1)
		t.log.Warn("message rejected", "partition", f.partition, "offset", m.record.Offset, "cause", m.refusal)
	case m.rows > 0:
		t.meter.add(float32(m.bad) / float32(m.rows))
	}
	for _, b := range m.batches {
		b.Release()
	}
	t.progress.LostOffsets += m.lost
	t.progress.Positions[f.partition] = store.Position{Offset: m.next}
	f.current, f.offset = nil, m.next
}

// tooManyRejects returns the reason to stop, once there is one.
func (j *job) tooManyRejects() error {
	if limit := j.cfg.Kafka.MaxRejectShare; limit < 1 && j.meter.share() > limit {
		return fmt.Errorf("more than %g%% of the recent input was rejected (kafka.max_reject_share); the messages are on %s, and the last cause was: %w",
			100*limit, j.cfg.Kafka.Rejects, j.lastCause)
	}
	return nil
}
