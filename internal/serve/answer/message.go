package answer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/etastream/etastream/internal/codec"
	cells "github.com/etastream/etastream/internal/codec/arrow"
	"github.com/etastream/etastream/internal/codec/arrowsafe"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
)

// Scorer answers messages with one model. It is safe for concurrent use.
type Scorer struct {
	model   *predict.Predictor
	from    Source
	keep    []string
	options table.Options
}

// Source is where a scorer's messages come from.
type Source struct {
	Topic   *codec.Topic
	Format  codec.Format // of the answers
	Options table.Options
	Offsets *encode.OffsetWatch
	Asks    predict.Asks
}

// New returns a scorer whose answers repeat the columns named in keep.
func New(p *predict.Predictor, from Source, keep []string) (*Scorer, error) {
	empty, err := p.Empty(from.Asks)
	if err != nil {
		return nil, fmt.Errorf("score: %w", err)
	}
	if err := (Answer{empty, []string{}}).Admits("score.keep", keep...); err != nil {
		return nil, err
	}
	from.Options.Text = keep // so that a date order leaves kept strings as they are
	return &Scorer{p, from, keep, p.Options(from.Options, keep...)}, nil
}

// Result is the answer to one message.
type Result struct {
	Parts  []Part
	Rows   int
	Faults []Fault // in the order of the rows
}

// Part is one output message.
type Part struct {
	FirstRow int // the index in the input message of its first row
	Value    []byte
}

// Fault is a row that got an error cell in place of scores.
type Fault struct {
	Place string
	*encode.Fault
}

// encoder encodes the answer to rows lo to hi-1 of a batch.
type encoder func(a Answer, lo, hi int) ([]byte, error)

// Message scores all of a message or none of it. No part exceeds limit bytes.
func (s *Scorer) Message(ctx context.Context, record codec.Record, limit int) (Result, error) {
	batches, _, err := s.from.Topic.Read(ctx, record, s.options)
	if err != nil {
		return Result{}, err
	}
	var r Result
	err = s.eachBatch(record.Value, batches, func(b *table.Batch, enc encoder) error {
		defer b.Release()
		s.from.Offsets.Check(s.model.Basis.Layout, b)
		result, faults, err := Rows(ctx, s.model, b, s.from.Asks)
		if err != nil {
			return err
		}
		a := Answer{result, make([]string, b.Rows)}
		for row := range b.Rows {
			if fault := faults[row]; fault != nil {
				a.Errors[row] = fault.Error()
				r.Faults = append(r.Faults, Fault{b.Place(row), fault})
			}
		}
		return r.split(b, a, enc, limit)
	})
	if err != nil {
		return Result{}, err
	}
	return r, nil
}

// split adds a batch's answer in parts that fit. Each size is guessed from the
// last attempt's bytes per row.
func (r *Result) split(b *table.Batch, a Answer, enc encoder, limit int) error {
	for lo, step := 0, 1<<16; lo < b.Rows; {
		hi := min(lo+step, b.Rows)
		value, err := enc(a.Slice(lo, hi), lo, hi)
		if err != nil {
			return err
		}
		step = max(1, int(0.9*float64(limit)/float64(len(value))*float64(hi-lo)))
		if len(value) <= limit {
			r.Parts = append(r.Parts, Part{r.Rows + lo, value})
			lo = hi
		} else if hi-lo == 1 {
			return fmt.Errorf("%s: its answer takes %d bytes, and a message has room for %d", b.Place(lo), len(value), max(limit, 0))
		}
	}
	r.Rows += b.Rows
	return nil
}

// eachBatch pairs the batches with their encoders.
func (s *Scorer) eachBatch(data []byte, batches []*table.Batch, visit func(*table.Batch, encoder) error) error {
	if s.from.Format == codec.Arrow && len(s.keep) > 0 {
		// Cells hold no time zone, integer width or binary value, so kept columns
		// are taken from the Arrow records themselves.
		var repeats echo
		_, err := arrowsafe.Read(data, func(rec arrow.Record) error {
			if rec.NumRows() == 0 {
				return nil
			}
			b := batches[0]
			batches = batches[1:]
			kept, err := s.keptArrays(b, rec)
			if err != nil {
				return err
			}
			return visit(b, repeats.encoder(kept))
		})
		return err
	}
	for _, b := range batches {
		enc := func(a Answer, _, _ int) ([]byte, error) { return a.Arrow(nil) }
		if s.from.Format == codec.JSON {
			enc = func(a Answer, lo, hi int) ([]byte, error) { return s.encodeJSON(a, b.Slice(lo, hi)) }
		}
		if err := visit(b, enc); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scorer) keptArrays(b *table.Batch, rec arrow.Record) (arrow.Record, error) {
	fields, arrays := make([]arrow.Field, len(s.keep)), make([]arrow.Array, len(s.keep))
	for k, name := range s.keep {
		column, err := encode.Column(b, name)
		if err != nil {
			return nil, fmt.Errorf("score.keep: %w", err)
		}
		fields[k], arrays[k] = within(rec.Schema().Fields(), rec.Columns(), column.Name)
		if arrays[k] == nil {
			fields[k], arrays[k] = cells.Column(column) // a map's entry, or the record's key or time
			fields[k].Nullable = true
		}
		fields[k].Name = name
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, rec.NumRows()), nil
}

// within finds a column, or a field of structs that are never null, by its path.
func within(fields []arrow.Field, arrays []arrow.Array, path string) (arrow.Field, arrow.Array) {
	if i := slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == path }); i >= 0 {
		return fields[i], arrays[i]
	}
	for i, f := range fields {
		s, isStruct := arrays[i].(*array.Struct)
		if rest, below := strings.CutPrefix(path, f.Name+"."); below && isStruct && s.NullN() == 0 {
			members := make([]arrow.Array, s.NumField())
			for k := range members {
				members[k] = s.Field(k)
			}
			return within(f.Type.(*arrow.StructType).Fields(), members, rest)
		}
	}
	return arrow.Field{}, nil
}

func (s *Scorer) encodeJSON(a Answer, b *table.Batch) ([]byte, error) {
	kept := make([]table.Column, len(s.keep))
	for k, name := range s.keep {
		column, err := encode.Column(b, name)
		if err != nil {
			return nil, err
		}
		for row := range b.Rows {
			if err := Whole(name, column.At(row)); err != nil {
				return nil, fmt.Errorf("%s: %w", b.Place(row), err)
			}
		}
		kept[k] = *column
		kept[k].Name = name
	}
	return a.JSON(kept...)
}
