package learn

import (
	"cmp"
	"log/slog"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// renewal orders new bases, and lets them take over if they pass their trial.
type renewal struct {
	review
	build *build // of a new basis, if one is ordered
	log   *slog.Logger
}

// review is the record from which the time of the next order follows.
type review struct {
	due        int64 // the place of the next look
	last       int64 // the place of the last order
	tried      int64 // the age then
	debt       int64 // what orders have cost, less what the rows since have paid off
	rise       int64 // the place where a drift began that has not been answered; or 0
	early      bool  // the last order came upon a far move, and knew few of the new values
	wider      int64 // the place from which a basis should have the columns that were adopted
	promotions int
}

// Orders are paid for out of the stream, whatever asks for them, which bounds their
// share of the work. One costs its sample's rows and a fixed part.
const (
	orderCost   = 8192
	maxDebt     = 224_000
	rowsPerCost = 16
	shortWarmup = 2048    // listed kernels are rebuilt for want of rows only below this
	longAge     = 1 << 17 // beyond which the waits between tries grow no longer
	growth      = 2.2     // of the stream from one basis to the next, while the sample grows
	minChange   = 1024    // the rows from which a basis is built after a change
)

func (r *renewal) place(o order, s style, m *model) {
	r.build = &build{order: o, style: s, spec: m.spec, layout: m.intake.Layout, log: r.log, done: make(chan struct{})}
}

// orderFirst orders a basis from the warm-up's rows, which is due at once.
func (r *renewal) orderFirst(m *model, s style) {
	r.review = review{last: m.seen, tried: m.seen}
	r.place(order{sample: m.sample.clone(), target: m.intake.Target.Clone(), start: m.seen, strength: race.FirstStrength}, s, m)
}

// timeToLook reports whether to look for a reason for a new basis. After a drift that is as
// soon as there are rows enough to build from.
func (r *renewal) timeToLook(m *model) bool {
	if r.rise > 0 {
		return m.sample.since(r.rise) >= minChange
	}
	return m.seen >= r.due
}

// orderIfStale orders a basis if there is a reason, and the stream has paid for it.
func (r *renewal) orderIfStale(m *model, s style) {
	if r.build != nil || !r.timeToLook(m) {
		return
	}
	rise := r.rise
	r.rise = 0
	r.due = m.seen + min(max(m.age()/16, minBatch), 16384)
	if m.seen < r.wider {
		r.due = min(r.due, r.wider)
	}
	debt := max(r.debt-(m.seen-r.last)/rowsPerCost, 0)
	reason, early := r.staleness(m, rise)
	if debt > maxDebt || reason == "" {
		return
	}
	r.debt, r.early = debt, early
	r.order(m, s, reason, rise)
}

// order gives one, from the rows since a rise if that is set.
func (r *renewal) order(m *model, s style, reason string, rise int64) {
	n := int64(min(m.sample.since(cmp.Or(rise, m.from)), designRows))
	r.last = m.seen
	r.debt += orderCost + n
	if rise == 0 {
		r.tried = m.age()
	}
	r.log.Info("building a new basis", "reason", reason, "rows", m.seen)
	r.place(order{
		reason: reason, sample: m.sample.clone(), target: m.intake.Target.Clone(),
		start: m.seen, due: m.seen + m.schedule().lag(n), from: m.from, rise: rise,
		strength: m.champion.Strength(), steady: m.champion.Solver().Weights(), adapted: m.champion.Weights(m.course()),
	}, s, m)
	r.build.begin()
}

// staleness says why a new basis might be better, or "". The weaker the reason, the
// more the stream must have grown since the last try.
func (r *review) staleness(m *model, rise int64) (reason string, far bool) {
	d, chosen := m.champion.Design, m.spec.Kernels == nil
	grown := func(times float64) bool { return float64(m.seen-r.last) >= (times-1)*float64(min(r.tried, longAge)) }
	switch {
	case rise > 0:
		return "drift", false
	case d.HoldsRows():
		return "the basis holds input rows", false
	case slices.ContainsFunc(m.intake.Layout.Fields[len(d.Basis.Fields):], isColumn) && m.seen >= r.wider && (r.last < r.wider || grown(1.5)):
		return "a new column", true
	case !grown(1.5):
		return "", false
	case d.Basis.Plan != nil: // whose features take long to settle
		if m.age() >= 4*r.tried {
			return "a longer history", false
		}
	case grown(growth) && (chosen && r.tried < int64(m.sample.capacity)/2 || d.Rows < shortWarmup || r.early):
		return "more rows", false
	case grown(4) && chosen && m.sample.rare.outgrew(r.last):
		return "more rows of the rare class", false
	}
	column, far := d.Profile.Moved(d.Basis.Layout, m.sample.spread(segmentRows, 2*segmentRows))
	if far || column != "" && grown(4) {
		return "the values of " + column + " have moved", far
	}
	return "", false
}

// widenAt asks for a basis with the adopted columns, from a place on.
func (r *review) widenAt(place int64) {
	r.wider = place
	r.due = min(r.due, place)
}

// cancel drops an order that is for fewer classes or columns. It will be given again.
func (r *renewal) cancel(m *model) {
	if r.build != nil {
		r.build = nil
		r.tried = int64(m.champion.Design.Rows)
	}
}

// wantsEveryRow reports whether a basis is to be built or tried on the rows at a place.
func (r *renewal) wantsEveryRow(place int64) bool {
	return place < r.wider || r.rise > 0 || r.build != nil && r.build.rise > 0
}

// needed reports whether the step at a place needs the basis that is ordered.
func (r *renewal) needed(place int64) bool { return r.build != nil && place >= r.build.due }

// overdue reports whether it does, and that basis is still being built.
func (r *renewal) overdue(place int64) bool { return r.needed(place) && !r.build.ready() }

// takeUp waits for the basis that is due, if one is. Only the first can fail.
func (r *renewal) takeUp(m *model) error {
	if !r.needed(m.seen) {
		return nil
	}
	out := r.build.wait()
	m.outlook = nil
	switch {
	case m.champion == nil && out.err != nil:
		return out.err
	case m.champion == nil:
		m.champion = out.race
	case out.err != nil:
		r.log.Warn("no new basis could be built, so the old one stays", "cause", out.err)
	case out.race != nil:
		r.try(m, out)
	}
	r.build = nil
	return nil
}

// try puts a new basis on trial, against the champion as it was when the order
// was given, on the rows since. Neither has seen them, and both are equally stale.
func (r *renewal) try(m *model, out outcome) {
	const trialRows = 2048
	b := r.build
	unseen := m.sample.since(b.start)
	rows := m.sample.spread(trialRows, unseen)
	rival, changed := b.steady, out.from > b.from
	if changed {
		rival = b.adapted
	}
	// A quantile's steps do not grow with its errors, so only a new basis can follow labels that
	// have grown. The old one's losses must not be damped as wild where they are usual now.
	var usual float64
	if b.target.Traits().Ranked {
		usual = out.target.Scale / b.target.Scale
	}
	old := lossesOf(m.champion.Design.Basis, rival, &b.target, rows, usual)
	young := lossesOf(out.race.Design.Basis, out.race.Solver().Weights(), &out.target, rows, 0)
	ratio := floats.Sum(young) / floats.Sum(old)
	const privacyPrice = 1.25 // of the loss. A basis that is worse still has failed, and another is ordered.
	mustGo := m.champion.Design.HoldsRows() && !changed && ratio < privacyPrice
	if !mustGo && !wins(young, old, changed) {
		r.log.Info("the new basis is no better and is dropped", "rows", m.seen, "loss", ratio)
		return
	}
	r.log.Info("the new basis takes over", "rows", m.seen, "basis", out.race.Design.ID, "from_row", out.from, "loss", ratio)
	if out.from != b.from {
		r.warnOfScale(m.intake.Target.Scale, out.target.Scale)
		m.rescale(&out.target)
		r.debt /= 2 // the change was real, and its own bases are yet to come
		r.tried = b.start - out.from
	}
	m.succeed(out.race, out.from, unseen)
	r.promotions++
}

func (r *renewal) warnOfScale(was, is float64) {
	if ratio := is / was; ratio > 4 || ratio < 0.25 {
		r.log.Warn("the label's scale has changed, and the model has followed it", "deviation", is, "was", was)
	}
}

// lossesOf returns the rows' losses under some weights, in the labels' own units. Those far
// beyond a level, in the solver's units, are damped.
func lossesOf(b *basis.Basis, weights []float32, t *intake.Target, rows encode.Rows, level float64) (losses []float64) {
	c := race.Course{Labels: t}
	for _, loss := range c.Losses(c.Batch(b, rows, nil), b.Scores(rows, b.Fold(weights), nil), level) {
		losses = append(losses, t.OwnLoss(float64(loss)))
	}
	return losses
}

// wins judges a new basis by its losses. One that gives up the past must be far
// better. Any other knows more than the old one, and need only not be clearly worse.
func wins(young, old []float64, givesUp bool) bool {
	excess := func(allowed float64) (mean, deviation float64) {
		return stat.PopMeanStdDev(floats.AddScaledTo(make([]float64, len(old)), young, -allowed, old), nil)
	}
	if givesUp {
		mean, _ := excess(0.8)
		return mean < 0
	}
	mean, deviation := excess(1.02)
	return mean <= 2*deviation/math.Sqrt(float64(len(old)))
}
