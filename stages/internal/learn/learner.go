// Package learn is the learner: it takes rows, and gives models and checkpoints.
//
// It cuts its own mini-batches and takes every decision at a row count. So what
// it learns depends on the sequence of rows alone, and not on how they were
// batched, on the clock, on the number of threads or on restarts.
package learn

import (
	"log/slog"
	"maps"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// Spec is the sections of a config that shape a learner.
type Spec struct {
	Data    config.Data
	Kernels config.Kernels
	MKL     config.MKL
	// OneBasis keeps the first basis for ever.
	OneBasis bool
}

func (s *Spec) race() race.Spec { return race.Spec{MKL: s.MKL, Kernels: s.Kernels} }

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

	spec   *Spec
	log    *slog.Logger
	intake *intake.Intake

	// The rest is set up when the warm-up ends.
	champion *race.Race
	age      int64 // rows stepped on since the start or the last drift
	window   window
	books    books
	detector detector
	review   review
	trial    *trial // of a new basis, if there is one
}

// Outcome says what became of a batch's rows.
type Outcome = intake.Outcome

// ErrNoRows means that there is nothing to make a model from.
var ErrNoRows = intake.ErrNoRows

// New returns a learner that has seen nothing.
func New(spec Spec, log *slog.Logger) *Learner {
	in := intake.New(intake.Spec{Data: spec.Data, Kernels: spec.Kernels, Loss: spec.MKL.Loss, Huber: spec.MKL.Huber}, log)
	return &Learner{spec: &spec, log: log, intake: in}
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
	return Counts{l.intake.Rows, maps.Clone(l.intake.Rejected), l.detector.Alarms, l.review.promotions}
}

// Describe returns the fields and classes that the rows so far suggest.
func (l *Learner) Describe() (intake.Description, error) { return l.intake.Describe() }

// Check refuses a batch that lacks a column which the learner needs.
func (l *Learner) Check(b *table.Batch) error { return l.intake.Check(b) }

// BatchRows returns the size of the next step.
func (l *Learner) BatchRows() int { return l.schedule().batchRows() }

// Add learns from a batch that has passed Check; source names it in messages. An
// error means that no model can be built from this config and data.
func (l *Learner) Add(b *table.Batch, source string) (out Outcome, err error) {
	for l.intake.Warming() && out.Warmup < b.Rows {
		if l.intake.Warm(b, source, &out) {
			if err := l.start(false); err != nil {
				return out, err
			}
		}
	}
	err = l.intake.Fill(b, &out, l.addClass, l.BatchRows, l.step)
	return out, err
}

// step trains on a batch, and then takes whatever decision is due.
func (l *Learner) step(rows encode.Rows) {
	if losses := l.learn(rows); l.detector.observe(losses) {
		l.drift()
	}
	l.reviewBasis()
}

// learn scores fresh rows and trains on them. It returns their losses.
func (l *Learner) learn(rows encode.Rows) (losses []float32) {
	l.champion.Train(l.course(), rows, true, func(r race.Result) {
		losses = r.Losses
		if scores := l.books.enter(&l.intake.Target, rows, r); l.Hooks.OnScores != nil {
			l.Hooks.OnScores(l.outputs(), scores)
		}
		l.window.add(rows, l.schedule().windowStride())
		if l.Hooks.OnRows != nil {
			l.Hooks.OnRows(rows)
		}
	})
	l.champion.Elect()
	l.age += int64(rows.Len())
	l.replay(l.champion, rows.Len())
	if l.trial != nil {
		l.trial.train(l.course(), rows, losses)
		l.trial.race.Elect()
		l.replay(l.trial.race, rows.Len())
		l.decideTrial()
	}
	return losses
}

// drift reopens the race, if the half-life is automatic, and brings the basis up
// for review.
func (l *Learner) drift() {
	l.log.Warn("drift: the loss has risen and stayed up", "rows", l.intake.Rows)
	l.review.hasten(l.intake.Rows, l.spec.Data.Warmup)
	if l.spec.MKL.HalfLife == 0 {
		l.age, l.trial = 0, nil
		l.champion.Reopen()
	}
}

func (l *Learner) addClass(class string) bool {
	if !l.intake.Target.AddClass(class) {
		return false
	}
	l.log.Info("new class", "class", class, "rows", l.intake.Rows)
	if len(l.intake.Target.Classes) > 2 {
		for _, r := range l.races() {
			r.AddOutput()
		}
		l.books.addOutput()
	}
	return true
}

func (l *Learner) races() []*race.Race {
	if l.trial != nil {
		return []*race.Race{l.champion, l.trial.race}
	} else if l.champion != nil {
		return []*race.Race{l.champion}
	}
	return nil
}

func (l *Learner) schedule() schedule {
	s := schedule{spec: l.spec, age: l.age, capacity: l.window.capacity}
	if l.champion != nil {
		s.halfLife = l.champion.HalfLife()
	}
	return s
}

func (l *Learner) course() race.Course {
	return race.Course{Labels: &l.intake.Target, Rows: l.intake.Rows, Age: l.age, BatchRows: l.BatchRows(), Share: 1}
}
