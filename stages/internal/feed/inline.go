package feed

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/serve/answer"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/source"
)

// Inline writes out what the live model says of events as they come. Its methods work on nil.
type Inline struct {
	Config *config.Config
	Client *kafka.Client
	Chain  *flow.Chain
	// Eager makes a pump stop on a backlog when the chain calls for a newer model.
	Eager bool

	output topics.Scores
	unsent []scored
}

// scored is a stretch of a message's rows.
type scored struct {
	*message.Message
	first   int
	rows    *table.Batch
	answers []event.Answer
	faults  encode.Faults
}

// later takes the rows that were cut last, whose answers will be there by the next send.
func (in *Inline) later(m *message.Message, b *table.Batch, answers []event.Answer, faults encode.Faults) {
	in.unsent = append(in.unsent, scored{m, m.Taken - b.Rows, b, answers, faults})
}

// now gets the answers itself, for rows that have no time.
func (in *Inline) now(m *message.Message, b *table.Batch) error {
	if in == nil {
		return nil
	}
	answers, err := in.Chain.Answer(b)
	if err != nil {
		return err
	}
	in.later(m, b, answers, nil)
	return nil
}

// awaitBasis keeps a backlog of rows without a time from gathering behind one, where they would all get an old model.
func (in *Inline) awaitBasis(from *source.Source) error {
	if in == nil || from.Drained() {
		return nil
	}
	return in.Chain.Learner().CatchUp(true)
}

// Outrun reports whether a model should be published before more rows are scored.
func (in *Inline) Outrun() bool { return in != nil && in.Eager && in.Chain.Outrun() }

// send writes the predictions that wait. It must succeed before the positions after them are saved.
func (in *Inline) send(ctx context.Context) (err error) {
	if in == nil || len(in.unsent) == 0 {
		return nil
	}
	defer func() { in.unsent = nil }()
	topic := in.Config.Score.Output
	if in.output.Partitions == 0 {
		in.output, err = topics.OpenScores(ctx, in.Client, topic)
		if err != nil {
			return err
		}
	}
	return in.Client.Fitting(topic, func(room int) (err error) {
		records := make([][]kafka.Record, in.output.Partitions)
		for _, s := range in.unsent {
			p := s.Partition.Number % in.output.Partitions
			records[p], err = in.appendRecords(records[p], s, 0, s.rows.Rows, room)
			if err != nil {
				return err
			}
		}
		for p := 0; err == nil && p < len(records); p++ {
			_, err = in.Client.Produce(ctx, topic, p, records[p]...)
		}
		return err
	})
}

// appendRecords answers rows lo to hi-1 as the score command would: a message for each
// input message, cut to fit.
func (in *Inline) appendRecords(dst []kafka.Record, s scored, lo, hi, room int) (_ []kafka.Record, err error) {
	if in.answersInLines(s, lo, hi) {
		return in.appendLines(dst, s, lo, hi)
	}
	shape, mixed := predict.Result{}, false
	for _, a := range s.answers[lo:hi] {
		if shape.Update == nil {
			shape = a.Result
		}
		mixed = mixed || a.Update != nil && a.Update != shape.Update
	}
	// Without ids, only the header tells which rows an answer is for.
	traceable := in.Config.Data.ID != "" || s.rows.Number(hi-1)-s.rows.Number(lo) == hi-1-lo
	var value []byte
	if hi-lo == 1 || s.Run == nil && !mixed && traceable {
		if value, err = in.encode(s, lo, hi, shape); err != nil {
			return nil, err
		}
	}
	if hi-lo > 1 && (value == nil || len(value) > room-len(s.Record.Key)) {
		if dst, err = in.appendRecords(dst, s, lo, (lo+hi)/2, room); err != nil {
			return nil, err
		}
		return in.appendRecords(dst, s, (lo+hi)/2, hi, room)
	}
	from, row := s.Record, s.rows.Number(lo)
	if s.Run != nil {
		from, row = s.Run[s.first+lo], 0
	}
	return append(dst, in.output.Record(s.Partition.Number, from, row, value)), nil
}

// answersInLines reports whether some rows are a message each, and their answers the lines of one.
func (in *Inline) answersInLines(s scored, lo, hi int) bool {
	differs := func(a event.Answer) bool { return a.Update != s.answers[lo].Update }
	return s.Run != nil && codec.Writer(in.Config.Score.Format) == codec.JSON && !slices.ContainsFunc(s.answers[lo:hi], differs)
}

// appendLines encodes those together, which is several times as quick.
func (in *Inline) appendLines(dst []kafka.Record, s scored, lo, hi int) ([]kafka.Record, error) {
	lines, err := in.encode(s, lo, hi, s.answers[lo].Result)
	for line := range bytes.Lines(lines) {
		dst = append(dst, in.output.Record(s.Partition.Number, s.Run[s.first+lo], 0, line))
		lo++
	}
	return dst, err
}

func (in *Inline) encode(s scored, lo, hi int, shape predict.Result) ([]byte, error) {
	const why = "there is no model yet, or the event is a repeat"
	u := schemas.Update{Labels: in.Config.Data.Labels, Intercept: make([]float64, len(in.Config.Data.Labels))}
	if outputs := cmp.Or(shape.Update, in.Chain.Learner().Forecaster().Outputs()); len(outputs.Intercept) > 0 {
		u = *outputs
	}
	a := answer.Answer{Result: predict.Result{Update: &u, Threshold: shape.Threshold, Names: shape.Names}, Errors: make([]string, hi-lo)}
	for i, row := range s.answers[lo:hi] {
		if row.Update == nil {
			row.Result, a.Errors[i] = a.Blank(), why
		}
		a.Append(row.Result)
		if fault := cmp.Or(s.faults[lo+i], row.Fault); fault != nil {
			a.Errors[i] = fault.Error()
		}
	}
	if err := cmp.Or(a.Admits("data.id", in.Config.Data.ID), a.Admits("score.keep", in.Config.Score.Keep...)); err != nil {
		return nil, err
	}
	return a.Encode(codec.Writer(in.Config.Score.Format), in.kept(s.rows.Slice(lo, hi), a.Errors))
}

// kept returns the columns that lead an answer. A value that cannot be passed on is null, and is its row's error.
func (in *Inline) kept(b *table.Batch, errors []string) (kept []table.Column) {
	b.Sparse = true
	for i, name := range append([]string{in.Config.Data.ID}, in.Config.Score.Keep...) {
		if name == "" || i > 0 && name == in.Config.Data.ID {
			continue
		}
		column, _ := encode.Column(b, name)
		cells := make([]table.Cell, b.Rows)
		for row := range cells {
			if err := answer.Whole(name, column.At(row)); err != nil {
				errors[row] = cmp.Or(errors[row], err.Error())
			} else {
				cells[row] = column.At(row)
			}
		}
		kept = append(kept, table.Cells(name, cells))
	}
	return kept
}
