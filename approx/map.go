package approx

import (
	"errors"
	"fmt"
	"math"

	"github.com/etastream/etastream/internal/num/simd"
)

// Map is an explicit feature map, φ(x) = Scale·Whiteningᵀ(ψ(x) − Mean).
// With neither landmarks nor frequencies ψ(x) = x, and with Rank 0 φ is empty.
type Map struct {
	Kernel Kernel
	Dim    int // the length of x
	Rank   int // the length of φ(x)
	// Landmarks, one to a row, give ψ_i(x) = k(x, landmark i).
	Landmarks []float32
	// Frequencies ω, one to a row, give ψ(x) = (cos ω·x ..., sin ω·x ...).
	Frequencies []float32
	Whitening   []float32 // len(ψ) × Rank; empty for the identity
	Mean        []float32 // empty for zeros
	Scale       float64
}

// Identity returns the linear kernel's exact map, φ(x) = x.
func Identity(dim int) *Map {
	return &Map{Kernel: Kernel{Type: Linear}, Dim: dim, Rank: dim, Scale: 1}
}

// width is the length of ψ(x).
func (m *Map) width() int {
	switch {
	case m.Rank == 0:
		return 0
	case len(m.Landmarks) > 0:
		return len(m.Landmarks) / m.Dim
	case len(m.Frequencies) > 0:
		return 2 * len(m.Frequencies) / m.Dim
	}
	return m.Dim
}

func (m *Map) validate() error {
	if err := m.Kernel.validate(); err != nil {
		return err
	}
	if m.Dim < 1 || m.Rank < 0 || len(m.Landmarks)%m.Dim != 0 || len(m.Frequencies)%m.Dim != 0 {
		return fmt.Errorf("the landmarks or frequencies are not rows of %d", m.Dim)
	}
	width := m.width()
	switch {
	case len(m.Landmarks) > 0 && len(m.Frequencies) > 0:
		return errors.New("the map has both landmarks and frequencies")
	case m.Rank > width, len(m.Whitening) != width*m.Rank && (len(m.Whitening) > 0 || width != m.Rank):
		return fmt.Errorf("%d whitening values do not take %d raw features to %d", len(m.Whitening), width, m.Rank)
	case len(m.Mean) != 0 && len(m.Mean) != width:
		return fmt.Errorf("%d means for %d raw features", len(m.Mean), width)
	}
	return nil
}

// Transform returns φ for each row of x. It whitens every row; to score or
// train, use a [Bank].
func (m *Map) Transform(x []float32) ([]float32, error) {
	raw, err := m.raw(x)
	if err != nil {
		return nil, err
	}
	phi := simd.New(raw.Rows, m.Rank)
	m.whiten(phi, raw)
	return phi.Data[:raw.Rows*m.Rank], nil
}

// Normalize centres φ on the rows of x and scales it so that the mean of ‖φ‖²
// over them is 1. A map with no variance there becomes empty.
func (m *Map) Normalize(x []float32) error {
	raw, err := m.raw(x)
	if err != nil {
		return err
	}
	sums := make([]float64, raw.Cols)
	for i := range raw.Rows {
		for j, v := range raw.Row(i) {
			sums[j] += float64(v)
		}
	}
	m.Mean, m.Scale = make([]float32, raw.Cols), 1
	for j, sum := range sums {
		m.Mean[j] = float32(sum / float64(raw.Rows))
	}
	phi := simd.New(raw.Rows, m.Rank)
	m.whiten(phi, raw)
	var energy float64
	for i := range phi.Rows {
		energy += dot(phi.Row(i), phi.Row(i)) / float64(phi.Rows)
	}
	const roundingOnly = 1e-12
	if !(energy > roundingOnly) {
		*m = Map{Kernel: m.Kernel, Dim: m.Dim}
		return nil
	}
	m.Scale = 1 / math.Sqrt(energy)
	return nil
}

func (m *Map) raw(x []float32) (simd.Matrix, error) {
	if err := checkRows(x, m.Dim); err != nil {
		return simd.Matrix{}, err
	}
	bank, err := NewBank(m.Dim, []Block{{Map: m}})
	if err != nil {
		return simd.Matrix{}, err
	}
	raw := simd.New(len(x)/m.Dim, bank.Width())
	bank.NewEvaluator().Raw(raw.Data, x, nil)
	return raw.ColRange(0, m.width()), nil
}

// whiten turns raw features into φ, and overwrites them on the way.
func (m *Map) whiten(phi, raw simd.Matrix) {
	if len(m.Mean) > 0 {
		for i := range raw.Rows {
			simd.Axpy(raw.Row(i), -1, m.Mean)
		}
	}
	newWhitener(m).unfold(phi, raw)
}
