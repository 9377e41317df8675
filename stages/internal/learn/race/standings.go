package race

import (
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/mkl"
)

// Result is how a race did on rows before it trained on them.
type Result struct {
	Scores  []float32 // the leader's
	Losses  []float32 // the leader's, weighted
	Uniform []float32 // the baseline's scores, if it ran
}

// Train steps the racers on fresh rows, and updates their standings. While the
// solvers move, it calls use with the result. Under rest, the losers and the
// kernels at η = 0 sit out most steps of a settled race.
func (r *Race) Train(c Course, rows encode.Rows, rest bool, use func(Result)) {
	racers, skip := r.racers, []bool(nil)
	if r.steps++; rest && r.steps%r.checkInterval(c) != 0 {
		racers, skip = []*racer{r.leader()}, r.leader().solver.Idle()
	}
	batch := c.Batch(r.Design.Basis, rows, skip)
	mkl.Step(batch, r.solvers(c, racers), func(scores []float32) { use(r.rank(c, racers, batch, scores)) })
}

// checkInterval is the number of steps from one that the losers and the kernels at
// η = 0 take part in to the next.
func (r *Race) checkInterval(c Course) int {
	switch {
	case c.Age <= SettledAge, r.spec.MKL.HalfLife == 0 && r.HalfLife() > 0:
		return 1
	case len(r.racers) > 1:
		return checkEvery
	}
	// With no losers to train, a few looks within the model's horizon are enough.
	horizon := float64(c.Age)
	if h := r.HalfLife(); h > 0 {
		horizon = min(horizon, h)
	}
	return min(max(int(horizon)/(2*c.BatchRows), checkEvery), 4*checkEvery)
}

// rank adds the racers' losses on a batch to the standings.
func (r *Race) rank(c Course, racers []*racer, batch mkl.Batch, all []float32) (out Result) {
	for i, racer := range racers {
		if r.forked {
			racer.trained += batch.Rows
		}
		scores := column(all, i, len(racers), c.Labels.Outputs())
		if racer.uniform {
			out.Uniform = scores
			continue
		}
		losses := c.Losses(batch, scores)
		if racer == r.leader() {
			out.Scores, out.Losses = scores, losses
		}
		if len(racers) > 1 {
			racer.loss = c.fade(batch.Rows)*racer.loss + Sum(losses)
		}
	}
	return out
}

// Elect makes the best racer the leader. A margin keeps near ties from flickering.
func (r *Race) Elect() {
	for i, racer := range r.racers {
		if !racer.uniform && racer.loss < r.leader().loss*(1-1e-3) {
			r.lead = i
		}
	}
}

// Follow takes a hint, soon outweighed, from the standings of an older race.
func (r *Race) Follow(old *Race) {
	for i, racer := range r.racers[:min(len(r.racers), len(old.racers))] {
		racer.loss = old.racers[i].loss / 4
	}
	r.lead = old.lead
}

// Reopen clears the standings, and starts the racers that never forget afresh. The
// others adapt anyway, and are still there if the data has not changed after all.
func (r *Race) Reopen() {
	for _, racer := range r.racers {
		if racer.loss = 0; racer.halfLife == 0 {
			racer.solver.Forget()
		}
	}
}

// contenders returns the racers that are worth replaying rows for: the best λ, its
// neighbours and the baseline. Those that are meant to forget are never among them.
func (r *Race) contenders() (contenders []*racer, best *racer) {
	rungs := 1
	if r.spec.MKL.Lambda == 0 {
		rungs = len(strengths)
	}
	top := rungs / 2
	for i, racer := range r.racers[:rungs] {
		if racer.loss < r.racers[top].loss {
			top = i
		}
	}
	unjudged := r.racers[top].loss == 0
	for i, racer := range r.racers {
		if racer.uniform || i < rungs && (unjudged || i >= top-1 && i <= top+1) {
			contenders = append(contenders, racer)
		}
	}
	return contenders, r.racers[top]
}

// Rehearse takes steps on old rows. Draw gets a place in its walk over them, to move on.
func (r *Race) Rehearse(c Course, steps int, draw func(cursor *int64) encode.Rows) {
	contenders, _ := r.contenders()
	solvers := r.solvers(c, contenders)
	for range steps {
		mkl.Step(c.Batch(r.Design.Basis, draw(&r.cursor), nil), solvers, nil)
	}
}

// CatchUp starts the racers that do not rehearse from the best one's weights.
func (r *Race) CatchUp() {
	contenders, best := r.contenders()
	for _, racer := range r.racers {
		if !slices.Contains(contenders, racer) {
			racer.solver = best.solver.Clone()
		}
	}
}

// column picks one solver's scores out of those of several.
func column(all []float32, solver, solvers, outputs int) []float32 {
	if solvers == 1 {
		return all
	}
	scores := make([]float32, 0, len(all)/solvers)
	for row := range slices.Chunk(all, solvers*outputs) {
		scores = append(scores, row[solver*outputs:][:outputs]...)
	}
	return scores
}
