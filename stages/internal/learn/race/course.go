package race

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/family"
	"github.com/etastream/etastream/mkl"
)

// Labels says what rows are to predict.
type Labels interface {
	Outputs() int
	Loss() mkl.Loss
	Family() family.Family
	LambdaUnit() float64
	Encode(rows encode.Rows) []float32
	Weights(rows encode.Rows) []float32
}

// Course is what a race needs to know of its stream, at one moment.
type Course struct {
	Labels    Labels
	Age       int64 // rows stepped on since the start or the last change
	BatchRows int
	Replaying bool    // most steps are on rows drawn from the whole past
	Share     float64 // of the stream that this race sees: 1, or less in a fork
	// Thinning, if set, multiplies each fresh row's weight. Rows at 0 cost nothing.
	Thinning []float32
}

// Batch presents rows to a solver.
func (c Course) Batch(b *basis.Basis, rows encode.Rows, skip []bool) mkl.Batch {
	return mkl.Batch{
		Rows: rows.Len(), Skip: skip, Labels: c.Labels.Encode(rows), Weights: c.Labels.Weights(rows),
		Run: func(p mkl.Pass) { b.Run(basis.Pass(p), rows, skip) },
	}
}

// fresh is Batch for the rows that the thinning is of.
func (c Course) fresh(b *basis.Basis, rows encode.Rows, skip []bool) mkl.Batch {
	batch := c.Batch(b, rows, skip)
	if c.Thinning == nil {
		return batch
	}
	weights := slices.Clone(c.Thinning)
	for i, weight := range batch.Weights {
		weights[i] *= weight
	}
	batch.Weights = weights
	batch.Run = func(p mkl.Pass) {
		sets := len(p.Weights) / (b.Rank + 1)
		taken := basis.Pass{Rows: []int{}, Weights: p.Weights, Gradient: p.Gradient}
		var places []int
		for i := range len(p.Scores) / sets {
			row := i
			if p.Rows != nil {
				row = p.Rows[i]
			}
			if c.Thinning[row] > 0 {
				taken.Rows = append(taken.Rows, row)
				places = append(places, i)
			}
		}
		taken.Scores = make([]float32, len(places)*sets)
		place := func(i int) { copy(p.Scores[places[i]*sets:][:sets], taken.Scores[i*sets:]) }
		taken.Slopes = func(slopes []float32, i int) {
			place(i)
			p.Slopes(slopes, places[i])
		}
		b.Run(taken, rows, skip)
		for i := range places {
			place(i)
		}
	}
	return batch
}

// memory is the number of rows over which the ladder's standings fade. Where a few labels can
// make up all of them, it is no shorter than the mixture's, so that a new leader's record is whole.
func (c Course) memory() float64 {
	least := int64(mixtureMemory / 2)
	if c.forMean() {
		least = mixtureMemory
	}
	return float64(min(max(c.Age/4, least), 32768))
}

// fade is what remains of them after so many more rows.
func (c Course) fade(rows int) float64 { return math.Exp(-float64(rows) / c.memory()) }

const (
	usualLoss = 0.5 // a constant's squared loss on a standardised label
	// A normal label's variance over a step is never this small a share of its usual one.
	lullShare = 1.0 / 8
)

// Lull reports whether a mean loss is far below what a regression's labels usually cost
// a constant. Between rare large labels it is, and then says little about any model.
func (c Course) Lull(loss float64) bool {
	return loss < lullShare*usualLoss && c.Labels.Loss().Type == mkl.Squared
}

func (c Course) forMean() bool { return c.Labels.Family().Traits().ForMean }

// Where models are compared, a row's loss counts only logarithmically beyond
// hugeLoss times the usual level, or the labels' variance if that is more: one wild
// row must not decide a race for ever.
const hugeLoss = 100

// Losses returns each row's weighted loss.
func (c Course) Losses(b mkl.Batch, scores []float32, level float64) []float32 {
	return c.damped(b, scores, level, 0)
}

// costs is Losses for the standings. A large label is no fault of a racer, and to damp its
// loss would favour those that predict less than the mean. So a loss counts in full up to
// twice that of the labels' centre.
func (c Course) costs(b mkl.Batch, scores []float32, level float64) []float32 {
	return c.damped(b, scores, level, 2)
}

// damped leaves a loss as it is unless it is huge, and more than so many times that of a score of 0.
func (c Course) damped(b mkl.Batch, scores []float32, level, times float64) []float32 {
	huge := hugeLoss * max(level, 1)
	f, k := c.Labels.Family(), c.Labels.Outputs()
	_, squared := f.(family.Squared)
	plain := squared && k == 1 // which costs less than a call
	centre := make([]float32, k)
	losses := make([]float32, b.Rows)
	for i := range losses {
		if b.Weights != nil && b.Weights[i] == 0 {
			continue
		}
		miss := float64(scores[i]) - float64(b.Labels[i])
		value := miss * miss / 2
		if !plain {
			value = f.Loss(b.Labels[i*k:][:k], scores[i*k:][:k])
		}
		if value*0 != 0 {
			value = math.MaxFloat32
		}
		if value > huge {
			limit := max(huge, times*f.Loss(b.Labels[i*k:][:k], centre))
			value = min(value, limit*(1+math.Log(max(value/limit, 1))))
		}
		losses[i] = float32(value)
		if b.Weights != nil {
			losses[i] *= b.Weights[i]
		}
	}
	return losses
}

// Sum adds in float64, four at a time so that fewer additions wait for each other.
func Sum(values []float32) (total float64) {
	for ; len(values) >= 4; values = values[4:] {
		total += (float64(values[0]) + float64(values[1])) + (float64(values[2]) + float64(values[3]))
	}
	for _, v := range values {
		total += float64(v)
	}
	return total
}
