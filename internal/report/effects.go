package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
)

// effects has the typical rows' scores with one field set to each of some values: by value, then by row and output.
// A curve is their mean, which is flat where the field moves some rows up and others down.
type effects [][]float64

// judge returns how far the field moves a row. If the mean has under half of that, it also names the field
// that tells most of the rest.
func (e effects) judge(p *predict.Predictor, field int) (reach float64, through string) {
	outputs := len(p.Update.Intercept)
	e.centre()
	var total float64
	for _, scores := range e {
		total += floats.Dot(scores, scores)
	}
	reach = math.Sqrt(total / float64(len(e)*len(e[0])))
	rows := p.Basis.Typical
	alone := e.explained(make([]int, rows.Len()), outputs)
	if !(alone < total/2) {
		return reach, ""
	}
	through, most := "other columns", alone+(total-alone)/3
	for f, other := range p.Basis.Fields {
		if f == field || encode.Tokenized(other.Kind) {
			continue
		}
		if told := e.explained(quarters(rows.Slot(p.Basis.Layout.Slots[f])), outputs); told > most {
			through, most = other.Name, told
		}
	}
	return reach, through
}

// centre takes from each row's scores their mean over the values.
func (e effects) centre() {
	means := make([]float64, len(e[0]))
	for _, scores := range e {
		floats.AddScaled(means, 1/float64(len(e)), scores)
	}
	for _, scores := range e {
		floats.Sub(scores, means)
	}
}

// explained returns the sum of squares that is left if each row has the mean of its group, of which there are up to four.
func (e effects) explained(groups []int, outputs int) (squares float64) {
	var sizes [4]float64
	for _, g := range groups {
		sizes[g]++
	}
	for _, scores := range e {
		sums := make([]float64, len(sizes)*outputs)
		for i, g := range groups {
			floats.Add(sums[g*outputs:][:outputs], scores[i*outputs:][:outputs])
		}
		for k, sum := range sums {
			squares += sum * sum / max(sizes[k/outputs], 1)
		}
	}
	return squares
}

// quarters returns that of each value in their order. Equal ones are in the same.
func quarters(values []float64) []int {
	sorted, groups := slices.Sorted(slices.Values(values)), make([]int, len(values))
	for i, v := range values {
		rank, _ := slices.BinarySearchFunc(sorted, v, cmp.Compare)
		groups[i] = 4 * rank / len(values)
	}
	return groups
}
