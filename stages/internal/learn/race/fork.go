package race

import (
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
)

// Fork returns a race for a worker that will see the given share of the rows.
func (r *Race) Fork(share float64) *Race {
	f := *r
	f.racers, f.forked = nil, true
	for _, old := range r.racers {
		f.racers = append(f.racers, &racer{entry: old.entry, solver: old.solver.Fork(share)})
	}
	return &f
}

// Fits reports whether a stored race could be a fork of this one.
func (r *Race) Fits(fork *checkpoint.Race) bool {
	return fork != nil && fork.ID == r.Design.ID && len(fork.Racers) == len(r.racers)
}

// Merge takes in forks that fit, and that have seen so many rows together.
func (r *Race) Merge(c Course, forks []*checkpoint.Race, rows int64) error {
	r.solvers(c, r.racers)
	for i, racer := range r.racers {
		var solvers []*mkl.Solver
		var trained []float64
		racer.loss *= c.fade(int(rows) / checkEvery)
		for _, fork := range forks {
			theirs, solver := fork.Racers[i], racer.solver.Clone()
			if err := solver.UnmarshalBinary(theirs.Solver); err != nil {
				return err
			}
			solvers, trained = append(solvers, solver), append(trained, float64(theirs.Trained))
			racer.loss, r.steps = racer.loss+theirs.Loss, max(r.steps, fork.Steps)
		}
		if err := racer.solver.Merge(solvers, trained); err != nil {
			return err
		}
	}
	r.Elect()
	return nil
}
