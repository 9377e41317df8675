package mkl

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// Metric is a model of the features' covariance: a matrix of low rank, plus a
// multiple of the identity on each group. It preconditions every step, which is why
// there is no step size to set. It must not change once a solver uses it.
type Metric struct {
	factor simd.Matrix // S, of the part SᵀS; it covers the leading groups
	tails  []tail      // one per group
	top    float64     // about the largest eigenvalue of SᵀS

	once  sync.Once
	grams []simd.Matrix // S_j·S_jᵀ of each group
}

// tail describes the covariance that the factor leaves out.
type tail struct {
	top, trace float64 // its largest eigenvalue, and the sum of all
}

// ridge is the identity's multiple for steps of the given number of rows. A sample's
// covariance exceeds the true one by up to twice its trace over its size. Half of
// that bound is enough for steps to converge, and the safeguard takes what is left.
func (t tail) ridge(rows int) float64 { return t.top/2 + t.trace/float64(rows) }

// grain is the fewest rows or columns of a product that are worth a core.
const grain = 512

// conditionLimit bounds the metric's condition, for the sake of float32.
const conditionLimit = 1e5

// NewMetric sketches the covariance of rows of centred features, which hold the
// given groups side by side. A rank of 256 suits most kernels.
func NewMetric(features []float32, groups []int, rank int) *Metric {
	var width int
	for _, size := range groups {
		width += size
	}
	m, rest := &Metric{}, tail{top: 1}
	if width > 0 && len(features) >= width {
		phi := simd.Wrap(len(features)/width, width, features)
		m.factor = sketch(phi, max(min(rank, phi.Rows, width), 1))
		m.top = topOf(m.factor)
		rest = measureTail(phi, m.factor)
	}
	m.tails = slices.Repeat([]tail{rest}, len(groups))
	return m
}

// AddGroup appends a group that is too wide to sketch, given the largest eigenvalue
// and the trace of its covariance.
func (m *Metric) AddGroup(top, trace float64) { m.tails = append(m.tails, tail{top, trace}) }

// sketch returns S = QΦ/√n for orthonormal rows Q found by subspace iteration.
// Whatever Q is, SᵀS does not exceed the covariance.
func sketch(phi simd.Matrix, rank int) simd.Matrix {
	factor, image := randomRows(rank, phi.Cols), simd.New(phi.Rows, rank)
	for range 2 {
		orthonormalize(factor)
		columns := factor.Transposed()
		parallel.Ranges(phi.Rows, grain, func(lo, hi int) { simd.Mul(image.RowRange(lo, hi), phi.RowRange(lo, hi), columns) })
		q := image.Transposed()
		orthonormalize(q)
		parallel.Ranges(phi.Cols, grain, func(lo, hi int) { simd.Mul(factor.ColRange(lo, hi), q, phi.ColRange(lo, hi)) })
	}
	scale(factor.Data, 1/math.Sqrt(float64(phi.Rows)))
	return factor
}

func topOf(factor simd.Matrix) (top float64) {
	for i := range factor.Rows {
		top = max(top, dot(factor.Row(i), factor.Row(i)))
	}
	return top
}

func measureTail(phi, factor simd.Matrix) tail {
	n := float64(phi.Rows)
	var total, captured float64
	for i := range phi.Rows {
		total += float64(simd.Dot(phi.Row(i), phi.Row(i))) / n
	}
	for i := range factor.Rows {
		captured += dot(factor.Row(i), factor.Row(i))
	}
	// Power iteration on ΦᵀΦ/n − SᵀS.
	x := randomRows(1, phi.Cols)
	var top float64
	for range 8 {
		orthonormalize(x)
		onRows, onFactor := simd.New(1, phi.Rows), simd.New(1, factor.Rows)
		parallel.Ranges(phi.Rows, grain, func(lo, hi int) { simd.AddMulT(onRows.ColRange(lo, hi), x, phi.RowRange(lo, hi)) })
		simd.AddMulT(onFactor, x, factor)
		scale(onRows.Data, 1/n)
		scale(onFactor.Data, -1)
		parallel.Ranges(phi.Cols, grain, func(lo, hi int) { simd.Mul(x.ColRange(lo, hi), onRows, phi.ColRange(lo, hi)) })
		simd.AddMul(x, onFactor, factor)
		top = math.Sqrt(dot(x.Data, x.Data))
	}
	// A sketch of few rows fits them better than it will fit the next ones.
	share := float64(factor.Rows) / n
	unseen := total * share * share / 10
	return tail{top: max(top, topOf(factor)/conditionLimit, 1e-12), trace: max(total-captured, 0) + unseen}
}

