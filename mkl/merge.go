package mkl

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/simd"
)

// Fork returns a solver for a worker that will see the given share of the rows
// while others see the rest. Its average moves as if it saw them all, provided
// that its half-life is scaled by the share too.
func (s *Solver) Fork(share float64) *Solver {
	fork := s.Clone()
	fork.Mass *= share
	return fork
}

// Merge replaces the solver's points by the mean of its forks', weighted by the
// number of rows that each has trained on. Adding up their changes would diverge.
func (s *Solver) Merge(forks []*State, rows []float64) error {
	if slices.ContainsFunc(forks, func(f *State) bool { return f == nil || !f.shapedLike(s.State, s.Outputs) }) {
		return errors.New("a fork's state does not fit the problem")
	}
	total := floats.Sum(rows)
	if total == 0 {
		return nil
	}
	merged := s.start()
	merged.Bend, merged.Rotation = 0, s.Rotation
	for i, fork := range forks {
		share := rows[i] / total
		for _, pair := range [][2]Point{{merged.Iterate, fork.Iterate}, {merged.Average, fork.Average}} {
			simd.Axpy(pair[0].V, float32(share), pair[1].V)
			simd.Axpy(pair[0].S, float32(share), pair[1].S)
		}
		merged.Bend += share * fork.Bend
		merged.Steps = max(merged.Steps, fork.Steps)
	}
	// The forks' own η follow their own rows, so the merged points choose it anew.
	merged.Theta, merged.Gains, merged.Mass = s.Theta, s.Gains, s.Mass+total
	merged.Lambda, merged.BatchRows, merged.Curvature = s.Lambda, s.BatchRows, s.Curvature
	s.State = merged
	s.retune()
	s.Average, _ = s.solve(s.Average.V, s.Average.S)
	s.reweigh(s.Average, streamResolution)
	s.resolve()
	return nil
}
