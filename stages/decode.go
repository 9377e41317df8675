package stages

import (
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/table"
)

// message is a decoded input record, or a step over offsets that hold none.
type message struct {
	record  kafka.Record
	next    int64 // the offset after it
	batches []*table.Batch
	rows    int
	size    int64 // about the bytes that it holds
	skip    int   // rows that were counted before a restart

	refusal error // why it goes to the rejects topic
	lost    int64 // offsets that retention took
	fatal   error // why the partition cannot be read

	// How far the trainer has come:
	begun      bool
	batch, row int
	taken, bad int
}

// decodeValue reads a message's value. A null one holds no rows.
func decodeValue(format string, value []byte, o table.Options) ([]*table.Batch, error) {
	switch {
	case value == nil:
		return nil, nil
	case format == config.JSON:
		return table.DecodeJSON(value, o)
	}
	return table.DecodeArrow(value, o)
}

func (j *job) decode(record kafka.Record) *message {
	m := &message{record: record, next: record.Offset + 1, size: int64(len(record.Value))}
	m.batches, m.refusal = decodeValue(j.cfg.Kafka.Format, record.Value, j.options)
	for _, b := range m.batches {
		m.rows += b.Rows
		m.size += b.Bytes()
	}
	return m
}

// cut returns the next rows, at most limit and all from one batch, or nil at the end.
func (m *message) cut(limit int) *table.Batch {
	for ; m.batch < len(m.batches); m.batch, m.row = m.batch+1, 0 {
		b := m.batches[m.batch]
		n := min(limit, b.Rows-m.row)
		if n == 0 {
			continue
		}
		m.row, m.taken = m.row+n, m.taken+n
		if n < b.Rows {
			b = b.Slice(m.row-n, m.row)
		}
		return b
	}
	return nil
}
