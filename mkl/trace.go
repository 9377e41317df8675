package mkl

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/etastream/etastream/internal/simd"
)

// Under the trace norm the η-trick runs over the outputs, not the groups:
// Ω(V)² is the least tr(Vᵀ Θ⁻¹ V) over positive Θ of trace 1. In the basis of Θ's
// eigenvectors each output is a plain ridge problem.

// spectrum returns the singular values of v, the intercepts left out, and the
// matching directions among the outputs, one to a row.
func (l *layout) spectrum(v []float32) (singular []float64, directions []float32) {
	k := l.Outputs
	m := l.matrix(v).ColRange(0, l.features)
	gram := mat.NewSymDense(k, nil)
	for i := range k {
		for j := i; j < k; j++ {
			gram.SetSym(i, j, dot(m.Row(i), m.Row(j)))
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(gram, true) { // v is not finite
		return slices.Repeat([]float64{math.NaN()}, k), nil
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	singular = eigen.Values(nil)
	for i, value := range singular {
		singular[i] = math.Sqrt(max(value, 0))
		for j := range k {
			directions = append(directions, float32(vectors.At(j, i)))
		}
	}
	return singular, directions
}

// reweighTrace sets Θ to its optimum for v. The floor lets a direction return.
func (s *Solver) reweighTrace(v []float32, floor float64) {
	singular, directions := s.spectrum(v)
	total := floats.Sum(singular)
	if !(total > 0) {
		return
	}
	for k, value := range singular {
		s.Theta[k] = max(value/total, floor)
	}
	s.Rotation = directions
}

// rotate takes v into the basis of Θ's eigenvectors, or back.
func (s *Solver) rotate(v []float32, back bool) []float32 {
	if s.Rotation == nil {
		return v
	}
	rotated := make([]float32, len(v))
	multiply := simd.AddMul
	if back {
		multiply = simd.AddTMul
	}
	multiply(s.matrix(rotated), simd.Wrap(s.Outputs, s.Outputs, s.Rotation), s.matrix(v))
	return rotated
}
