package design

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// A metric is learned as in Radhakrishnan and others' recursive feature machines:
// fit a quick model, average the outer product of its gradients in the inputs,
// rescale the inputs by a root of that, and repeat.

const (
	metricRounds     = 4
	quickRows        = 12288 // the most that a quick model is fitted on
	learnedFeatures  = 3*learnedLandmarks + 3*plainLandmarks/2
	learnedLandmarks = 1024
	landmarkPool     = 16384 // the most rows that landmarks are chosen from
	maxMixed         = 64    // the most directions that the full metric keeps
	minRows          = 64    // below this there is too little to learn a metric from
)

// space is a linear image of some inputs.
type space struct {
	columns    []int
	projection []float32 // len(columns) × dimension
}

func weighted(columns []int, weights []float64) space {
	s := space{columns, make([]float32, len(columns)*len(columns))}
	for i, w := range weights {
		s.projection[i*len(columns)+i] = float32(w)
	}
	return s
}

// learnedPlans returns the kernels with learned metrics, and those on the pairs of
// columns that they miss.
func (b *builder) learnedPlans(columns []int, relevance []float64) []plan {
	if b.x.Rows < minRows || slices.Max(relevance) < 1e-12 {
		return nil
	}
	// Among many inputs a plain kernel sees nothing, so the relevant ones start ahead.
	weights := make([]float64, len(columns))
	for i, c := range columns {
		weights[i] = math.Sqrt(relevance[c]/slices.Max(relevance) + 16/float64(len(columns)))
	}
	scaled, scaledFit := b.refine(weighted(columns, weights), diagonalRoot)
	mixed, mixedFit := b.refine(scaled, fullRoot)

	rows := head(b.order, landmarkPool)
	landmarks := func(s space, fit *quickFit) []float32 {
		x := view(b.x, rows, s.columns, s.projection)
		return spread(x, fit.difficulty(x, view(b.Targets, rows, nil, nil)), learnedLandmarks)
	}
	var own, shared []float32
	parallel.Do(func() { own = landmarks(scaled, scaledFit) }, func() { shared = landmarks(mixed, mixedFit) })
	first := func(n int) []float32 { return head(shared, n*len(mixed.projection)/len(mixed.columns)) }
	quadratic := approx.Kernel{Type: approx.Polynomial, Degree: 2} // follows interactions out to where rows are rare
	return append([]plan{
		{"scaled: " + b.describe(scaled), scaled.columns, scaled.projection, nystrom(rough(scaledFit.bandwidth), own)},
		{"mixed: " + b.describe(mixed), mixed.columns, mixed.projection, nystrom(rough(mixedFit.bandwidth), shared)},
		{"smooth mixed: " + b.describe(mixed), mixed.columns, mixed.projection, nystrom(smooth(0.3*mixedFit.bandwidth), shared)},
		{"wide mixed: " + b.describe(mixed), mixed.columns, mixed.projection, nystrom(smooth(mixedFit.bandwidth), first(plainLandmarks))},
		{"quadratic mixed: " + b.describe(mixed), mixed.columns, mixed.projection, nystrom(quadratic, first(plainLandmarks/2))},
	}, b.pairPlans(relevance, mixed, mixedFit)...)
}

// refine improves a space for a few rounds, and returns the one whose quick
// model did best on rows that it had not seen.
func (b *builder) refine(s space, root func(columns []int, outer *mat.SymDense) space) (best space, bestFit *quickFit) {
	rows := head(b.order, quickRows)
	y := view(b.Targets, rows, nil, nil)
	for round := 0; ; round++ {
		x := view(b.x, rows, s.columns, s.projection)
		fit := newQuickFit(x, y)
		if bestFit == nil || fit.loss < bestFit.loss {
			best, bestFit = s, fit
		}
		if round == metricRounds {
			return best, bestFit
		}
		outer := fit.gradientOuter(x, simd.Wrap(len(s.columns), x.Cols, s.projection))
		if trace := mat.Trace(outer); !(trace > 1e-20) || math.IsInf(trace, 0) {
			return best, bestFit
		}
		outer.ScaleSym(1/mat.Trace(outer), outer)
		s = root(s.columns, outer)
	}
}

// faint is the share of the strongest direction's weight below which a direction
// is dropped.
const faint = 0.01

func diagonalRoot(columns []int, outer *mat.SymDense) space {
	weights := make([]float64, len(columns))
	for i := range weights {
		weights[i] = math.Sqrt(outer.At(i, i))
	}
	var kept []int
	var keptWeights []float64
	for i, w := range weights {
		if w >= faint*slices.Max(weights) {
			kept, keptWeights = append(kept, columns[i]), append(keptWeights, w)
		}
	}
	return weighted(kept, keptWeights)
}

func fullRoot(columns []int, outer *mat.SymDense) space {
	var eigen mat.EigenSym
	if !eigen.Factorize(outer, true) {
		return diagonalRoot(columns, outer)
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	values := eigen.Values(nil)
	s := space{columns: columns}
	for i := range columns {
		for k, value := range values {
			if k >= len(values)-maxMixed && value >= faint*faint*values[len(values)-1] {
				s.projection = append(s.projection, float32(vectors.At(i, k)*math.Sqrt(value)))
			}
		}
	}
	return s
}

// describe names the columns that a space stretches most, so that the η of a
// learned kernel still tells which inputs matter.
func (b *builder) describe(s space) string {
	weights := make([]float64, len(b.Fields))
	for i, v := range s.projection {
		weights[b.Inputs[s.columns[i*len(s.columns)/len(s.projection)]].Field] += float64(v) * float64(v)
	}
	const named, notable = 4, 0.04
	var names []string
	for _, f := range ranked(weights) {
		if weights[f] >= notable*slices.Max(weights) {
			names = append(names, b.Fields[f].Name)
		}
	}
	if len(names) > named {
		names = append(names[:named], "…")
	}
	return strings.Join(names, ", ")
}
