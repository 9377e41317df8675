// Package race trains solvers that compete on one basis, each with its own λ and
// half-life. They are judged on rows that they have not yet trained on. The leader
// has the best λ and the longest memory, and what is published is a mixture of it,
// of racers that forget, and of a constant.
package race

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/design"
)

// Spec is what the config says of the problem.
type Spec struct {
	MKL     config.MKL
	Kernels config.Kernels
	Late    bool // the mixture is judged by its forecasts

	rungs int // of the ladder of λ
}

// Race is a basis and the learners that share its features.
type Race struct {
	Design *design.Design

	spec    *Spec
	racers  []*racer // the leader, its neighbours on the ladder, those that forget, and the baseline
	mixture mixture
	steps   int   // on fresh rows
	cursor  int64 // of the replay
}

// racer is one choice of λ and half-life.
type racer struct {
	entry
	// Fading sums of its losses less the leader's, and of the squares of those, by row.
	excess, squares float64
	trained         int // fresh rows, since it was forked
	solver          *mkl.Solver
}

type entry struct {
	strength float64 // λ times the rows remembered, where λ is automatic; 0 for the leader's
	halfLife float64 // 0 for none
	uniform  bool    // the baseline with equal η, which never leads
}

// halfLives are those of the racers that forget, in rows.
var halfLives = []float64{4096, 256}

// lateHalfLives stand in for them where there is a history, which follows what moves faster.
var lateHalfLives = []float64{16384}

const (
	// FirstStrength is where the ladder of λ starts. Too small a λ shows sooner than too large a one.
	FirstStrength               = 0.01
	shortStrength               = 0.4 // of a racer that forgets. The leader's may be large only because its memory misleads it.
	rungRatio                   = 6
	leastStrength, mostStrength = 1e-4, 1e3
	// With more outputs than this a racer costs far more than the features, and only
	// the leader and one that forgets are run.
	manyOutputs = 8
)

// New returns racers that know nothing yet, whose ladder of λ is around a strength.
func New(spec Spec, d *design.Design, c Course, strength float64) (*Race, error) {
	r := enter(spec, d, c, strength)
	return r, r.attachSolvers(c, make([][]byte, len(r.racers)))
}

// enter returns the race that the spec asks for, without solvers.
func enter(spec Spec, d *design.Design, c Course, strength float64) *Race {
	m, outputs := &spec.MKL, c.Labels.Outputs()
	r, halfLife := &Race{Design: d, spec: &spec}, m.HalfLife
	if math.IsInf(halfLife, 1) {
		halfLife = 0
	}
	add := func(e entry) { r.racers = append(r.racers, &racer{entry: e}) }
	if add(entry{strength: strength, halfLife: halfLife}); m.Lambda == 0 && outputs <= manyOutputs {
		add(entry{strength: strength / rungRatio, halfLife: halfLife})
		add(entry{strength: strength * rungRatio, halfLife: halfLife})
	}
	spec.rungs = len(r.racers)
	lives := halfLives
	if d.Basis.Plan != nil {
		lives = lateHalfLives
	}
	for i, h := range lives {
		if m.HalfLife == 0 && (i == 0 || outputs <= manyOutputs) {
			add(entry{halfLife: h})
		}
	}
	r.mixture = newMixture(len(r.racers)-spec.rungs+2, c.Labels.Outputs())
	if len(r.racers) > 1 && !spec.Late && outputs <= manyOutputs && len(d.Basis.Kernels) > 1 && !math.IsInf(m.Norm, 1) {
		add(entry{uniform: true, halfLife: halfLife})
	}
	return r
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
	s := mkl.Settings{Lambda: r.spec.MKL.Lambda, HalfLife: e.halfLife * c.Share, BatchRows: c.BatchRows, Ordered: !c.Replaying || e.halfLife != r.leader().halfLife}
	if s.Lambda == 0 {
		remembered := float64(min(max(c.Age, 1), 2*SettledAge))
		if h := r.leader().halfLife; h > 0 {
			remembered = min(remembered, 2*h)
		}
		s.Lambda = cmp.Or(e.strength, r.Strength()) / remembered
		if e.halfLife != r.leader().halfLife {
			s.Lambda = shortStrength / e.halfLife
		}
	}
	if e.uniform { // η_j = 1 at λ·J is η_j = 1/J at λ
		s.Lambda *= float64(len(r.Design.Basis.Groups))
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

func (r *Race) leader() *racer { return r.racers[0] }

// members returns the racers in the mixture.
func (r *Race) members() []*racer {
	return append(r.racers[:1:1], r.racers[r.spec.rungs:][:len(r.mixture.shares)-2]...)
}

// Size returns the number of racers.
func (r *Race) Size() int { return len(r.racers) }

// Level returns the recent loss on a row.
func (r *Race) Level() float64 { return r.mixture.level }

// Strength returns the leader's.
func (r *Race) Strength() float64 { return r.leader().strength }

// heaviest returns the racer with the largest share of the mixture. The leader stands for the constant.
func (r *Race) heaviest() *racer {
	members := r.members()
	return members[floats.MaxIdx(r.mixture.shares)%len(members)]
}

// HalfLife returns that of the racer with the largest share, or 0 for none.
func (r *Race) HalfLife() float64 { return r.heaviest().halfLife }

// Hurried reports whether the shortest memory has lately had a say, so that fresher steps pay.
func (r *Race) Hurried() bool { return r.mixture.hurry > 0 }

// Solver returns the leader's.
func (r *Race) Solver() *mkl.Solver { return r.leader().solver }

// Weights returns the mixture's.
func (r *Race) Weights(c Course) []float32 {
	var weights [][]float32
	for _, member := range r.members() {
		weights = append(weights, member.solver.Weights())
	}
	constant := make([]float32, len(weights[0]))
	for k, intercept := range r.mixture.intercepts(c.Labels.Loss().Type) {
		constant[(k+1)*(r.Design.Basis.Rank+1)-1] = intercept
	}
	return r.mixture.blend(append(weights, constant))
}

// Model returns the mixture as it is published. The race must not train afterwards.
func (r *Race) Model(c Course) *mkl.Solver {
	for i, member := range r.members() {
		if r.mixture.shares[i] > 0 {
			member.solver.Polish()
		}
	}
	return r.heaviest().solver.With(r.Weights(c))
}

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
	m := &r.mixture
	if len(m.constant) == 1 {
		m.constant = []float64{(m.weight - m.constant[0]) / 2, (m.weight + m.constant[0]) / 2}
	}
	m.constant = append(m.constant, 0)
}

// Clone returns an independent race.
func (r *Race) Clone() *Race {
	c := *r
	c.racers, c.mixture = nil, r.mixture.clone()
	for _, racer := range r.racers {
		copied := *racer
		copied.solver = racer.solver.Clone()
		c.racers = append(c.racers, &copied)
	}
	return &c
}
