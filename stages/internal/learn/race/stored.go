package race

import (
	"errors"
	"slices"

	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/design"
)

// Save adds the race to a checkpoint. It refuses weights that are not finite.
func (r *Race) Save(w *checkpoint.Writer) *checkpoint.Race {
	stored, err := r.Stored()
	if slices.ContainsFunc(r.racers, func(racer *racer) bool {
		return slices.ContainsFunc(racer.solver.Weights(), func(v float32) bool { return v*0 != 0 })
	}) {
		err = errors.New("the model is not finite, and is neither saved nor published")
	}
	w.Err = errors.Join(w.Err, err)
	r.Design.Save(w, stored)
	return stored
}

// Stored returns all that training changes.
func (r *Race) Stored() (*checkpoint.Race, error) {
	stored := &checkpoint.Race{ID: r.Design.ID, Leader: r.lead, Steps: r.steps, Cursor: r.cursor}
	for _, racer := range r.racers {
		state, err := racer.solver.MarshalBinary()
		if err != nil {
			return stored, err
		}
		stored.Racers = append(stored.Racers, checkpoint.Racer{
			Strength: racer.strength, HalfLife: racer.halfLife, Uniform: racer.uniform, Loss: racer.loss, Trained: racer.trained, Solver: state,
		})
	}
	return stored, nil
}

// Load returns a stored race. If the spec now asks for other racers, they start
// from the leader's weights.
func Load(spec Spec, d *design.Design, c Course, stored *checkpoint.Race) (*Race, error) {
	if stored.Leader < 0 || stored.Leader >= len(stored.Racers) || stored.Racers[stored.Leader].Uniform || stored.Cursor < 0 {
		return nil, checkpoint.ErrDamaged
	}
	r := &Race{Design: d, spec: &spec, steps: stored.Steps, cursor: stored.Cursor}
	r.racers, r.lead = entrants(&spec.MKL, len(d.Basis.Kernels))
	same := slices.EqualFunc(r.racers, stored.Racers, func(a *racer, b checkpoint.Racer) bool {
		return a.entry == entry{b.Strength, b.HalfLife, b.Uniform}
	})
	states := make([][]byte, len(r.racers))
	for i, racer := range r.racers {
		if same {
			r.lead, racer.loss, states[i] = stored.Leader, stored.Racers[i].Loss, stored.Racers[i].Solver
		} else if !racer.uniform {
			states[i] = stored.Racers[stored.Leader].Solver
		}
	}
	return r, r.attachSolvers(c, states)
}
