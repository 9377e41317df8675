// Package learn is the learner: it takes rows, and gives models and checkpoints.
//
// It cuts its own mini-batches and takes every decision at a row count. So what
// it learns depends on the sequence of rows alone, and not on how they were
// batched, on the clock, on the number of threads or on restarts.
package learn

import (
	"log/slog"
	"maps"
	"math"
	"math/bits"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// state is all that a checkpoint holds.
type state struct {
	Rows     int64 // accepted, whether still pending or not
	Rejected map[encode.Reason]int64
	Warmup   *warmup // nil once it is over

	Fields  []schemas.Field
	Target  target
	Pending encode.Rows // accepted, and waiting for a full batch
	Window  window
	Age     int64 // rows stepped on since the start or the last drift

	Champion, Challenger *team
	Review               review
	Detector             detector
	Scoreboard           scoreboard
	Evidence             Evidence
}

// Learner is not safe for concurrent use.
type Learner struct {
	// OnScores, if set, gets the scores that rows had before they were trained on,
	// in order, with an update that describes the outputs. Warm-up rows have none.
	OnScores func(outputs *schemas.Update, scores []float64)
	// OnLateFault, if set, hears of rows that were taken during the warm-up and
	// turn out not to fit the columns' kinds.
	OnLateFault func(place string, fault *encode.Fault)

	state
	cfg        *config.Config
	log        *slog.Logger
	layout     *encode.Layout
	kept       *encode.Rows // every row, if asked for
	delegation *delegation  // set in a delegate
	exact      bool         // the kept rows are for Exact
}

// New returns a learner that has seen nothing.
func New(cfg *config.Config, log *slog.Logger) *Learner {
	return &Learner{cfg: cfg, log: log, state: state{Rejected: map[encode.Reason]int64{}, Warmup: &warmup{}}}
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
	return Counts{l.Rows, maps.Clone(l.Rejected), l.Detector.Alarms, l.Review.Promotions}
}

// Outcome says what became of a batch's rows.
type Outcome struct {
	Faults encode.Faults // the rejected
	Warmup int           // the number of leading rows that fell in the warm-up
}

// Check refuses a batch that lacks a column which the learner needs.
func (l *Learner) Check(b *table.Batch) error {
	names := l.cfg.Data.Required()
	for _, f := range l.Fields {
		names = append(names, f.Name)
	}
	return encode.Require(b, names)
}

// Add learns from a batch that has passed Check; source names it in messages. An
// error means that no model can be built from this config and data.
func (l *Learner) Add(b *table.Batch, source string) (out Outcome, err error) {
	for ; l.Warmup != nil && out.Warmup < b.Rows; out.Warmup++ {
		out.Faults.Add(out.Warmup, l.count(l.Warmup.add(&l.cfg.Data, b, out.Warmup, source)))
		if l.Warmup.full(&l.cfg.Data) {
			if err := l.endWarmup(false); err != nil {
				return out, err
			}
		}
	}
	for first := out.Warmup; first < b.Rows; {
		// Rows are read a stretch at a time, straight into the pending batch. A stretch
		// is short enough to stay in cache, and never runs past a step.
		const stretch = 1024
		n := min(b.Rows-first, stretch, max(l.BatchRows()-l.Pending.Len(), 1))
		if err := l.take(b.Slice(first, first+n), first, &out); err != nil {
			return out, err
		}
		if first += n; l.Pending.Len() >= l.BatchRows() {
			if err := l.checkExact(); err != nil {
				return out, err
			}
			l.step()
		}
	}
	return out, nil
}

// take adds a batch's usable rows to the pending ones. Its rows are numbered from
// first in the outcome.
func (l *Learner) take(b *table.Batch, first int, out *Outcome) error {
	b.Sparse = true // the fields may have been chosen since the Check, and b may lack one
	before := l.Pending.Len()
	rows := l.Pending.Extend(b.Rows, l.rowWidth(), l.layout.Texts)
	faults, err := l.layout.ReadInto(rows, b)
	if err != nil {
		return err
	}
	labels, err := l.labelColumns(b)
	if err != nil {
		return err
	}
	kept := 0
	for i := range b.Rows {
		var fault *encode.Fault
		if faults != nil {
			fault = faults[i]
		}
		if fault == nil {
			fault = l.readLabels(rows.Values[i*rows.Width+l.layout.Width:], labels, i)
		}
		if l.count(fault) != nil {
			out.Faults.Add(first+i, fault)
			continue
		}
		if kept < i {
			rows.Move(kept, i)
		}
		kept++
	}
	l.Pending.Truncate(before + kept)
	return nil
}

// count books a row as accepted or, given a fault, as rejected.
func (l *Learner) count(fault *encode.Fault) *encode.Fault {
	if fault == nil {
		l.Rows++
	} else {
		l.Rejected[fault.Reason]++
	}
	return fault
}

const (
	minBatch = 256
	// Larger batches spread the cost of a step. They also make the model slower to
	// follow a change, so a learner that watches for one keeps them smaller.
	maxBatch         = 16384
	maxWatchingBatch = 2048
)

// BatchRows returns the size of the next step, which grows with the stream.
func (l *Learner) BatchRows() int {
	if l.cfg.MKL.Batch > 0 {
		return l.cfg.MKL.Batch
	}
	if l.delegation != nil {
		return l.delegation.batch
	}
	size := min(max(l.Age/int64(32*l.effort()), minBatch), maxBatch)
	if l.cfg.MKL.HalfLife == 0 {
		size = min(size, maxWatchingBatch)
	}
	if l.Champion != nil && l.Champion.leader().HalfLife > 0 {
		size = int64(math.Min(float64(size), max(l.Champion.leader().HalfLife/8, 64)))
	}
	return 1 << (bits.Len64(uint64(size)) - 1)
}

// step trains on the pending rows, and then takes whatever decision is due.
func (l *Learner) step() {
	losses := l.learn(l.Pending)
	l.Pending.Truncate(0)
	if l.delegation != nil {
		return
	}
	if l.Detector.observe(losses) {
		l.drift()
	}
	l.reviewBasis()
}

// learn scores fresh rows and trains on them. It returns their losses.
func (l *Learner) learn(rows encode.Rows) (losses []float32) {
	l.train(l.Champion, rows, func(r result) {
		losses = r.losses
		l.judge(rows, r)
		if l.delegation != nil {
			l.delegation.record(rows, losses)
		} else {
			l.Window.add(rows, l.windowStride())
		}
		if l.kept != nil {
			l.kept.Append(rows)
		}
	})
	l.Age += int64(rows.Len())
	l.replay(l.Champion, rows.Len())
	if l.Challenger != nil {
		l.try(rows, losses)
	}
	return losses
}

// replay revisits recent rows after a step, for as long as the window holds all
// that the learner remembers. That bounds the extra work after each drift.
func (l *Learner) replay(t *team, fresh int) {
	if l.Age > l.memory() {
		return
	}
	l.rehearse(t, l.effort(), 2*fresh, int(l.Age))
}

// effort scales the work on replays. The chosen kernels are rough and many, so
// they converge more slowly than a few listed ones.
func (l *Learner) effort() int {
	if l.cfg.Kernels == nil {
		return 2
	}
	return 1
}

// memory is the number of recent rows that are worth revisiting.
func (l *Learner) memory() int64 {
	if h := l.cfg.MKL.HalfLife; h > 0 {
		return int64(math.Min(2*h, float64(l.Window.Capacity)))
	}
	return int64(l.Window.Capacity)
}

// windowStride thins the rows that enter the window of a long, steady stream, so
// that checkpoints stay small.
func (l *Learner) windowStride() int {
	const maxStride = 16
	span := float64(l.Age)
	if h := l.cfg.MKL.HalfLife; h > 0 {
		span = min(span, 2*h)
	}
	return min(1+int(span)/l.Window.Capacity, maxStride)
}
