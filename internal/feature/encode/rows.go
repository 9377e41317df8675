// Package encode reads table columns as a model's fields, and turns those into
// the vectors that kernels see. Training and prediction share it, so they cannot
// disagree.
package encode

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/num/packed"
)

// Rows holds fields' values, before any scaling. A number or time takes one slot,
// a vector one per element, and a category one for its hash. NaN is missing.
type Rows struct {
	Width  int // slots per row; at least 1
	Values packed.Floats[float64]
	Texts  int        // text fields per row
	Tokens [][]uint32 // the hashes of each text's distinct tokens
}

// Len returns the number of rows.
func (r Rows) Len() int { return len(r.Values) / max(r.Width, 1) }

// Row returns one row's slots.
func (r Rows) Row(i int) []float64 { return r.Values[i*r.Width:][:r.Width] }

// Slice returns a view of rows lo to hi-1. Appending to it copies.
func (r Rows) Slice(lo, hi int) Rows {
	r.Values = slices.Clip(r.Values[lo*r.Width : hi*r.Width])
	r.Tokens = slices.Clip(r.Tokens[lo*r.Texts : hi*r.Texts])
	return r
}

// Last returns a view of the last n rows, or of all if there are fewer.
func (r Rows) Last(n int) Rows { return r.Slice(max(r.Len()-n, 0), r.Len()) }

// Empty returns no rows of the same shape, with room for n.
func (r Rows) Empty(n int) Rows {
	return Rows{r.Width, make([]float64, 0, n*r.Width), r.Texts, make([][]uint32, 0, n*r.Texts)}
}

// Append adds copies of rows of the same shape. The zero Rows takes any shape.
func (r *Rows) Append(more Rows) {
	if len(more.Values) > 0 {
		r.Width, r.Texts = more.Width, more.Texts
		r.Values = append(r.Values, more.Values...)
	}
	if len(more.Tokens) > 0 {
		r.Tokens = append(r.Tokens, more.Tokens...)
	}
}

// Widen returns copies of the rows with missing values in more slots, which go in at a
// given one, and in more texts.
func (r Rows) Widen(at, slots, texts int) Rows {
	wide := Rows{Width: r.Width + slots, Texts: r.Texts + texts}.Empty(r.Len())
	gap := slices.Repeat([]float64{math.NaN()}, slots)
	for i := range r.Len() {
		wide.Values = append(append(append(wide.Values, r.Row(i)[:at]...), gap...), r.Row(i)[at:]...)
		wide.Tokens = append(append(wide.Tokens, r.Tokens[i*r.Texts:][:r.Texts]...), make([][]uint32, texts)...)
	}
	return wide
}

// Pick returns copies of the rows with the given indices.
func (r Rows) Pick(indices []int) Rows {
	picked := r.Empty(len(indices))
	for _, i := range indices {
		picked.Append(r.Slice(i, i+1))
	}
	return picked
}

// Slots returns a copy of slots lo to hi-1 of every row.
func (r Rows) Slots(lo, hi int) Rows {
	n, width := r.Len(), hi-lo
	values := make([]float64, n*width)
	for i := range n {
		for k := range width {
			values[i*width+k] = r.Values[i*r.Width+lo+k]
		}
	}
	return Rows{Width: width, Values: values}
}

// Slot returns a copy of one slot of every row.
func (r Rows) Slot(slot int) []float64 { return r.Slots(slot, slot+1).Values }

// Extend adds n rows of the given shape, whose values are arbitrary, and returns a
// view of them.
func (r *Rows) Extend(n, width, texts int) Rows {
	total := r.Len() + n
	*r = Rows{width, slices.Grow(r.Values, n*width)[:total*width], texts, slices.Grow(r.Tokens, n*texts)[:total*texts]}
	return r.Last(n)
}

// Truncate keeps the first n rows, and the memory of the others.
func (r *Rows) Truncate(n int) { r.Values, r.Tokens = r.Values[:n*r.Width], r.Tokens[:n*r.Texts] }

// Move copies one row over another.
func (r Rows) Move(to, from int) {
	copy(r.Row(to), r.Row(from))
	copy(r.Tokens[to*r.Texts:][:r.Texts], r.Tokens[from*r.Texts:])
}