func randomRows(rows, cols int) simd.Matrix {
	random := rand.New(rand.NewPCG(1, 2))
	m := simd.New(rows, cols)
	for i := range m.Data {
		m.Data[i] = random.Float32() - 0.5
	}
	return m
}

// orthonormalize runs Gram-Schmidt over the rows by recursive halves, each
// projection twice. A row that depends on earlier ones becomes zero.
func orthonormalize(m simd.Matrix) {
	before := make([]float64, m.Rows)
	for i := range before {
		before[i] = float64(simd.Dot(m.Row(i), m.Row(i)))
	}
	var recurse func(lo, hi int)
	recurse = func(lo, hi int) {
		if hi-lo == 1 {
			row := m.Row(lo)
			if energy := dot(row, row); energy > 1e-9*before[lo] {
				scale(row, 1/math.Sqrt(energy))
			} else {
				clear(row)
			}
			return
		}
		mid := (lo + hi) / 2
		recurse(lo, mid)
		done, rest := m.RowRange(lo, mid), m.RowRange(mid, hi)
		parallel.Ranges(rest.Rows, max(rest.Rows/2, 4), func(lo, hi int) {
			for range 2 {
				overlap := simd.New(hi-lo, done.Rows)
				simd.AddMulT(overlap, rest.RowRange(lo, hi), done)
				scale(overlap.Data, -1)
				simd.AddMul(rest.RowRange(lo, hi), overlap, done)
			}
		})
		recurse(mid, hi)
	}
	recurse(0, m.Rows)
}

func scale(x []float32, by float64) {
	for i := range x {
		x[i] *= float32(by)
	}
}

// maxCachedGrams bounds the memory spent on per-group Gram matrices.
const maxCachedGrams = 128

// weightedGram returns Σ_j c_j·S_j·S_jᵀ.
func (m *Metric) weightedGram(starts []int, c []float32) simd.Matrix {
	factor, sum := m.factor, simd.New(m.factor.Rows, m.factor.Rows)
	groups := 0
	for groups < len(c) && starts[groups] < factor.Cols {
		groups++
	}
	if groups > maxCachedGrams {
		scaled := simd.New(m.factor.Rows, factor.Cols)
		used := 0
		for j, weight := range c[:groups] {
			if weight == 0 {
				continue
			}
			root := float32(math.Sqrt(float64(weight)))
			for i := range m.factor.Rows {
				simd.Axpy(scaled.Row(i)[used:][:starts[j+1]-starts[j]], root, factor.Row(i)[starts[j]:starts[j+1]])
			}
			used += starts[j+1] - starts[j]
		}
		simd.AddMulT(sum, scaled.ColRange(0, used), scaled.ColRange(0, used))
		return sum
	}
	m.once.Do(func() {
		m.grams = make([]simd.Matrix, groups)
		parallel.For(groups, func(j int) {
			block := factor.ColRange(starts[j], starts[j+1])
			m.grams[j] = simd.New(m.factor.Rows, m.factor.Rows)
			simd.AddMulT(m.grams[j], block, block)
		})
	})
	parallel.Ranges(len(sum.Data), 16*grain, func(lo, hi int) {
		for j, gram := range m.grams {
			if c[j] != 0 {
				simd.Axpy(sum.Data[lo:hi], c[j], gram.Data[lo:hi])
			}
		}
	})
	return sum
}
