package design

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// ranked returns the indices of the scores, highest first.
func ranked(scores []float64) []int {
	order := sequence(len(scores))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return order
}

const relevanceRows = 8192

// relevance returns the targets' variance that each input explains, by itself and
// in a product with another.
func (b *builder) relevance() []float64 {
	scores := b.alone()
	floats.Add(scores, b.together())
	return scores
}

func (b *builder) alone() []float64 {
	const bins = 8
	k := b.Targets.Cols
	scores := make([]float64, b.x.Cols)
	rows := head(b.order, relevanceRows)
	for c := range scores {
		var counts [bins]float64
		sums, total := make([]float64, bins*k), make([]float64, k)
		for _, i := range rows {
			bin := int(max(0, min(bins-1, 2*b.x.Row(i)[c]+bins/2)))
			counts[bin]++
			for j, y := range b.Targets.Row(i) {
				sums[bin*k+j] += float64(y)
				total[j] += float64(y)
			}
		}
		n := float64(len(rows))
		for i, sum := range sums {
			if count := counts[i/k]; count > 0 {
				d := sum/count - total[i%k]/n
				scores[c] += count * d * d / n
			}
		}
	}
	return scores
}

// together returns what each input's best product explains beyond chance. Among
// many inputs, nothing else finds those that matter only through each other.
func (b *builder) together() []float64 {
	const maxWork, fewInputs = 1 << 35, 16
	p, k := b.x.Cols, b.Targets.Cols
	scores := make([]float64, p)
	rows := head(b.order, min(relevanceRows, maxWork/max(p*p*k, 1)))
	if p <= fewInputs || p > 2048 || len(rows) < 256 {
		return scores
	}
	x, y := view(b.x, rows, nil, nil), view(b.Targets, rows, nil, nil)
	subtractMean(x)
	subtractMean(y)
	squares := simd.New(x.Rows, p)
	for i, v := range x.Data {
		squares.Data[i] = v * v
	}
	weighted := simd.New(x.Rows, p)
	// Σ_i weight(i)·m_ic·m_id, for all c and d.
	moments := func(m simd.Matrix, weight func(i int) float32) simd.Matrix {
		weighted.Clear()
		for i := range m.Rows {
			simd.Axpy(weighted.Row(i), weight(i), m.Row(i))
		}
		sum := simd.New(p, p)
		parallel.Ranges(p, 64, func(lo, hi int) { simd.AddTMul(sum.RowRange(lo, hi), weighted.ColRange(lo, hi), m) })
		return sum
	}
	explained := make([]float64, p*p)
	for j := range k {
		for i, v := range moments(x, func(i int) float32 { return y.Row(i)[j] }).Data {
			explained[i] += float64(v) * float64(v)
		}
	}
	chance := moments(squares, func(i int) float32 { return simd.Dot(y.Row(i), y.Row(i)) })
	energy := moments(squares, func(int) float32 { return float32(x.Rows) })
	limit := 4 * math.Log(float64(p)) // about the largest of p² draws of χ²
	for i, e := range explained {
		if excess := e - limit*float64(chance.Data[i]); excess > 0 && i/p != i%p {
			scores[i/p] = max(scores[i/p], excess/(float64(energy.Data[i])+1))
		}
	}
	return scores
}

func (b *builder) fieldRelevance(relevance []float64) []float64 {
	scores := make([]float64, len(b.Fields))
	for i, in := range b.Inputs {
		scores[in.Field] += relevance[i]
	}
	return scores
}
