// Package answer scores a message of rows and encodes the answer in the same
// format. It is what the score command and POST /predict have in common.
package answer

import (
	"context"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
)

// A few bytes of sparse input can stand for many wide rows, so only so many rows
// and values are laid out at a time.
const (
	maxStepRows   = 4096
	maxStepValues = 1 << 20
)

// Rows is [predict.Predictor.Batch] in bounded memory, and stops when ctx ends.
func Rows(ctx context.Context, p *predict.Predictor, b *table.Batch) ([]float64, encode.Faults, error) {
	layout := p.Basis.Layout
	step := min(maxStepRows, maxStepValues/(1+layout.Width+layout.Texts))
	var scores []float64
	var faults encode.Faults
	for lo := 0; lo < b.Rows; lo += step {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		some, bad, err := p.Batch(b.Slice(lo, min(lo+step, b.Rows)))
		if err != nil {
			return nil, nil, err
		}
		scores = append(scores, some...)
		for row, fault := range bad {
			faults.Add(lo+row, fault)
		}
	}
	return scores, faults, nil
}

// Answer is the scores of some rows, and the columns that go out beside them.
type Answer struct {
	Model  *predict.Predictor
	Scores []float64
	// Errors, unless nil, becomes the column "error": a cause or "" for each row.
	Errors []string
}

// Len returns the number of rows.
func (a Answer) Len() int { return len(a.Scores) / len(a.Model.Update.Intercept) }

// Slice returns rows lo to hi-1.
func (a Answer) Slice(lo, hi int) Answer {
	k := len(a.Model.Update.Intercept)
	a.Scores = a.Scores[lo*k : hi*k]
	if a.Errors != nil {
		a.Errors = a.Errors[lo:hi]
	}
	return a
}

// Columns returns the model's columns, and then the errors if there are any.
func (a Answer) Columns() []table.Column {
	columns := predict.Columns(a.Model.Update, a.Scores)
	if a.Errors == nil {
		return columns
	}
	cells := make([]table.Cell, len(a.Errors))
	for i, cause := range a.Errors {
		if cause != "" {
			cells[i] = table.Cell{Kind: table.String, Str: cause}
		}
	}
	return append(columns, table.Cells("error", cells))
}

// JSON returns the rows as JSON Lines, each led by the kept columns.
func (a Answer) JSON(kept ...table.Column) ([]byte, error) {
	b, err := table.NewBatch(append(kept[:len(kept):len(kept)], a.Columns()...)...)
	if err != nil {
		return nil, err
	}
	return codec.JSON.Encode(b)
}
