package learn

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/design"
)

// team is a basis and the learners that share its features.
type team struct {
	ID                    string // of the basis
	BasisPart, MetricPart string // their names in a checkpoint
	Built                 int    // the number of rows that it was built from
	Profile               design.Profile
	Racers                []*racer
	Leader                int
	Steps                 int   // on fresh rows
	Cursor                int64 // of the replay

	basis   *basis.Basis
	encoded []byte
	metric  *mkl.Metric
}

func (t *team) leader() *racer { return t.Racers[t.Leader] }

func (l *Learner) teams() []*team {
	return slices.DeleteFunc([]*team{l.Champion, l.Challenger}, func(t *team) bool { return t == nil })
}

// newTeam builds a basis from the rows, with racers that know nothing yet.
func (l *Learner) newTeam(rows encode.Rows) (*team, error) {
	spec, err := l.design(rows)
	if err != nil {
		return nil, err
	}
	t := &team{Built: rows.Len()}
	if t.basis, err = basis.New(spec); err != nil {
		return nil, err
	}
	parallel.Do(func() { t.metric = design.Metric(t.basis, rows) }, func() {
		t.encoded, err = spec.Encode()
		t.ID, t.Profile = schemas.BasisID(t.encoded), design.NewProfile(l.layout, rows)
	})
	if err != nil {
		return nil, err
	}
	t.Racers, t.Leader = entrants(&l.cfg.MKL, len(spec.Kernels))
	return t, l.attachSolvers(t)
}

func (l *Learner) design(rows encode.Rows) (*schemas.Basis, error) {
	sample := design.Sample{Layout: l.layout, Rows: rows}
	if l.cfg.Kernels != nil {
		return design.Configured(sample, l.cfg.Kernels)
	}
	sample.Targets = simd.Wrap(rows.Len(), l.Target.outputs(), l.Target.encode(rows, l.layout.Width))
	for i, y := range sample.Targets.Data {
		const wild = 8 // deviations: such labels must not decide the kernels
		sample.Targets.Data[i] = max(-wild, min(wild, y))
	}
	return design.Auto(sample)
}

// attachSolvers gives each racer a solver, which goes on from its state if it has one.
func (l *Learner) attachSolvers(t *team) error {
	for _, r := range t.Racers {
		problem := l.problem(t.basis)
		if r.Uniform {
			problem.Penalty = mkl.Penalty{Norm: math.Inf(1)}
		}
		s, err := mkl.NewSolver(problem, t.metric, l.settings(t, r))
		if err == nil && r.Solver.stored != nil {
			err = s.UnmarshalBinary(r.Solver.stored)
		}
		if err != nil {
			return err
		}
		r.Solver = solver{Solver: s}
	}
	return nil
}

func (l *Learner) problem(b *basis.Basis) mkl.Problem {
	m := &l.cfg.MKL
	p := mkl.Problem{
		Groups: b.Groups, Outputs: l.Target.outputs(), Loss: l.Target.loss(m.Huber),
		Penalty: mkl.Penalty{Norm: m.Norm, Trace: m.Penalty == config.Trace},
	}
	index := func(name string) int {
		return slices.IndexFunc(b.Kernels, func(k schemas.Kernel) bool { return k.Name == name })
	}
	for _, k := range l.cfg.Kernels {
		for _, name := range k.Requires {
			if p.Penalty.Requires == nil {
				p.Penalty.Requires = make([][]int, len(b.Kernels))
			}
			p.Penalty.Requires[index(k.Name)] = append(p.Penalty.Requires[index(k.Name)], index(name))
		}
	}
	return p
}

// batch presents rows to the solver.
func (l *Learner) batch(t *team, rows encode.Rows, skip []bool) mkl.Batch {
	return mkl.Batch{
		Rows: rows.Len(), Skip: skip,
		Labels:  l.Target.encode(rows, l.layout.Width),
		Weights: l.Target.weights(&l.cfg.Data, rows, l.layout.Width),
		Run:     func(p mkl.Pass) { t.basis.Run(basis.Pass(p), rows, skip) },
	}
}

// solvers returns the racers' solvers, with their settings brought up to date.
func (l *Learner) solvers(t *team, racers []*racer) (solvers []*mkl.Solver) {
	for _, r := range racers {
		r.Solver.Tune(l.settings(t, r))
		solvers = append(solvers, r.Solver.Solver)
	}
	return solvers
}

// rehearse takes steps on draws from the window's newest n rows.
func (l *Learner) rehearse(t *team, steps, size, n int) {
	contenders, _ := l.contenders(t)
	solvers := l.solvers(t, contenders)
	for range steps {
		mkl.Step(l.batch(t, l.Window.draw(size, n, &t.Cursor), nil), solvers, nil)
	}
}

// prime brings a team close to the optimum on the window's newest n rows. The
// racers that take no part start from the best one's weights.
func (l *Learner) prime(t *team, n int) {
	l.rehearse(t, 64+l.effort()*min(n/128, 128), max(2*minBatch, n/32), n)
	contenders, best := l.contenders(t)
	for _, r := range t.Racers {
		if !slices.Contains(contenders, r) {
			r.Solver.Solver = best.Solver.Clone()
		}
	}
}
