package design

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/etastream/etastream/internal/parallel"
	"github.com/etastream/etastream/internal/simd"
)

// quickFit is a small Matérn-½ ridge regression, which shows what the targets
// depend on.
type quickFit struct {
	landmarks simd.Matrix
	bandwidth float64
	alpha     simd.Matrix // outputs × landmarks
	offset    []float32
	loss      float64 // on the held-out rows
}

const quickLandmarks = 512

// newQuickFit fits on the first four fifths of the rows, and chooses the ridge on
// the rest.
func newQuickFit(x, y simd.Matrix) *quickFit {
	n := x.Rows * 4 / 5
	points := distinct(x.RowRange(0, n), min(quickLandmarks, n/2))
	m := len(points) / x.Cols
	f := &quickFit{
		landmarks: simd.Wrap(m, x.Cols, points), bandwidth: medianDistance(x, false),
		alpha: simd.New(y.Cols, m), offset: make([]float32, y.Cols), loss: math.Inf(1),
	}
	k := f.kernel(x)
	train, mean := k.RowRange(0, n), make([]float32, m)
	for i := range n {
		simd.Axpy(mean, 1/float32(n), k.Row(i))
	}
	for i := range k.Rows {
		simd.Axpy(k.Row(i), -1, mean)
	}
	gram, moments := simd.New(m, m), simd.New(y.Cols, m)
	parallel.Ranges(m, 64, func(lo, hi int) { // only the upper triangle is read
		simd.AddTMul(gram.RowRange(lo, hi).ColRange(lo, m), train.ColRange(lo, hi), train.ColRange(lo, m))
	})
	simd.AddTMul(moments, y.RowRange(0, n), train)
	penalty := f.kernel(f.landmarks)

	ridges := []float64{0.03, 0.3, 3}
	fits := make([]simd.Matrix, len(ridges))
	parallel.For(len(ridges), func(i int) { fits[i] = solveRidge(gram, penalty, moments, ridges[i]) })
	level := make([]float32, y.Cols)
	for i := range n {
		simd.Axpy(level, 1/float32(n), y.Row(i))
	}
	for _, alpha := range fits {
		var loss float64
		for _, e := range squaredErrors(k.RowRange(n, x.Rows), y.RowRange(n, x.Rows), alpha, level) {
			loss += float64(e)
		}
		if loss < f.loss {
			f.alpha, f.loss = alpha, loss
		}
	}
	for j := range level {
		f.offset[j] = level[j] - simd.Dot(f.alpha.Row(j), mean)
	}
	return f
}

// solveRidge returns the rows α with (gram + ridge·penalty)·α = moments, or zeros
// if rounding has left the system indefinite.
func solveRidge(gram, penalty, moments simd.Matrix, ridge float64) simd.Matrix {
	m := gram.Rows
	system := mat.NewSymDense(m, nil)
	for i := range m {
		for j := i; j < m; j++ {
			system.SetSym(i, j, float64(gram.Row(i)[j])+ridge*float64(penalty.Row(i)[j]))
		}
		system.SetSym(i, i, system.At(i, i)*(1+1e-5))
	}
	alpha := simd.New(moments.Rows, m)
	var cholesky mat.Cholesky
	if !cholesky.Factorize(system) {
		return alpha
	}
	// SolveVecTo goes through Dtrsm, which is many times slower on one vector.
	u, x := cholesky.RawU().(*mat.TriDense).RawTriangular(), make([]float64, m)
	for k := range moments.Rows {
		for i, value := range moments.Row(k) {
			x[i] = float64(value)
		}
		blas64.Trsv(blas.Trans, u, blas64.Vector{N: m, Inc: 1, Data: x})
		blas64.Trsv(blas.NoTrans, u, blas64.Vector{N: m, Inc: 1, Data: x})
		for i, value := range x {
			alpha.Row(k)[i] = float32(value)
		}
	}
	return alpha
}

