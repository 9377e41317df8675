package design

import (
	"math"

	"github.com/etastream/etastream/internal/num/cholesky"
	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// linearFit is a ridge regression on some features.
type linearFit struct {
	alpha  simd.Matrix // outputs × features
	offset []float32
	loss   float64 // on the held-out rows
}

func trainingRows(n int) int { return n * 4 / 5 }

// fitRidge fits on the leading rows, and chooses among the ridges on the rest. It
// overwrites the features.
func fitRidge(features, y, penalty simd.Matrix, ridges []float64) linearFit {
	n, m := trainingRows(y.Rows), features.Cols
	train, centred := features.RowRange(0, n), view(y, sequence(y.Rows), nil, nil)
	mean, level := subtractMean(features), subtractMean(centred)
	gram, moments := simd.New(m, m), simd.New(y.Cols, m)
	parallel.Ranges(m, 64, func(lo, hi int) { // only the upper triangle is read
		simd.AddTMul(gram.RowRange(lo, hi).ColRange(lo, m), train.ColRange(lo, hi), train.ColRange(lo, m))
	})
	simd.AddTMul(moments, centred.RowRange(0, n), train)

	fits := make([]linearFit, len(ridges))
	parallel.For(len(ridges), func(i int) {
		fits[i] = linearFit{alpha: solveRidge(gram, penalty, moments, ridges[i]), offset: level}
		held := fits[i].residuals(features.RowRange(n, y.Rows), y.RowRange(n, y.Rows)).Data
		fits[i].loss = float64(simd.Dot(held, held))
	})
	best := linearFit{simd.New(y.Cols, m), level, math.Inf(1)}
	for _, fit := range fits {
		if fit.loss < best.loss {
			best = fit
		}
	}
	for j := range level {
		best.offset[j] -= simd.Dot(best.alpha.Row(j), mean)
	}
	return best
}

// residuals returns y less the fit's predictions.
func (f linearFit) residuals(features, y simd.Matrix) simd.Matrix {
	r := simd.New(y.Rows, y.Cols)
	simd.AddMulT(r, features, f.alpha)
	for i := range y.Rows {
		for j, predicted := range r.Row(i) {
			r.Row(i)[j] = y.Row(i)[j] - f.offset[j] - predicted
		}
	}
	return r
}

// subtractMean centres the columns, and returns their means.
func subtractMean(m simd.Matrix) []float32 {
	mean := make([]float32, m.Cols)
	for i := range m.Rows {
		simd.Axpy(mean, 1/float32(m.Rows), m.Row(i))
	}
	for i := range m.Rows {
		simd.Axpy(m.Row(i), -1, mean)
	}
	return mean
}

// solveRidge returns the rows α with (gram + ridge·penalty)·α = moments.
func solveRidge(gram, penalty, moments simd.Matrix, ridge float64) simd.Matrix {
	system, alpha := simd.New(gram.Rows, gram.Rows), simd.New(moments.Rows, gram.Rows)
	var mean float64 // of the diagonal, a little of which outweighs float32's rounding
	for i := range gram.Rows {
		copy(system.Row(i), gram.Row(i))
		simd.Axpy(system.Row(i), float32(ridge), penalty.Row(i))
		mean += float64(system.Row(i)[i]) / float64(gram.Rows)
	}
	factor := cholesky.New(system, 1e-5*mean+1e-30)
	for k := range moments.Rows {
		copy(alpha.Row(k), moments.Row(k))
		factor.Solve(alpha.Row(k))
	}
	return alpha
}
