package learn

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
)

// Snapshot is a model that covers every row so far.
type Snapshot struct {
	Update  *schemas.Update // without a lineage, version or time
	Basis   *basis.Basis
	Encoded []byte // the basis
	model   *model
}

// gapRows is the most rows of the sample on which a snapshot measures the gap. They
// come from those that the model is meant to remember.
const gapRows = 16384

// Snapshot applies the waiting rows to a copy of the learner, so the learner goes
// on as if it had never been asked. It returns [ErrNoRows] if there are none.
func (l *Learner) Snapshot() (*Snapshot, error) { return l.Clone().finish() }

// Provisional reports whether a snapshot would have to build a basis, or wait for one.
func (l *Learner) Provisional() bool { return l.intake.Warming() || l.Waiting() }

// Glimpse is a quick [Learner.Snapshot], for when a later one will follow. It does not
// wait for a new basis where there is an old one, and in the warm-up it builds a small one.
func (l *Learner) Glimpse() (*Snapshot, error) {
	c := l.Clone()
	c.trainer.policy = provisional{c.trainer.policy}
	if c.Started() && c.Waiting() {
		c.trainer.renewal.build = nil
	}
	return c.finish()
}

func (l *Learner) finish() (*Snapshot, error) {
	if err := l.Flush(); err != nil {
		return nil, err
	}
	m := l.model
	s := m.champion.Model(m.course())
	remembered := m.schedule().horizon()
	if h := m.champion.HalfLife(); h > 0 {
		remembered = min(remembered, max(int64(2*h), minBatch))
	}
	rows := m.sample.spread(gapRows, max(m.sample.since(m.seen-remembered), minBatch))
	batch := m.wholeBatch(rows)
	return m.snapshot(s, s.Certify(batch).Plus(m.offset(batch)), rows.Len()), nil
}

func (m *model) snapshot(s *mkl.Solver, c mkl.Certificate, rows int) *Snapshot {
	d := m.champion.Design
	u := m.update(d.Basis, d.ID, s.Weights(), s.Eta())
	u.Lambda, u.HalfLife = s.Lambda()/m.intake.Target.LambdaUnit(), m.champion.HalfLife()
	m.certify(u, c, rows)
	return &Snapshot{u, d.Basis, d.Encoded, m}
}

// offset returns what the solver's objective on a batch leaves out of the stated one.
func (m *model) offset(b mkl.Batch) (mean float64) {
	f, k := m.intake.Target.Family(), m.intake.Target.Outputs()
	for i := range b.Rows {
		least := f.Least(b.Labels[i*k:][:k])
		if b.Weights != nil {
			least *= float64(b.Weights[i])
		}
		mean += least / float64(b.Rows)
	}
	return mean
}

func (m *model) certify(u *schemas.Update, c mkl.Certificate, rows int) {
	objective, gap := m.intake.Target.OwnLoss(c.Primal), c.Gap()
	if finite := (objective+gap)*0 == 0; finite {
		u.Objective, u.Gap, u.GapRows = &objective, &gap, rows
	}
}

// update turns the solver's v into the published η and w = v/√η.
func (m *model) update(b *basis.Basis, id string, v []float32, eta []float64) *schemas.Update {
	u := m.outputs()
	u.Basis, u.Eta, u.Rows = id, eta, m.intake.Rows
	for _, count := range m.intake.Rejected {
		u.RejectedRows += count
	}
	u.NoBetterThanConstant = m.useless()
	m.describe(u, b)
	for _, k := range b.Kernels {
		u.Kernels = append(u.Kernels, k.Name)
	}
	unit, _ := m.intake.Target.Units()
	var intercepts []float32
	for row := range slices.Chunk(v, b.Rank+1) {
		blocks := make([][]float32, len(eta))
		for j, size := range b.Groups {
			for i := 0; eta[j] > 0 && i < size; i++ {
				blocks[j] = append(blocks[j], float32(float64(row[i])*unit/math.Sqrt(eta[j])))
			}
			row = row[size:]
		}
		u.W = append(u.W, blocks)
		intercepts = append(intercepts, row[0])
	}
	u.Intercept = m.intake.Target.Unscaling().Apply(intercepts)
	return u
}
