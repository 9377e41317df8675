package mkl

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/simd"
)

// Point is weights V together with the penalty's gradient S there. It stands for
// z = −M·V − S, of which V is the proximal solution in the metric M. As z is
// linear in the pair, points can be averaged, and outlive changes of M, λ and η.
type Point struct {
	V, S []float32
}

func (p Point) clone() Point { return Point{slices.Clone(p.V), slices.Clone(p.S)} }

// add adds weight·(to − from) to p. Either may be p itself.
func (p Point) add(weight float64, to, from Point) {
	w := float32(weight)
	for i := range p.V {
		p.V[i] += w * (to.V[i] - from.V[i])
		p.S[i] += w * (to.S[i] - from.S[i])
	}
}

// State is all that a solver has learned. A solver made from a copy of it goes on
// bit for bit like the original.
type State struct {
	Iterate Point
	Average Point     // of the iterates: the model to use
	Mass    float64   // the rows in the average
	Steps   int       // since the start or the last Forget
	Theta   []float64 // the η-trick's weights, per group; per direction under Trace
	Gains   []float64 // the acceleration of each weight
	// Rotation holds the directions among the outputs, under Trace.
	Rotation []float32
	// Lambda, BatchRows and Curvature shape the subproblem that the points solve.
	Lambda    float64
	BatchRows int
	Curvature float64
	Bend      float64 // the loss's second derivative along recent steps
}

func (s State) clone() State {
	s.Iterate, s.Average = s.Iterate.clone(), s.Average.clone()
	s.Theta, s.Gains = slices.Clone(s.Theta), slices.Clone(s.Gains)
	return s
}

// Settings may change between steps.
type Settings struct {
	Lambda float64
	// HalfLife is the number of rows after which a row's weight in the model has
	// halved. With 0 there is no fixed horizon.
	HalfLife float64
	// BatchRows is the least number of rows that steps will usually have.
	BatchRows int
}

// Solver learns one model by preconditioned stochastic proximal steps.
type Solver struct {
	State
	Next Settings // for the coming steps
	*layout
	metric *Metric
	ridges []*ridge
}

// Config describes a solver.
type Config struct {
	Problem  Problem
	Metric   *Metric
	Settings Settings
	State    *State // to go on from; nil starts at zero
}

// NewSolver checks that the parts of a config fit together.
func NewSolver(c Config) (*Solver, error) {
	l, err := newLayout(c.Problem)
	if err != nil {
		return nil, err
	}
	if !(c.Settings.Lambda > 0) || c.Settings.BatchRows < 1 {
		return nil, fmt.Errorf("lambda %v and batch size %d must be positive", c.Settings.Lambda, c.Settings.BatchRows)
	}
	m := c.Metric
	if m == nil || m.Rank < 0 || m.Rank > l.features || len(m.Tails) != len(l.Groups) ||
		m.Rank*m.factor().Cols != len(m.Factor) || !slices.Contains(l.starts, m.factor().Cols) {
		return nil, errors.New("the metric does not fit the groups")
	}
	s := &Solver{Next: c.Settings, layout: l, metric: m}
	s.State = s.start()
	if c.State != nil {
		if !c.State.shapedLike(s.State, l.Outputs) {
			return nil, errors.New("the state does not fit the problem")
		}
		s.State = c.State.clone()
	}
	return s, nil
}

func (s *Solver) start() State {
	weights := len(s.Groups)
	if s.Penalty.Trace {
		weights = s.Outputs
	}
	zero := Point{make([]float32, s.size()), make([]float32, s.size())}
	_, curvature := s.Loss.curvature()
	return State{
		Iterate: zero, Average: zero.clone(),
		Theta:  slices.Repeat([]float64{math.Pow(float64(weights), -1/max(s.Penalty.Norm, 1))}, weights),
		Gains:  make([]float64, weights),
		Lambda: s.Next.Lambda, BatchRows: s.Next.BatchRows, Curvature: curvature, Bend: curvature,
	}
}

func (s *State) shapedLike(o State, outputs int) bool {
	n := len(o.Iterate.V)
	return len(s.Iterate.V) == n && len(s.Iterate.S) == n && len(s.Average.V) == n && len(s.Average.S) == n &&
		len(s.Theta) == len(o.Theta) && len(s.Gains) == len(o.Gains) &&
		(s.Rotation == nil || len(s.Rotation) == outputs*outputs) &&
		s.Lambda > 0 && s.BatchRows > 0 && s.Curvature > 0 && s.Steps >= 0
}

// Clone returns an independent solver.
func (s *Solver) Clone() *Solver {
	c := *s
	c.State, c.ridges = s.clone(), slices.Clone(s.ridges)
	return &c
}

// Forget starts the average afresh and gives every group a new chance, for when
// the data has changed.
func (s *Solver) Forget() {
	start := s.start()
	for j, theta := range start.Theta {
		s.Theta[j] = (s.Theta[j] + theta) / 2
	}
	s.Mass, s.Steps, s.Gains, s.Curvature, s.Bend = 0, 0, start.Gains, start.Curvature, start.Bend
	s.resolve()
}

// resolve makes both points solve the current subproblem.
func (s *Solver) resolve() {
	if s.Penalty.Trace {
		s.Iterate, _ = s.solve(s.Iterate.V, s.Iterate.S)
		s.Average, _ = s.solve(s.Average.V, s.Average.S)
		return
	}
	// Stacked, the two share the passes over the metric, which are most of the cost.
	n := s.size()
	both, _ := s.solve(slices.Concat(s.Iterate.V, s.Average.V), slices.Concat(s.Iterate.S, s.Average.S))
	s.Iterate, s.Average = Point{both.V[:n:n], both.S[:n:n]}, Point{both.V[n:], both.S[n:]}
}

// Idle reports the groups whose weights are zero, which a batch may skip.
func (s *Solver) Idle() []bool {
	idle := make([]bool, len(s.Groups))
	if !s.Penalty.Trace {
		for j, zeta := range s.variances(s.Theta) {
			idle[j] = zeta == 0
		}
	}
	return idle
}

// streamResolution is the η, relative to the mean, below which a shrinking group
// is set to zero while streaming.
const streamResolution = 1e-2

// Polish solves the average's subproblem to convergence, so that every group
// that it does not need is exactly zero. A step does only one round of this.
func (s *Solver) Polish() {
	s.settle(&s.Average, 40, 1e-3, streamResolution)
	s.Iterate, _ = s.solve(s.Iterate.V, s.Iterate.S)
}

// Eta returns the kernel weights of the average.
func (s *Solver) Eta() []float64 { return s.eta(s.Average.V) }

// AddOutput grows a classifier by one class, which starts out improbable. A
// logistic model becomes a softmax over three.
func (s *Solver) AddOutput() {
	grown := *s.layout
	grown.Loss.Type = Softmax
	grown.Outputs = max(s.Outputs, 2) + 1
	grow := func(v []float32) []float32 {
		out := make([]float32, grown.size())
		if s.Outputs > 1 {
			copy(out, v)
		} else {
			simd.Axpy(out[:len(v)], -0.5, v)
			simd.Axpy(out[len(v):][:len(v)], 0.5, v)
		}
		return out
	}
	for _, p := range []*Point{&s.Iterate, &s.Average} {
		*p = Point{grow(p.V), grow(p.S)}
		p.V[len(p.V)-1] = -4
	}
	s.layout, s.ridges = &grown, nil
	if s.Penalty.Trace {
		start := s.start()
		s.Theta, s.Gains, s.Rotation = start.Theta, start.Gains, nil
	}
	s.Forget()
}
