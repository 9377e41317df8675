package learn

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/mkl"
)

// racer is one choice of λ and half-life. Racers are judged on rows that they have
// not yet trained on, and the leader is the one that is published.
type racer struct {
	Strength float64 // λ times the rows remembered, where λ is automatic
	HalfLife float64 // 0 for none
	Uniform  bool    // the baseline with equal η, which never leads
	Loss     float64 // a fading sum
	Trained  int     // fresh rows, counted by a delegate
	Solver   solver
}

// solver stores a racer's solver, which can be restored only once its team's
// basis and metric are at hand.
type solver struct {
	*mkl.Solver
	stored []byte
}

func (s *solver) UnmarshalBinary(data []byte) error {
	s.stored = slices.Clone(data)
	return nil
}

var (
	strengths = []float64{0.004, 0.03, 0.25, 2, 16}
	halfLives = []float64{256, 2048, 16384}
)

const (
	usualStrength = 2 // the index of the strength that leads at the start
	// A race is settled after this many rows without drift. From then on the losers
	// and the kernels at η = 0 take part in only one step of every checkEvery.
	settledAge = 1 << 17
	checkEvery = 8
)

func entrants(m *config.MKL, kernels int) (racers []*racer, leader int) {
	halfLife := m.HalfLife
	if math.IsInf(halfLife, 1) {
		halfLife = 0
	}
	for i, strength := range strengths {
		if m.Lambda == 0 || i == usualStrength {
			racers = append(racers, &racer{Strength: strength, HalfLife: halfLife})
		}
	}
	leader = len(racers) / 2
	for i := 0; m.HalfLife == 0 && i < len(halfLives); i++ {
		racers = append(racers, &racer{Strength: strengths[usualStrength], HalfLife: halfLives[i]})
	}
	if len(racers) > 1 && kernels > 1 && !math.IsInf(m.Norm, 1) {
		racers = append(racers, &racer{Uniform: true, HalfLife: halfLife})
	}
	return racers, leader
}

// contenders returns the racers that are worth replaying rows for: the best λ, its
// neighbours and the baseline. Those that are meant to forget are never among them.
func (l *Learner) contenders(t *team) (contenders []*racer, best *racer) {
	rungs := 1
	if l.cfg.MKL.Lambda == 0 {
		rungs = len(strengths)
	}
	top := rungs / 2
	for i, r := range t.Racers[:rungs] {
		if r.Loss < t.Racers[top].Loss {
			top = i
		}
	}
	unjudged := t.Racers[top].Loss == 0
	for i, r := range t.Racers {
		if r.Uniform || i < rungs && (unjudged || i >= top-1 && i <= top+1) {
			contenders = append(contenders, r)
		}
	}
	return contenders, t.Racers[top]
}

func (l *Learner) settings(t *team, r *racer) mkl.Settings {
	s := mkl.Settings{Lambda: l.cfg.MKL.Lambda, HalfLife: r.HalfLife, BatchRows: l.BatchRows()}
	if l.delegation != nil {
		s.HalfLife *= l.delegation.share
	}
	if r.Uniform { // η_j = 1 at λ·J is η_j = 1/J at λ
		s.Lambda = l.settings(t, t.leader()).Lambda * float64(len(t.basis.Groups))
	} else if s.Lambda == 0 {
		remembered := float64(min(max(l.Age, min(l.Rows, 1024)), 2*settledAge))
		if r.HalfLife > 0 {
			remembered = min(float64(l.Rows), 2*r.HalfLife)
		}
		s.Lambda = r.Strength / remembered
	}
	return s
}

// result is how a team did on rows before it trained on them.
type result struct {
	scores  []float32 // the leader's
	losses  []float32 // the leader's, weighted
	uniform []float32 // the baseline's scores, if it ran
}

// train steps a team on fresh rows, and updates its standings. While the solvers
// move, it calls use with the result.
func (l *Learner) train(t *team, rows encode.Rows, use func(result)) {
	racers, skip := t.Racers, []bool(nil)
	if t.Steps++; t == l.Champion && t.Steps%l.checkInterval() != 0 {
		racers, skip = []*racer{t.leader()}, t.leader().Solver.Idle()
	}
	batch := l.batch(t, rows, skip)
	mkl.Step(batch, l.solvers(t, racers), func(scores []float32) { use(l.rank(t, racers, batch, scores)) })
	if l.delegation == nil {
		t.elect()
	}
}

// checkInterval is the number of steps from one that the champion's losers and
// its kernels at η = 0 take part in to the next.
func (l *Learner) checkInterval() int {
	t := l.Champion
	switch {
	case l.Age <= settledAge, l.cfg.MKL.HalfLife == 0 && t.leader().HalfLife > 0:
		return 1
	case len(t.Racers) > 1:
		return checkEvery
	}
	// With no losers to train, a few looks within the model's horizon are enough.
	horizon := float64(l.Age)
	if h := t.leader().HalfLife; h > 0 {
		horizon = min(horizon, h)
	}
	return min(max(int(horizon)/(2*l.BatchRows()), checkEvery), 4*checkEvery)
}

// rank adds the racers' losses on a batch to the standings.
func (l *Learner) rank(t *team, racers []*racer, batch mkl.Batch, all []float32) (out result) {
	for i, r := range racers {
		if l.delegation != nil {
			r.Trained += batch.Rows
		}
		scores := column(all, i, len(racers), l.Target.outputs())
		if r.Uniform {
			out.uniform = scores
			continue
		}
		losses := l.losses(batch, scores)
		if r == t.leader() {
			out.scores, out.losses = scores, losses
		}
		if len(racers) > 1 {
			r.Loss = l.raceFade(batch.Rows)*r.Loss + sum(losses)
		}
	}
	return out
}

// raceFade is what remains of the standings after so many more rows.
func (l *Learner) raceFade(rows int) float64 {
	return math.Exp(-float64(rows) / float64(min(max(l.Age/4, 2048), 32768)))
}

// elect makes the best racer the leader. A margin keeps near ties from flickering.
func (t *team) elect() {
	for i, r := range t.Racers {
		if !r.Uniform && r.Loss < t.leader().Loss*(1-1e-3) {
			t.Leader = i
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

// Where models are compared, a row's loss counts only logarithmically beyond
// hugeLoss, in the solver's units: one wild row must not decide a race for ever.
const hugeLoss = 100

func (l *Learner) losses(b mkl.Batch, scores []float32) []float32 {
	loss, k := l.Target.loss(l.cfg.MKL.Huber), l.Target.outputs()
	losses := make([]float32, b.Rows)
	for i := range losses {
		value := loss.Value(b.Labels[i*k:][:k], scores[i*k:][:k])
		if value*0 != 0 {
			value = math.MaxFloat32
		}
		if value > hugeLoss {
			value = hugeLoss * (1 + math.Log(value/hugeLoss))
		}
		if losses[i] = float32(value); b.Weights != nil {
			losses[i] *= b.Weights[i]
		}
	}
	return losses
}

func sum(values []float32) (total float64) {
	for _, v := range values {
		total += float64(v)
	}
	return total
}
