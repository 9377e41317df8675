package approx

import (
	"cmp"
	"slices"

	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// whitener applies a map's Scale·Whitening. Nyström's is a triangle with its rows
// shuffled, so it is kept as a staircase, which skips half the work.
type whitener struct {
	scale float32
	order []int         // the raw features, by their rows' leading zeros
	steps []simd.Matrix // those rows, stepRows at a time, without the zeros they share
}

const stepRows = 64

func newWhitener(m *Map) whitener {
	w := whitener{scale: float32(m.Scale)}
	if len(m.Whitening) == 0 {
		return w
	}
	full := simd.Wrap(m.width(), m.Rank, m.Whitening)
	zeros := make([]int, full.Rows)
	for i := range zeros {
		if zeros[i] = slices.IndexFunc(full.Row(i), func(v float32) bool { return v != 0 }); zeros[i] >= 0 {
			w.order = append(w.order, i)
		}
	}
	slices.SortStableFunc(w.order, func(a, b int) int { return cmp.Compare(zeros[a], zeros[b]) })
	w.steps = []simd.Matrix{}
	for rows := range slices.Chunk(w.order, stepRows) {
		step := simd.New(len(rows), m.Rank-zeros[rows[0]])
		for i, row := range rows {
			copy(step.Row(i), full.Row(row)[zeros[rows[0]]:])
		}
		w.steps = append(w.steps, step)
	}
	return w
}

// unfold sets each row of v to Scale·Whiteningᵀ times that row of raw.
func (w whitener) unfold(v, raw simd.Matrix) {
	w.apply(v, raw, func(v, raw, sorted simd.Matrix) {
		for k := range raw.Rows {
			from, to := raw.Row(k), sorted.Row(k)
			for i, at := range w.order {
				to[i] = w.scale * from[at]
			}
		}
		for i, step := range w.steps {
			simd.AddMul(v.ColRange(v.Cols-step.Cols, v.Cols), sorted.ColRange(i*stepRows, i*stepRows+step.Rows), step)
		}
	})
}

// fold is the transpose of unfold.
func (w whitener) fold(raw, v simd.Matrix) {
	w.apply(raw, v, func(raw, v, sorted simd.Matrix) {
		for i, step := range w.steps {
			simd.AddMulT(sorted.ColRange(i*stepRows, i*stepRows+step.Rows), v.ColRange(v.Cols-step.Cols, v.Cols), step)
		}
		for k := range raw.Rows {
			from, to := sorted.Row(k), raw.Row(k)
			for i, at := range w.order {
				to[at] = w.scale * from[i]
			}
		}
	})
}

// apply clears dst and calls multiply on bands of rows, each with zeroed scratch
// for its raw features in order. The zeros of an idle kernel cost nothing.
func (w whitener) apply(dst, src simd.Matrix, multiply func(dst, src, sorted simd.Matrix)) {
	if w.steps == nil {
		scaleInto(dst, src, w.scale)
		return
	}
	parallel.Ranges(src.Rows, 64, func(lo, hi int) {
		dst, src := dst.RowRange(lo, hi), src.RowRange(lo, hi)
		dst.Clear()
		for i := range src.Rows {
			if slices.ContainsFunc(src.Row(i), func(v float32) bool { return v != 0 }) {
				multiply(dst, src, simd.New(src.Rows, roundUp(len(w.order))|cacheLine))
				return
			}
		}
	})
}

func scaleInto(dst, src simd.Matrix, scale float32) {
	for i := range dst.Rows {
		row := dst.Row(i)
		for j, v := range src.Row(i) {
			row[j] = scale * v
		}
	}
}
