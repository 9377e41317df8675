package race

import (
	"slices"

	"github.com/etastream/etastream/mkl"
)

// Members returns the number in the mixture, the constant included.
func (r *Race) Members() int { return len(r.mixture.shares) }

// Learned returns the weights of each member but the constant, and the kernels that none uses.
func (r *Race) Learned() (weights []float32, idle []bool) {
	for _, member := range r.members() {
		weights = append(weights, member.solver.Weights()...)
	}
	return weights, idleInAll(r.members())
}

// Blend is how the members' scores make up the mixture's.
type Blend struct {
	Shares   []float64 // of each member, the constant last
	Constant []float32 // its scores
}

// Blend returns the present one.
func (r *Race) Blend(c Course) Blend {
	return Blend{Shares: slices.Clone(r.mixture.shares), Constant: r.mixture.intercepts(c.Labels.Family())}
}

// Forecast takes rows' scores under the learned weights, and puts the mixture's before each row's
// and the constant's after.
func (b Blend) Forecast(learned []float32) []float32 {
	k := len(b.Constant)
	width := (len(b.Shares) - 1) * k
	all := make([]float32, 0, len(learned)/width*(width+2*k))
	for row := range slices.Chunk(learned, width) {
		at := len(all)
		all = append(append(all[:at+k], row...), b.Constant...)
		for j, score := range all[at+k:] {
			all[at+j%k] += float32(b.Shares[j/k]) * score
		}
	}
	return all
}

// Judge books forecasts against their labels. What did best a delay ago is a poor guide to
// the present, so the mixture goes by a longer record.
func (r *Race) Judge(c Course, batch mkl.Batch, blend []float32, members [][]float32) Result {
	const stretch = 8
	m := &r.mixture
	lossesOf := func(scores []float32) []float32 { return c.Losses(batch, scores, m.level) }
	out := Result{Scores: blend, Losses: lossesOf(blend), Constant: lossesOf(members[len(members)-1])}
	h := heat{rows: batch.Rows, forMean: c.forMean(), scores: members, lull: c.Lull(Sum(out.Constant) / float64(batch.Rows))}
	h.total = func(scores []float32) float64 { return Sum(c.costs(batch, scores, m.level)) }
	for _, scores := range members {
		h.totals = append(h.totals, h.total(scores))
	}
	m.observe(h, stretch)
	m.note(Sum(out.Losses), Sum(out.Constant), float64(batch.Rows))
	return out
}
