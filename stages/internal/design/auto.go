package design

import (
	"cmp"
	"math"
	"slices"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/simd"
	"github.com/etastream/etastream/schemas"
)

// The sizes of the automatic bank. Whatever the number of columns, its dense
// features add up to at most Budget.
const (
	Budget          = 6144
	maxInputs       = 256 // the most relevant inputs, which the joint kernels read
	plainLandmarks  = 256
	singleLandmarks = 32
	minLandmarks    = 8
	maxHashed       = 16 // categories; every text gets a kernel
	normalizeRows   = 4096
)

// Auto chooses a bank: a linear kernel and three plain ones on all columns, five
// with learned metrics, one on each column, and a hashed one for each text and
// each category with many levels.
func Auto(s Sample) (*schemas.Basis, error) {
	b, err := newBuilder(s, true)
	if err != nil {
		return nil, err
	}
	relevance := b.relevance()
	var plans []plan
	room := Budget - maxTails - maxPairs*pairLandmarks
	if len(b.Inputs) > 0 {
		joint := head(ranked(relevance), maxInputs)
		slices.Sort(joint)
		plans = b.plainPlans(joint)
		room -= len(joint) + 3*plainLandmarks
		plans = append(plans, b.learnedPlans(joint, relevance)...)
		plans = append(plans, b.singlePlans(relevance, room-learnedFeatures)...)
	}
	if err := b.addDense(plans, normalizeRows); err != nil {
		return nil, err
	}
	if err := b.addTails(relevance); err != nil {
		return nil, err
	}
	categories := 0
	for f, field := range b.Fields {
		if field.Kind == schemas.Text {
			b.addHashed(field.Name+" (words)", f)
		} else if categories < maxHashed && b.needsHashing(f) {
			categories++
			b.addHashed(field.Name+" (all levels)", f)
		}
	}
	return &b.Basis, nil
}

// ranked returns the indices of the scores, highest first.
func ranked(scores []float64) []int {
	order := sequence(len(scores))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return order
}

// relevance returns the targets' variance that each input explains by itself.
func (b *builder) relevance() []float64 {
	const bins = 8
	k := b.Targets.Cols
	scores := make([]float64, b.x.Cols)
	rows := head(b.order, 8192)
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

func (b *builder) fieldRelevance(relevance []float64) []float64 {
	scores := make([]float64, len(b.Fields))
	for i, in := range b.Inputs {
		scores[in.Field] += relevance[i]
	}
	return scores
}

func nystrom(k approx.Kernel, landmarks []float32) func(simd.Matrix) (*approx.Map, error) {
	return func(x simd.Matrix) (*approx.Map, error) { return approx.Nystrom(k, landmarks, x.Cols) }
}

func rough(bandwidth float64) approx.Kernel {
	return approx.Kernel{Type: approx.Matern, Nu: 0.5, Bandwidth: bandwidth}
}

func smooth(bandwidth float64) approx.Kernel {
	return approx.Kernel{Type: approx.Gaussian, Bandwidth: bandwidth}
}

func (b *builder) plainPlans(columns []int) []plan {
	x := view(b.x, head(b.order, normalizeRows), columns, nil)
	landmarks, median := distinct(x, plainLandmarks), medianDistance(x, false)
	return []plan{
		{"all: linear", columns, nil, identity},
		{"all: wide", columns, nil, nystrom(smooth(0.7*median), landmarks)},
		{"all: narrow", columns, nil, nystrom(smooth(0.35*median), landmarks)},
		{"all: rough", columns, nil, nystrom(rough(median), landmarks)},
	}
}

// singlePlans gives each field a kernel named after it, or as many of the most
// relevant fields as there is room for.
func (b *builder) singlePlans(relevance []float64, room int) []plan {
	fields := slices.DeleteFunc(ranked(b.fieldRelevance(relevance)), func(f int) bool { return b.Fields[f].Kind == schemas.Text })
	landmarks := max(minLandmarks, min(singleLandmarks, room/len(fields)))
	plans := make([]plan, len(b.Fields))
	for _, f := range fields {
		columns := b.columnsOf(f)
		p, size := plan{b.Fields[f].Name, columns, nil, identity}, len(columns)
		if b.Fields[f].Kind != schemas.Category {
			x := view(b.x, head(b.order, normalizeRows), columns, nil)
			points := singlePoints(x, landmarks*min(len(columns), 4))
			p.build, size = nystrom(rough(2*math.Sqrt(float64(len(columns)))), points), len(points)/x.Cols
		}
		if size <= room {
			plans[f], room = p, room-size
		}
	}
	return slices.DeleteFunc(plans, func(p plan) bool { return p.build == nil })
}

// singlePoints returns landmarks for one field: for a plain number, evenly spaced
// among its distinct values.
func singlePoints(x simd.Matrix, count int) []float32 {
	if x.Cols > 1 {
		return spread(x, nil, count)
	}
	values := slices.Compact(slices.Sorted(slices.Values(x.Data)))
	if len(values) <= count {
		return values
	}
	points := make([]float32, count)
	for i := range points {
		points[i] = values[i*(len(values)-1)/(count-1)]
	}
	return points
}
