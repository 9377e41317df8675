// Package train moves messages into a learner, and keeps the positions that say
// exactly which rows those were. What the learner refuses goes to the rejects topic.
package train

import (
	"fmt"
	"math"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/store"
)

// Learner is a [learn.Learner], or a [learn.Delegate] of one.
type Learner interface {
	Check(b *table.Batch) error
	Add(b *table.Batch, source string) (learn.Outcome, error)
	BatchRows() int
}

// Trainer gives rows to one learner.
type Trainer struct {
	Learner  Learner
	Progress *store.Progress
	Rejects  *Rejects
	Inline   *Inline // may be nil
}

// Take trains on the next rows of a message, and returns their number. It takes
// few enough that each of so many partitions has a part in every step.
func (t *Trainer) Take(m *message.Message, partitions int) (rows int, err error) {
	if !m.Begun {
		t.begin(m)
	}
	if !m.Done() {
		limit := math.MaxInt
		if partitions > 1 {
			limit = max(t.Learner.BatchRows()/partitions, 16)
		}
		if m.Run != nil { // and few enough to stop in time, if they are all bad
			limit = min(limit, t.Rejects.stride())
		}
		b := m.Cut(limit)
		if err := t.Inline.now(m, b); err != nil {
			return 0, err
		}
		outcome, err := t.Learner.Add(b, place(m))
		if rows = b.Rows; err != nil {
			return rows, err
		}
		t.book(m, b, outcome.Faults)
	}
	t.move(m)
	return rows, nil
}

// move sets a partition's position to where its message stands.
func (t *Trainer) move(m *message.Message) {
	switch {
	case m.Done():
		t.finish(m)
	case m.Run != nil:
		t.Progress.Positions[m.Partition] = store.Position{Offset: m.Run[m.Taken].Offset, Mark: kafka.Mark{Topic: m.Log, Epoch: m.Run[m.Taken-1].Epoch}}
	default:
		t.Progress.Positions[m.Partition] = store.Position{Offset: m.Record.Offset, Row: m.Taken, Mark: kafka.Mark{Topic: m.Log, Epoch: m.Epoch}}
	}
}

// begin checks a message whole, so that it is learned or refused as one.
func (t *Trainer) begin(m *message.Message) {
	m.Begun = true
	for m.Taken < min(m.Skip, m.Rows) {
		m.Cut(m.Skip - m.Taken)
	}
	for i := 0; m.Skip == 0 && m.Refusal == nil && i < len(m.Batches); i++ {
		m.Refusal = t.Learner.Check(m.Batches[i])
	}
}

func place(m *message.Message) string {
	text := fmt.Sprint("partition ", m.Partition%store.LabelPartitions)
	if m.Partition >= store.LabelPartitions {
		text = "label " + text
	}
	if m.Run != nil { // whose rows know their offsets
		return text
	}
	return fmt.Sprint(text, " offset ", m.Record.Offset)
}

// book counts the faults of the rows that were cut last.
func (t *Trainer) book(m *message.Message, b *table.Batch, faults encode.Faults) {
	if m.Run != nil {
		t.Progress.RejectedMessages += t.Rejects.run(m, place(m), b, faults)
	} else {
		t.Rejects.rows(m, place(m), b, faults)
	}
}

func (t *Trainer) finish(m *message.Message) {
	if t.Rejects.message(m); m.Refusal != nil {
		t.Progress.RejectedMessages++
	}
	for i := 0; t.Inline == nil && i < len(m.Batches); i++ {
		m.Batches[i].Release()
	}
	t.Progress.LostOffsets += m.Lost
	t.Progress.Skipped += int64(m.Skipped)
	t.Progress.Positions[m.Partition] = store.Position{Offset: m.Next, Mark: kafka.Mark{Topic: m.Log, Epoch: m.Epoch}}
}
