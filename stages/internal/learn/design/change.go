package design

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// Changed reports whether the past misleads about a sample's newest rows, of which
// it has so many, and which recent has more densely. It does if a quick model of
// the recent rows alone predicts the last of them clearly better than one that has
// seen the past too. A regime that has been there before is no change.
func Changed(all Sample, newest int, recent Sample) bool {
	const rows, clearly = 4096, 0.8
	n := min(recent.Rows.Len(), rows/2)
	past := all.Rows.Len() - newest
	var picked []int
	for i := range min(past, rows-n) {
		picked = append(picked, i*past/min(past, rows-n))
	}
	both := Sample{Layout: all.Layout, Rows: all.Rows.Pick(picked)}
	both.Rows.Append(recent.Rows.Last(n))
	last := recent.Targets.RowRange(recent.Targets.Rows-n, recent.Targets.Rows)
	both.Targets = simd.Wrap(both.Rows.Len(), last.Cols, slices.Concat(view(all.Targets, picked, nil, nil).Data, last.Data[:n*last.Cols]))
	alone := Sample{Layout: all.Layout, Rows: recent.Rows.Last(n), Targets: last}
	var losses [2]float64
	parallel.For(2, func(i int) { losses[i] = lossOnLast([]Sample{alone, both}[i], n/5) })
	return losses[0] < clearly*losses[1]
}

// lossOnLast returns the squared error on a sample's last rows of a quick model of the others.
func lossOnLast(s Sample, last int) float64 {
	b, err := newBuilder(s, true)
	if err != nil || len(b.Inputs) == 0 {
		return math.NaN()
	}
	n := s.Rows.Len() - last
	b.order = slices.DeleteFunc(b.order, func(i int) bool { return i >= n })
	relevance := b.relevance()
	start := b.startingSpace(b.steady(head(ranked(relevance), maxInputs)), relevance)
	seen := func(rows []int) (x, y simd.Matrix) {
		return view(b.x, rows, start.columns, start.projection), view(s.Targets, rows, nil, nil)
	}
	x, y := seen(b.order)
	errors := newQuickFit(x, y, scoutLandmarks).errors(seen(sequence(s.Rows.Len())[n:])).Data
	return float64(simd.Dot(errors, errors))
}
