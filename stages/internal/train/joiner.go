package train

import (
	"math"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/join"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/store"
)

// Joiner gives one partition's rows to a join, one at a time, so that partitions can be merged by time.
type Joiner struct {
	*Trainer
	Join *join.Join

	message   *message.Message // nil between two
	rows      []*join.Rows     // that are left of it
	booked, i int              // in the first of those
}

// Begin takes up a message. It reports whether that is done with already, having no row to give.
func (p *Joiner) Begin(m *message.Message) (done bool) {
	m.Begun, p.message, p.rows = true, m, nil
	prepare, offset := p.Join.Events, m.Record.Offset
	if m.Partition >= store.LabelPartitions {
		prepare = p.Join.Labels
	}
	if m.Run != nil {
		offset = -1
	}
	for i := 0; m.Refusal == nil && i < len(m.Batches); i++ {
		var rows *join.Rows
		if rows, m.Refusal = prepare(m.Batches[i], m.Partition%store.LabelPartitions, offset); m.Refusal == nil && rows.Rows > 0 {
			p.rows = append(p.rows, rows)
		}
	}
	for p.booked, p.i = 0, 0; m.Refusal == nil && m.Taken < min(m.Skip, m.Rows); {
		if p.i = m.Cut(m.Skip - m.Taken).Rows; p.i == p.rows[0].Rows {
			p.rows, p.i = p.rows[1:], 0
		}
		p.booked = p.i
	}
	if done = m.Done(); done {
		p.move(m)
		p.message = nil
	}
	return done
}

// Busy reports whether it has a row to give.
func (p *Joiner) Busy() bool { return p.message != nil }

// Time returns that of the next row.
func (p *Joiner) Time() float64 {
	if !p.Busy() {
		return math.Inf(1)
	}
	return p.Join.Time(p.rows[0], p.i)
}

// Give gives the next row.
func (p *Joiner) Give() error {
	rows := p.rows[0]
	if p.Inline != nil && rows.Forecasts == nil && p.message.Partition < store.LabelPartitions {
		rows.Forecasts = make([]join.Forecast, rows.Rows)
	}
	err := p.Join.Add(rows, p.i)
	if p.i++; p.i == rows.Rows || p.message.Run != nil && len(rows.Faults) > 0 && p.i-p.booked >= 32 { // so as to stop in time, if they are all bad
		p.Book()
	}
	return err
}

// Book brings the position and the rejects up to the rows that were given.
func (p *Joiner) Book() {
	if !p.Busy() || p.i == p.booked {
		return
	}
	m, rows := p.message, p.rows[0]
	var faults encode.Faults
	for i := p.booked; len(rows.Faults) > 0 && i < p.i; i++ {
		faults.Add(i-p.booked, rows.Faults[i])
	}
	b := m.Cut(p.i - p.booked)
	if rows.Forecasts != nil {
		p.Inline.later(m, b, rows.Forecasts[p.booked:p.i], faults)
	}
	p.book(m, b, faults)
	if p.booked = p.i; p.i == rows.Rows {
		p.rows, p.booked, p.i = p.rows[1:], 0, 0
	}
	if m.Done() {
		p.message = nil
	}
	p.move(m)
}
