package learn

import (
	"log/slog"
	"maps"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
)

// Snapshot is a model that covers every row so far.
type Snapshot struct {
	Update  *schemas.Update // without a lineage, version or time
	Basis   *basis.Basis
	Encoded []byte // the basis
	learner *Learner
}

// gapRows is the most window rows on which a snapshot measures the gap. Rows from
// before a drift are left out.
const gapRows = 16384

// Snapshot applies the waiting rows to a copy of the learner, so the learner goes
// on as if it had never been asked. It returns [ErrNoRows] if there are none.
func (l *Learner) Snapshot() (*Snapshot, error) {
	c := l.clone()
	c.log = slog.New(slog.DiscardHandler)
	if err := c.Flush(); err != nil {
		return nil, err
	}
	s := c.Champion.leader().Solver.Solver
	s.Polish()
	rows := c.Window.newest(int(min(max(c.Age, minBatch), gapRows)))
	return c.snapshot(s, s.Certify(c.wholeBatch(rows)), rows.Len()), nil
}

// Flush ends the warm-up and trains on the waiting rows, however few they are.
func (l *Learner) Flush() error {
	if l.Warmup != nil {
		return l.endWarmup(true)
	}
	// The newest rows get a step of their own, so that the evidence for the gate is
	// about a model that has learned from all the others.
	rows, split := l.Pending, max(l.Pending.Len()-evidenceRows, 0)
	for _, part := range []encode.Rows{rows.Slice(0, split), rows.Slice(split, rows.Len())} {
		if part.Len() > 0 {
			l.learn(part)
		}
	}
	l.Pending = rows.Empty(0)
	return nil
}

// wholeBatch presents rows as a data set of their own, with weights of mean 1.
func (l *Learner) wholeBatch(rows encode.Rows) mkl.Batch {
	b := l.batch(l.Champion, rows, nil)
	if total := sum(b.Weights); total > 0 {
		for i := range b.Weights {
			b.Weights[i] *= float32(float64(b.Rows) / total)
		}
	}
	return b
}

// outputs returns an update that says only what the scores mean.
func (l *Learner) outputs() *schemas.Update {
	return &schemas.Update{
		Labels: l.cfg.Data.Labels, Classes: slices.Clone(l.Target.Classes), Loss: l.Target.Loss,
		Intercept: make([]float64, l.Target.outputs()),
	}
}

func (l *Learner) snapshot(s *mkl.Solver, c mkl.Certificate, rows int) *Snapshot {
	t := l.Champion
	u := l.update(t.basis, t.ID, s.Weights(), s.Eta())
	u.Lambda, u.HalfLife = s.Lambda(), t.leader().HalfLife
	l.certify(u, c, rows)
	return &Snapshot{u, t.basis, t.encoded, l}
}

func (l *Learner) certify(u *schemas.Update, c mkl.Certificate, rows int) {
	if objective, gap := c.Primal*l.Target.Scale*l.Target.Scale, c.Gap(); (objective+gap)*0 == 0 {
		u.Objective, u.Gap, u.GapRows = &objective, &gap, rows
	}
}

// update turns the solver's v into the published η and w = v/√η.
func (l *Learner) update(b *basis.Basis, id string, v []float32, eta []float64) *schemas.Update {
	u := l.outputs()
	u.Basis, u.Eta, u.Rows = id, eta, l.Rows
	for _, count := range l.Rejected {
		u.RejectedRows += count
	}
	l.Scoreboard.report(&u.Training)
	for _, k := range b.Kernels {
		u.Kernels = append(u.Kernels, k.Name)
	}
	var intercepts []float32
	for row := range slices.Chunk(v, b.Rank+1) {
		blocks := make([][]float32, len(eta))
		for j, size := range b.Groups {
			for i := 0; eta[j] > 0 && i < size; i++ {
				blocks[j] = append(blocks[j], float32(float64(row[i])*l.Target.Scale/math.Sqrt(eta[j])))
			}
			row = row[size:]
		}
		u.W, intercepts = append(u.W, blocks), append(intercepts, row[0])
	}
	u.Intercept = l.Target.unscale(intercepts)
	return u
}

// clone copies all that training changes. Rows are shared through views, which
// copy when appended to; only the pending ones are ever overwritten.
func (l *Learner) clone() *Learner {
	c := &Learner{state: l.state, cfg: l.cfg, log: l.log, layout: l.layout}
	c.Rejected, c.Target = maps.Clone(l.Rejected), l.Target.clone()
	if w := l.Warmup; w != nil {
		c.Warmup = &warmup{Names: slices.Clip(w.Names), Rows: slices.Clip(w.Rows), Varied: w.Varied, Wait: w.Wait}
	}
	c.Pending = encode.Rows{}
	c.Pending.Append(l.Pending)
	c.Window.Segments, c.Window.Tail = slices.Clone(l.Window.Segments), l.Window.Tail.Last(segmentRows)
	c.Champion, c.Challenger = l.Champion.clone(), l.Challenger.clone()
	return c
}

func (t *team) clone() *team {
	if t == nil {
		return nil
	}
	c := *t
	c.Racers = nil
	for _, r := range t.Racers {
		copied := *r
		copied.Solver.Solver = r.Solver.Clone()
		c.Racers = append(c.Racers, &copied)
	}
	return &c
}
