package learn

import (
	"log/slog"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// trainer takes a model through the steps, and tells its other parts what each has shown.
type trainer struct {
	log      *slog.Logger
	warnings *slog.Logger // of wild labels, which a silent copy may be the first to meet

	judge  Judge
	policy Policy
	model  *model

	forecasts forecastQueue
	detector  detector
	renewal   renewal
	solo      int64 // the place up to which the work cannot be shared
}

func newTrainer(m *model, judge Judge, policy Policy, log *slog.Logger) *trainer {
	return &trainer{log: log, warnings: log, judge: judge, policy: policy, model: m, renewal: renewal{log: log}}
}

// clone returns a silent trainer for a copy of the model.
func (t *trainer) clone(m *model) *trainer {
	c := *t
	c.model = m
	c.log = slog.New(slog.DiscardHandler)
	c.renewal.log = c.log
	c.forecasts.values = slices.Clone(t.forecasts.values)
	return &c
}

// start takes the warm-up's rows, and orders the first basis.
func (t *trainer) start(rows encode.Rows, hooks Hooks) {
	t.policy.guard(t.model.intake, rows)
	f := t.screen(rows)
	rows = f.Usable
	rows.Append(f.Changed)
	if hooks.OnRows != nil {
		hooks.OnRows(rows)
	}
	t.model.start(rows)
	t.renewal.orderFirst(t.model, t.policy.style())
}

// step trains on a batch, and then takes whatever decision is due.
func (t *trainer) step(rows encode.Rows, hooks Hooks) {
	t.train(rows, hooks)
	t.model.books.lapse.review()
	t.policy.review(&t.renewal, t.model)
}

// train learns what the guard lets through.
func (t *trainer) train(rows encode.Rows, hooks Hooks) {
	f := t.screen(rows)
	t.model.outlook = nil
	losses := t.judge.beforeStep(t, rows, f)
	var thinning []float32
	if len(losses) == f.Usable.Len() {
		thinning = t.policy.thin(t.model, losses)
	}
	if len(f.Aside) > 0 && hooks.OnScores != nil { // the step will score only some of the rows
		hooks.OnScores(t.model.outputs(), t.model.scores(rows))
		hooks.OnScores = nil
	}
	if n := f.Changed.Len(); n > 0 {
		t.log.Warn("the label's scale has changed for good, so the rows that were held back are learned", "label", f.Label, "rows", n)
		t.drift(0)
		for lo := 0; lo < n; lo += minBatch {
			t.learn(f.Changed.Slice(lo, min(lo+minBatch, n)), nil, Hooks{OnRows: hooks.OnRows})
		}
	}
	if f.Usable.Len() > 0 {
		t.learn(f.Usable, thinning, hooks)
	}
}

func (t *trainer) screen(rows encode.Rows) intake.Finding {
	seen := t.model.seen
	f := t.model.intake.Screen(rows)
	if f.Began {
		t.warnings.Warn("wild labels are held back, and will be learned only if they keep coming", "label", f.Label, "value", f.Value, "after_row", seen)
	}
	if len(f.Aside) > 0 {
		t.solo = max(t.solo, seen+intake.Lasting)
	}
	return f
}

// learn scores fresh rows and trains on them.
func (t *trainer) learn(rows encode.Rows, thinning []float32, hooks Hooks) {
	m, target := t.model, &t.model.intake.Target
	var driftAgo int
	m.train(rows, thinning, func(r race.Result) {
		labels := target.Only(rows)
		scores, ago := t.judge.inStep(t, rows, labels, r)
		driftAgo = ago
		if scores != nil && hooks.OnScores != nil {
			hooks.OnScores(m.outputs(), scores)
		}
		m.books.observe(target, rows, labels, r, thinning != nil)
		stride := m.schedule().sampleStride()
		if ago > 0 || t.detector.alert() || t.renewal.wantsEveryRow(m.seen) { // the data may just have changed
			stride = 1
		}
		m.sample.keep(target, rows, m.seen, stride)
		if hooks.OnRows != nil {
			hooks.OnRows(rows)
		}
	})
	if driftAgo > 0 {
		t.drift(driftAgo)
	}
	m.replay(rows.Len())
}

// drift answers a rise of the loss that began so many rows ago. Nothing is forgotten:
// the racers that forget can take a larger share, and a basis from the rows since
// may win its trial.
func (t *trainer) drift(ago int) {
	m := t.model
	t.log.Warn("drift: the loss has risen and stayed up", "rows", m.seen)
	m.champion.Wake()
	if !math.IsInf(m.spec.MKL.HalfLife, 1) {
		t.policy.noteRise(&t.renewal, max(m.seen-int64(ago), m.from+1))
	}
}

// backlogFor returns how many rows may gather behind an overdue basis while a batch is read.
func (t *trainer) backlogFor(b *table.Batch) int {
	backlog := t.judge.backlog()
	if backlog == 0 || t.renewal.build == nil {
		return 0
	}
	// A new class or column changes how rows are learned, so those before it cannot wait.
	if in := t.model.intake; in.MayAddClass(b) || in.MayAdopt(b) {
		return 0
	}
	return backlog
}

// takeUp waits for the basis that is due, if one is. Only the first can fail.
func (t *trainer) takeUp() error {
	from := t.model.from
	err := t.renewal.takeUp(t.model)
	if t.model.from != from { // after a lasting change, the usual loss is another
		t.detector = detector{Alarms: t.detector.Alarms}
	}
	return err
}

func (t *trainer) addClass(class string) bool {
	m := t.model
	if added := m.intake.Target.AddClass(class); !added {
		return false
	}
	t.log.Info("new class", "class", class, "rows", m.intake.Rows)
	if len(m.intake.Target.Classes) > 2 {
		m.champion.AddOutput()
		m.books.addOutput()
		t.forecasts = forecastQueue{}
	}
	m.outlook = nil
	t.renewal.cancel(m)
	return true
}

// widen makes room for an adopted column, and asks for a basis that has it.
func (t *trainer) widen(fit func(encode.Rows) encode.Rows) {
	m := t.model
	m.widen(fit)
	enough := m.seen + int64(m.intake.Pending.Len()) + minChange
	t.solo = max(t.solo, enough)
	t.renewal.widenAt(enough)
	t.renewal.cancel(m)
}
