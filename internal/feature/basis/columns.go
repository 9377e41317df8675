package basis

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/schemas"
)

// Columns returns those that a row is read from: the fields, and what only the history needs.
func (b *Basis) Columns() []schemas.Field {
	columns := slices.DeleteFunc(slices.Clone(b.Fields), func(f schemas.Field) bool { return f.Feature > 0 })
	for i := 0; b.Plan != nil && i < len(b.Plan.Columns); i++ {
		f := schemas.Field{Name: b.Plan.Columns[i], Kind: schemas.Category}
		if i == 0 {
			f = b.Plan.Time
		} else if i <= len(b.Plan.Numbers) {
			f.Kind = schemas.Number
		}
		if !slices.ContainsFunc(columns, func(other schemas.Field) bool { return other.Name == f.Name }) {
			columns = append(columns, f)
		}
	}
	return columns
}

// Refer returns the stored form of rows.
func Refer(l *encode.Layout, rows encode.Rows) *schemas.Reference {
	r := &schemas.Reference{Tokens: rows.Tokens}
	for _, v := range rows.Slots(0, max(l.Width, 1)).Values {
		r.Values = binary.LittleEndian.AppendUint64(r.Values, math.Float64bits(v))
	}
	return r
}

// readReference stands a row of missing values in for a reference that is not there.
func readReference(l *encode.Layout, r *schemas.Reference) (encode.Rows, error) {
	rows := l.NewRows(1, 0)
	if r == nil {
		rows.Values = slices.Repeat([]float64{math.NaN()}, rows.Width)
		return rows, nil
	}
	n := len(r.Values) / (8 * rows.Width)
	if n == 0 || len(r.Values) != 8*n*rows.Width || len(r.Tokens) != n*rows.Texts {
		return rows, errors.New("the reference rows do not fit the fields")
	}
	rows.Values, rows.Tokens = make([]float64, n*rows.Width), r.Tokens
	_, err := binary.Decode(r.Values, binary.LittleEndian, []float64(rows.Values))
	return rows, err
}