func (f *quickFit) kernel(x simd.Matrix) simd.Matrix {
	k, points := simd.New(x.Rows, f.landmarks.Rows), f.landmarks.Transposed()
	parallel.Ranges(x.Rows, 256, func(lo, hi int) {
		band := k.RowRange(lo, hi)
		simd.SquaredDistances(band, x.RowRange(lo, hi), points)
		simd.Matern(band, band, float32(1/f.bandwidth), 0, 0)
	})
	return k
}

func squaredErrors(k, y, alpha simd.Matrix, offset []float32) []float32 {
	predicted, errors := simd.New(k.Rows, alpha.Rows), make([]float32, k.Rows)
	simd.AddMulT(predicted, k, alpha)
	for i := range errors {
		for j, p := range predicted.Row(i) {
			d := p + offset[j] - y.Row(i)[j]
			errors[i] += d * d
		}
	}
	return errors
}

// residuals returns the fit's errors on some rows.
func (f *quickFit) residuals(x, y simd.Matrix) simd.Matrix {
	errors := simd.New(y.Rows, y.Cols)
	for lo := 0; lo < x.Rows; lo += 4096 { // the kernel's values are too many to hold at once
		hi := min(lo+4096, x.Rows)
		simd.AddMulT(errors.RowRange(lo, hi), f.kernel(x.RowRange(lo, hi)), f.alpha)
	}
	for i := range y.Rows {
		simd.Axpy(errors.Row(i), 1, f.offset)
		simd.Axpy(errors.Row(i), -1, y.Row(i))
	}
	return errors
}

// difficulty weighs rows by the fit's error on them, so that landmarks gather
// where the targets are hard to follow.
func (f *quickFit) difficulty(x, y simd.Matrix) []float32 {
	errors, weights := f.residuals(x, y), make([]float32, x.Rows)
	for i := range weights {
		weights[i] = simd.Dot(errors.Row(i), errors.Row(i))
	}
	mean := float32(1e-12)
	for _, w := range weights {
		mean += w / float32(len(weights))
	}
	for i, w := range weights {
		weights[i] = 0.2 + min(w/mean, 25)
	}
	return weights
}

// gradientOuter sums the outer products of the fit's gradients at some rows of x,
// taken in the inputs of which x is the projection.
func (f *quickFit) gradientOuter(x, projection simd.Matrix) *mat.SymDense {
	x = x.RowRange(max(0, x.Rows-max(256, 2048/f.alpha.Rows)), x.Rows)
	m := f.landmarks.Rows
	slopes := simd.New(x.Rows, m)
	simd.SquaredDistances(slopes, x, f.landmarks.Transposed())
	for i, squared := range slopes.Data {
		slopes.Data[i] = 0 // the kernel has a cusp at a landmark
		if r := math.Sqrt(float64(squared)) / f.bandwidth; r > 1e-4 {
			slopes.Data[i] = float32(math.Exp(-min(r, 20)) / r)
		}
	}
	p := projection.Rows
	sum, pulls := simd.New(p, p), simd.New(x.Rows, m)
	projected, gradients := simd.New(x.Rows, x.Cols), simd.New(x.Rows, p)
	for k := range f.alpha.Rows {
		alpha := f.alpha.Row(k)
		for i, slope := range slopes.Data {
			pulls.Data[i] = slope * alpha[i%m]
		}
		simd.Mul(projected, pulls, f.landmarks)
		for i := range x.Rows {
			simd.Axpy(projected.Row(i), -simd.Dot(slopes.Row(i), alpha), x.Row(i))
		}
		simd.Mul(gradients, projected, projection.Transposed())
		simd.AddTMul(sum, gradients, gradients)
	}
	outer := mat.NewSymDense(p, nil)
	for i := range p {
		for j := i; j < p; j++ {
			outer.SetSym(i, j, float64(sum.Row(i)[j]))
		}
	}
	return outer
}
