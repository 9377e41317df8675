// Package intake turns batches into rows that a learner can train on. A warm-up
// settles the columns' kinds and the task, and rows that do not fit are counted.
package intake

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/expr"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// Spec is what the config says of the rows.
type Spec struct {
	Data     config.Data
	Kernels  config.Kernels // which may leave columns unread
	Loss     string
	Huber    float64
	Quantile float64
	Envelope string
	History  *schemas.History // whose features come as columns, or nil
	// Waited says that rows come only after a wait, and so have been watched before.
	Waited bool
}

// derived returns the place of the history's feature with a name, or -1.
func (s *Spec) derived(name string) int {
	if s.History == nil {
		return -1
	}
	return slices.IndexFunc(s.History.Features, func(f schemas.Feature) bool { return f.Name == name })
}

// Intake is not safe for concurrent use.
type Intake struct {
	Rows     int64 // accepted, whether still pending or not
	Rejected Rejects
	Watch    *Watch

	// The warm-up settles these.
	Layout  *encode.Layout
	Target  Target
	Guard   Guard
	Pending encode.Rows // accepted, and waiting for a full batch

	unused    []string // columns that were found unusable
	newcomers newcomers

	spec   *Spec
	log    *slog.Logger
	warmup *warmup // nil once it is over
}

// Rejects counts the rows that did not fit.
type Rejects map[encode.Reason]int64

// New returns an intake at the start of its warm-up.
func New(spec Spec, log *slog.Logger) *Intake {
	return &Intake{Rejected: Rejects{}, spec: &spec, log: log, warmup: &warmup{}, Watch: newWatch(log)}
}

// Clone returns a copy that logs nothing, and that another goroutine may use.
func (in *Intake) Clone() *Intake {
	silent := slog.New(slog.DiscardHandler)
	c := &Intake{
		Rows: in.Rows, Rejected: maps.Clone(in.Rejected), Watch: in.Watch.clone(silent),
		Layout: in.Layout, Target: in.Target.Clone(), Guard: in.Guard.clone(),
		unused: slices.Clip(in.unused), newcomers: slices.Clone(in.newcomers),
		spec: in.spec, log: silent,
	}
	if in.Warming() {
		c.warmup = in.warmup.clone()
	}
	c.Pending.Append(in.Pending)
	return c
}

// ShareWatch has the intake use another's watch, so that each change is reported once.
func (in *Intake) ShareWatch(other *Intake) {
	in.Watch = other.Watch
	in.Watch.known = nil
}

// Warming reports whether the warm-up is still on.
func (in *Intake) Warming() bool { return in.warmup != nil }

// Outcome says what became of a batch's rows.
type Outcome struct {
	Faults encode.Faults // the rejected
	Warmup int           // the number of leading rows that fell in the warm-up
}

// Check refuses a batch that lacks one of the required columns, or a field that is not optional.
func (in *Intake) Check(b *table.Batch, required []string) error {
	if in.Warming() {
		return encode.Require(b, required)
	}
	names := slices.Clip(required)
	for i := range in.Layout.Fields {
		if f := &in.Layout.Fields[i]; !f.Optional && f.Feature == 0 {
			names = append(names, f.Name)
		}
	}
	err := encode.Require(b, names)
	if err != nil {
		in.Watch.observe(in, b, nil, true)
	}
	return err
}

// Warm keeps a batch's next row for the warm-up, and reports whether there are
// enough to Settle. The source names the batch in messages.
func (in *Intake) Warm(b *table.Batch, source string, out *Outcome) bool {
	fault := voided(b.Column(expr.Void), out.Warmup)
	if fault == nil {
		fault = in.warmup.add(in.spec, b, out.Warmup, source)
	}
	in.count(fault)
	out.Faults.Add(out.Warmup, fault)
	in.Watch.labels(in, b)
	out.Warmup++
	return in.warmup.full(&in.spec.Data)
}

