// Package learn is the learner: it takes rows, and gives models and checkpoints.
//
// It cuts its own mini-batches and takes every decision at a row count. So what
// it learns depends on the sequence of rows alone, and not on how they were
// batched, on the clock, on the number of threads or on restarts.
package learn

import (
	"cmp"
	"log/slog"
	"maps"
	"math"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/expr"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// Spec is what shapes a learner.
type Spec struct {
	Data     config.Data
	Kernels  config.Kernels
	MKL      config.MKL
	Envelope string           // that the rows came in
	History  *schemas.History // whose features the rows have, or nil
	Derived  *expr.Scope      // what some columns were derived by, or nil
	Judge    Judge            // [ByWeights] if nil
	Policy   Policy           // [Adaptive] if nil
}

func (s *Spec) race() race.Spec {
	return race.Spec{MKL: s.MKL, Kernels: s.Kernels, Referee: s.Judge.referee()}
}

func (s *Spec) intake() intake.Spec {
	return intake.Spec{
		Data: s.Data, Kernels: s.Kernels, Loss: s.MKL.Loss, Huber: s.MKL.Huber, Quantile: s.MKL.Quantile,
		Envelope: s.Envelope, History: s.History, Waited: s.Judge == ByForecasts{},
	}
}

// Hooks hear what a learner does. Each may be nil.
type Hooks struct {
	// OnScores gets the scores that rows had before they were trained on, in order,
	// with an update that describes the outputs. Warm-up rows have none.
	OnScores func(outputs *schemas.Update, scores []float64)
	// OnLateFault hears of rows that were taken during the warm-up and turn out not
	// to fit the columns' kinds.
	OnLateFault func(place string, fault *encode.Fault)
	// OnRows gets the rows that are trained on, which it must copy to keep.
	OnRows func(rows encode.Rows)
}

// Learner is not safe for concurrent use.
type Learner struct {
	Hooks Hooks

	spec    *Spec
	intake  *intake.Intake // turns batches into rows, and holds them until they fill a step
	trainer *trainer       // takes the steps
	model   *model         // is what they change
}

// Outcome says what became of a batch's rows.
type Outcome = intake.Outcome

// ErrNoRows means that there is nothing to make a model from.
var ErrNoRows = intake.ErrNoRows

// New returns a learner that has seen nothing.
func New(spec Spec, log *slog.Logger) *Learner {
	spec.Judge = cmp.Or[Judge](spec.Judge, ByWeights{})
	spec.Policy = cmp.Or[Policy](spec.Policy, Adaptive{})
	in := intake.New(spec.intake(), log)
	m := &model{spec: &spec, intake: in}
	return &Learner{spec: &spec, intake: in, trainer: newTrainer(m, spec.Judge, spec.Policy, log), model: m}
}

// Clone copies all that training changes, for a learner that nobody hears. The copy
// may be used while the original trains on.
func (l *Learner) Clone() *Learner {
	in := l.intake.Clone()
	m := l.model.clone(in)
	return &Learner{spec: l.spec, intake: in, trainer: l.trainer.clone(m), model: m}
}

// Counts is how much a learner has seen.
type Counts struct {
	Rows     int64
	Rejected map[encode.Reason]int64
	Drifts   int
	Bases    int // that have taken over from an earlier one
}

// Counts returns the totals so far.
func (l *Learner) Counts() Counts {
	return Counts{
		Rows: l.intake.Rows, Rejected: maps.Clone(l.intake.Rejected),
		Drifts: l.trainer.detector.Alarms, Bases: l.trainer.renewal.promotions,
	}
}

// Rows is that of [Learner.Counts], and costs nothing.
func (l *Learner) Rows() int64 { return l.intake.Rows }

// Describe returns the fields and classes that the rows so far suggest.
func (l *Learner) Describe() (intake.Description, error) { return l.intake.Describe() }

// Check refuses a batch that lacks a column which the learner needs.
func (l *Learner) Check(b *table.Batch) error {
	return l.intake.Check(b, l.spec.Judge.required(&l.spec.Data))
}

// BatchRows returns the size of the next step.
func (l *Learner) BatchRows() int { return l.model.schedule().batchRows() }

// Started reports whether there is a basis to train on.
func (l *Learner) Started() bool { return l.model.champion != nil }

// Waiting reports whether the next step needs a basis that is still being built.
func (l *Learner) Waiting() bool { return l.trainer.renewal.overdue(l.model.seen) }

// Add learns from a batch that has passed Check; source names it in messages. An
// error means that no model can be built from this config and data.
func (l *Learner) Add(b *table.Batch, source string) (Outcome, error) { return l.add(b, source, nil) }

// AddForecast is Add for rows that have forecasts, which forecast copies out if it has one
// that fits. Only [ByForecasts] asks for them.
func (l *Learner) AddForecast(b *table.Batch, source string, forecast func(dst []float64, row int) bool) (Outcome, error) {
	return l.add(b, source, l.spec.Judge.collector(l.trainer, forecast))
}

func (l *Learner) add(b *table.Batch, source string, kept func(row int)) (out Outcome, err error) {
	for l.intake.Warming() && out.Warmup < b.Rows {
		if full := l.intake.Warm(b, source, &out); !full {
			continue
		}
		if err := l.start(false); err != nil {
			return out, err
		}
	}
	backlog := l.trainer.backlogFor(b)
	err = l.intake.Fill(b, &out, intake.Hooks{
		Admit: l.trainer.addClass,
		Kept:  kept,
		Drain: func() (int, error) { return l.drain(backlog) },
		Widen: l.trainer.policy.widener(l.trainer),
	})
	return out, err
}

// start ends the warm-up and orders the first basis. Unless forced, the warm-up may
// go on instead.
func (l *Learner) start(force bool) error {
	rows, err := l.intake.Settle(force, l.Hooks.OnLateFault)
	if err != nil || l.intake.Warming() {
		return err
	}
	l.trainer.start(rows, l.Hooks)
	return nil
}

// maxBacklog is the number of rows that may wait for a basis.
const maxBacklog = 8192

// drain steps on the full batches that wait, and returns how many rows may wait. While
// a basis is overdue it lets a backlog gather, which changes nothing but timing.
func (l *Learner) drain(backlog int) (room int, err error) {
	size := func() int {
		if l.intake.Pending.Len() < backlog && l.Waiting() {
			return backlog
		}
		if err = l.trainer.takeUp(); err != nil {
			return math.MaxInt32
		}
		return l.BatchRows()
	}
	room = l.intake.Drain(size, func(rows encode.Rows) { l.trainer.step(rows, l.Hooks) })
	return room, err
}

// CatchUp learns the rows that have waited for a basis, if it is there now or if it is
// told to wait for it.
func (l *Learner) CatchUp(wait bool) error {
	if l.intake.Warming() {
		return nil
	}
	backlog := maxBacklog
	if wait {
		backlog = 0
	}
	_, err := l.drain(backlog)
	return err
}

// Flush ends the warm-up and trains on the waiting rows, however few they are.
func (l *Learner) Flush() error {
	if l.intake.Warming() {
		if err := l.start(true); err != nil {
			return err
		}
	}
	if _, err := l.drain(0); err != nil {
		return err
	}
	// The newest rows get a step of their own, so that the evidence for the gate is
	// about a model that has learned from all the others.
	rows := l.intake.Pending
	split := max(rows.Len()-evidenceRows, 0)
	for _, part := range []encode.Rows{rows.Slice(0, split), rows.Slice(split, rows.Len())} {
		if part.Len() > 0 {
			l.trainer.train(part, l.Hooks)
		}
	}
	l.intake.Pending = rows.Empty(0)
	return nil
}
