// Package cholesky solves small positive definite systems. It runs at every change of
// η and many times in the design of a basis, where gonum's, which has no FMA, would
// take most of the time.
package cholesky

import (
	"math"

	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// Factor is a lower triangle, row by row in a square.
type Factor []float64

// New factorises gram + shift·I, for a positive shift. It reads only the upper triangle.
func New(gram simd.Matrix, shift float64) Factor {
	n := gram.Rows
	l := make(Factor, n*n)
	fill := func(j, lo, hi int) { // rows lo to hi-1 of column j
		pivot, root, column := l[j*n:][:j], l[j*n+j], gram.Row(j)
		for i := lo; i < hi; i++ {
			l[i*n+j] = (float64(column[i]) - simd.Dot64(l[i*n:][:j], pivot)) / root
		}
	}
	// Below a panel's square on the diagonal, the rows do not depend on each other.
	const panel = 16
	for first := 0; first < n; first += panel {
		end := min(first+panel, n)
		for j := first; j < end; j++ {
			pivot := l[j*n:][:j]
			// No true pivot is below the shift, whatever rounding says.
			l[j*n+j] = math.Sqrt(shift + max(float64(gram.Row(j)[j])-simd.Dot64(pivot, pivot), 0))
			fill(j, j+1, end)
		}
		parallel.Ranges(n-end, panel, func(lo, hi int) {
			for ; lo < hi; lo += panel { // which stay in cache
				for j := first; j < end; j++ {
					fill(j, end+lo, end+min(lo+panel, hi))
				}
			}
		})
	}
	return l
}

// Solve overwrites b with the system's solution.
func (l Factor) Solve(b []float32) {
	n := len(b)
	x := make([]float64, n)
	for i := range n {
		x[i] = (float64(b[i]) - simd.Dot64(l[i*n:][:i], x[:i])) / l[i*n+i]
	}
	for i := n - 1; i >= 0; i-- {
		x[i] /= l[i*n+i]
		simd.Axpy64(x[:i], -x[i], l[i*n:][:i])
		b[i] = float32(x[i])
	}
}