// Ahead returns a number of rows within which the warm-up cannot end before the last.
func (in *Intake) Ahead() int {
	if w := in.warmup; w.Varied || len(w.Rows) < in.spec.Data.Warmup {
		return max(in.spec.Data.Warmup-len(w.Rows), w.Wait, 1)
	}
	return in.spec.Data.Warmup
}

// Hooks let a learner take part in the reading of rows.
type Hooks struct {
	Admit Admit
	// Kept, if set, hears of each row that is accepted.
	Kept func(row int)
	// Drain is called after each stretch of rows, and no stretch runs past the number of
	// pending rows that it last returned.
	Drain func() (room int, err error)
	// Widen hears that a column was adopted, and gets the function that makes rows fit
	// again. Without it none is adopted.
	Widen func(fit func(encode.Rows) encode.Rows)
}

// Admit hears of a new class, and reports whether it has added it to the target.
type Admit func(class string) bool

// Fill reads a batch's rows that follow the warm-up into the pending ones.
func (in *Intake) Fill(b *table.Batch, out *Outcome, hooks Hooks) error {
	if out.Warmup < b.Rows {
		defer func() { in.Watch.observe(in, b, out.Faults, false) }()
	}
	for first := out.Warmup; !in.Warming(); {
		room, err := hooks.Drain()
		if err != nil || first == b.Rows {
			return err
		}
		const stretch = 1024 // short enough to stay in cache
		n := min(b.Rows-first, stretch, max(room-in.Pending.Len(), 1))
		if hooks.Widen != nil {
			n = in.newcomers.collect(in.candidates(b), first, n)
		}
		if err := in.take(b.Slice(first, first+n), first, out, hooks); err != nil {
			return err
		}
		if hooks.Widen != nil {
			for _, column := range in.newcomers.takeComplete() {
				in.adopt(column, hooks.Widen)
			}
		}
		first += n
	}
	return nil
}

// Drain gives step the pending rows, a batch at a time, and returns the size of the next.
func (in *Intake) Drain(size func() int, step func(encode.Rows)) int {
	done := 0
	for n := size(); done+n <= in.Pending.Len(); n = size() {
		step(in.Pending.Slice(done, done+n))
		done += n
	}
	if done > 0 {
		rest := in.Pending.Slice(done, in.Pending.Len())
		in.Pending.Truncate(0)
		in.Pending.Append(rest)
	}
	return size()
}

func (in *Intake) width() int { return in.Layout.Width + in.Target.slots() }

// take adds a batch's usable rows to the pending ones. Its rows are numbered from
// first in the outcome.
func (in *Intake) take(b *table.Batch, first int, out *Outcome, hooks Hooks) error {
	b.Sparse = true // the fields may have been chosen since the Check, and b may lack one
	before := in.Pending.Len()
	rows := in.Pending.Extend(b.Rows, in.width(), in.Layout.Texts)
	faults, err := in.Layout.ReadInto(rows, b)
	if err != nil {
		return err
	}
	labels, err := newLabelReader(&in.Target, b)
	if err != nil {
		return err
	}
	kept, void := 0, b.Column(expr.Void)
	for i := range b.Rows {
		fault := voided(void, i)
		if fault == nil && faults != nil {
			fault = faults[i]
		}
		if fault == nil {
			fault = labels.read(rows.Values[i*rows.Width+in.Layout.Width:], i, hooks.Admit)
		}
		in.count(fault)
		if fault != nil {
			out.Faults.Add(first+i, fault)
			continue
		}
		if kept < i {
			rows.Move(kept, i)
		}
		kept++
		if hooks.Kept != nil {
			hooks.Kept(first + i)
		}
	}
	in.Pending.Truncate(before + kept)
	return nil
}

// count books a row as accepted or, given a fault, as rejected.
func (in *Intake) count(fault *encode.Fault) {
	if fault == nil {
		in.Rows++
		in.Watch.unlabelled = 0
		return
	}
	if fault.Pending {
		return
	}
	in.Rejected[fault.Reason]++
	if fault.Reason == encode.NoLabel {
		in.Watch.unlabelled++
	}
}
