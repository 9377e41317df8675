// Package race trains solvers that compete on one basis, each with its own λ and
// half-life. They are judged on rows that they have not yet trained on, and the
// leader is the one that is published.
package race

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/design"
)

// Spec is what the config says of the problem.
type Spec struct {
	MKL     config.MKL
	Kernels config.Kernels
}

// Race is a basis and the learners that share its features.
type Race struct {
	Design *design.Design

	spec   *Spec
	racers []*racer
	lead   int
	steps  int   // on fresh rows
	cursor int64 // of the replay
	forked bool
}

// racer is one choice of λ and half-life.
type racer struct {
	entry
	loss    float64 // a fading sum
	trained int     // fresh rows, counted by a fork
	solver  *mkl.Solver
}

type entry struct {
	strength float64 // λ times the rows remembered, where λ is automatic
	halfLife float64 // 0 for none
	uniform  bool    // the baseline with equal η, which never leads
}

var (
	strengths = []float64{0.004, 0.03, 0.25, 2, 16}
	halfLives = []float64{256, 2048, 16384}
)

const (
	usualStrength = 2 // the index of the strength that leads at the start
	// SettledAge is the number of rows without drift from which the losers and
	// the kernels at η = 0 take part in only one step of every checkEvery.
	SettledAge = 1 << 17
	checkEvery = 8
)

func entrants(m *config.MKL, kernels int) (racers []*racer, leader int) {
	halfLife := m.HalfLife
	if math.IsInf(halfLife, 1) {
		halfLife = 0
	}
	for i, strength := range strengths {
		if m.Lambda == 0 || i == usualStrength {
			racers = append(racers, &racer{entry: entry{strength: strength, halfLife: halfLife}})
		}
	}
	leader = len(racers) / 2
	for i := 0; m.HalfLife == 0 && i < len(halfLives); i++ {
		racers = append(racers, &racer{entry: entry{strength: strengths[usualStrength], halfLife: halfLives[i]}})
	}
	if len(racers) > 1 && kernels > 1 && !math.IsInf(m.Norm, 1) {
		racers = append(racers, &racer{entry: entry{uniform: true, halfLife: halfLife}})
	}
	return racers, leader
}

// New returns racers that know nothing yet.
func New(spec Spec, d *design.Design, c Course) (*Race, error) {
	r := &Race{Design: d, spec: &spec}
	r.racers, r.lead = entrants(&spec.MKL, len(d.Basis.Kernels))
	return r, r.attachSolvers(c, make([][]byte, len(r.racers)))
}

// attachSolvers gives each racer a solver, which goes on from its state if it has one.
func (r *Race) attachSolvers(c Course, states [][]byte) (err error) {
	for i, racer := range r.racers {
		problem := r.problem(c.Labels)
		if racer.uniform {
			problem.Penalty = mkl.Penalty{Norm: math.Inf(1)}
		}
		racer.solver, err = mkl.NewSolver(problem, r.Design.Metric, r.settings(c, racer.entry))
		if err == nil && states[i] != nil {
			err = racer.solver.UnmarshalBinary(states[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Race) problem(labels Labels) mkl.Problem {
	m, b := &r.spec.MKL, r.Design.Basis
	p := mkl.Problem{
		Groups: b.Groups, Outputs: labels.Outputs(), Loss: labels.Loss(),
		Penalty: mkl.Penalty{Norm: m.Norm, Trace: m.Penalty == config.Trace},
	}
	index := func(name string) int {
		return slices.IndexFunc(b.Kernels, func(k schemas.Kernel) bool { return k.Name == name })
	}
	for _, k := range r.spec.Kernels {
		for _, name := range k.Requires {
			if p.Penalty.Requires == nil {
				p.Penalty.Requires = make([][]int, len(b.Kernels))
			}
			p.Penalty.Requires[index(k.Name)] = append(p.Penalty.Requires[index(k.Name)], index(name))
		}
	}
	return p
}

func (r *Race) settings(c Course, e entry) mkl.Settings {
	s := mkl.Settings{Lambda: r.spec.MKL.Lambda, HalfLife: e.halfLife * c.Share, BatchRows: c.BatchRows}
	if e.uniform { // η_j = 1 at λ·J is η_j = 1/J at λ
		s.Lambda = r.settings(c, r.leader().entry).Lambda * float64(len(r.Design.Basis.Groups))
	} else if s.Lambda == 0 {
		remembered := float64(min(max(c.Age, min(c.Rows, 1024)), 2*SettledAge))
		if e.halfLife > 0 {
			remembered = min(float64(c.Rows), 2*e.halfLife)
		}
		s.Lambda = e.strength / remembered
	}
	return s
}

// solvers returns the racers' solvers, with their settings brought up to date.
func (r *Race) solvers(c Course, racers []*racer) (solvers []*mkl.Solver) {
	for _, racer := range racers {
		racer.solver.Tune(r.settings(c, racer.entry))
		solvers = append(solvers, racer.solver)
	}
	return solvers
}

func (r *Race) leader() *racer { return r.racers[r.lead] }

// Size returns the number of racers.
func (r *Race) Size() int { return len(r.racers) }

// HalfLife returns the leader's, or 0 for none.
func (r *Race) HalfLife() float64 { return r.leader().halfLife }

// Solver returns the leader's.
func (r *Race) Solver() *mkl.Solver { return r.leader().solver }

// Remember makes the leader one that never forgets, and returns its λ.
func (r *Race) Remember(c Course) float64 {
	r.leader().halfLife = 0
	s := r.settings(c, r.leader().entry)
	r.Solver().Tune(s)
	return s.Lambda
}

// AddOutput grows every racer by one class.
func (r *Race) AddOutput() {
	for _, racer := range r.racers {
		racer.solver.AddOutput()
	}
}

// Clone returns an independent race.
func (r *Race) Clone() *Race {
	c := *r
	c.racers = nil
	for _, racer := range r.racers {
		copied := *racer
		copied.solver = racer.solver.Clone()
		c.racers = append(c.racers, &copied)
	}
	return &c
}
