package learn

import (
	"slices"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// model is what has been learned, with the rows and the records that describe it. It is
// set up when the warm-up ends. A place in the stream is the number of rows that were
// stepped on before it.
type model struct {
	spec   *Spec
	intake *intake.Intake

	seen     int64      // the next place
	from     int64      // of the last change, before which rows no longer count; mostly 0
	champion *race.Race // nil until the first basis is built
	outlook  *Outlook   // the champion's; nil once that has changed
	sample   memory
	books    books
}

// clone returns a copy that belongs to a copy of the intake.
func (m *model) clone(in *intake.Intake) *model {
	c := *m
	c.intake = in
	c.sample = m.sample.clone()
	if m.champion != nil {
		c.champion = m.champion.Clone()
	}
	return &c
}

// start takes the warm-up's rows.
func (m *model) start(rows encode.Rows) {
	target := &m.intake.Target
	target.Standardize(rows)
	target.Observe(target.Only(rows))
	m.seen = int64(rows.Len())
	m.sample = newMemory(rows, m.spec)
	m.sample.keep(target, rows, 0, 1)
	m.books = newBooks(target)
	m.books.watchErrors(m.intake, rows)
}

func (m *model) age() int64 { return m.seen - m.from }

func (m *model) schedule() schedule {
	s := schedule{spec: m.spec, age: m.age(), capacity: m.sample.capacity, outputs: m.intake.Target.Outputs()}
	if m.champion != nil {
		s.lambda = m.spec.MKL.Lambda * m.intake.Target.LambdaUnit()
		s.halfLife, s.strength, s.volatile = m.champion.HalfLife(), m.champion.Strength(), m.champion.Volatile()
	}
	return s
}

func (m *model) course() race.Course {
	s := m.schedule()
	return race.Course{Labels: &m.intake.Target, Age: s.age, BatchRows: s.batchRows(), Replaying: s.young(), Share: 1}
}

// train takes a step on fresh rows. While the solvers move, it calls use with the result.
func (m *model) train(rows encode.Rows, thinning []float32, use func(race.Result)) {
	course := m.course()
	course.Thinning = thinning
	m.champion.Train(course, rows, use)
	m.champion.Elect(m.course())
	m.seen += int64(rows.Len())
}

// replay follows a step on so many fresh rows with one on old rows, while the model is young.
func (m *model) replay(fresh int) {
	if s := m.schedule(); s.young() {
		m.champion.Rehearse(m.course(), 1, m.sample.draws(s.passes()/2*fresh, m.sample.since(m.from)))
	}
}

// succeed replaces the champion by a race that has missed so many of the sample's newest
// rows, and whose own rows came from a place on.
func (m *model) succeed(r *race.Race, from int64, missed int) {
	r.Succeed(m.champion)
	m.champion, m.from = r, from
	// The racers that forget depend on just those rows.
	m.champion.Train(m.course(), m.sample.spread(segmentRows, min(missed, segmentRows)), func(race.Result) {})
}

// rescale takes over the labels' scaling that a new basis was trained under.
func (m *model) rescale(to *intake.Target) {
	m.intake.Target.Rescale(to)
	m.books.evidence = evidence{}
}

// widen makes room for an adopted column in all the rows that are kept.
func (m *model) widen(fit func(encode.Rows) encode.Rows) {
	m.sample = memory{m.sample.mapped(fit), m.sample.rare.mapped(fit)}
	m.books.evidence.rows = fit(m.books.evidence.rows)
}

// scores returns the mixture's, in the labels' own units.
func (m *model) scores(rows encode.Rows) []float64 {
	b := m.champion.Design.Basis
	weights := b.Fold(m.champion.Weights(m.course()))
	return m.intake.Target.Unscaling().Apply(b.Scores(rows, weights, nil))
}

// forecastWidth is [Forecaster.Width].
func (m *model) forecastWidth() int {
	if m.champion == nil {
		return 0
	}
	return (1 + m.champion.Members()) * m.intake.Target.Outputs()
}

// canFeed reports whether a basis reads the model's rows, which may have more columns. The place
// of a history's feature that it does not read may have gone to another.
func (m *model) canFeed(b *basis.Basis) bool {
	fields := m.intake.Layout.Fields
	if len(b.Fields) > len(fields) {
		return false
	}
	for f, field := range b.Fields {
		sameFeature := field.Feature > 0 && fields[f].Feature > 0 && (field.Name == fields[f].Name || !reads(b, field))
		if field != fields[f] && !sameFeature {
			return false
		}
	}
	return true
}

// canScore reports whether another model predicts the same from the same rows.
func (m *model) canScore(live *predict.Predictor) bool {
	if live == nil || m.champion == nil || !m.canFeed(live.Basis) {
		return false
	}
	if predict.Traits(live.Update).Counts != m.intake.Target.Traits().Counts { // then one's scores are logarithms
		return false
	}
	return slices.Equal(live.Update.Classes, m.intake.Target.Classes) && slices.Equal(live.Update.Labels, m.spec.Data.Labels)
}

// wholeBatch presents rows as a data set of their own, with weights of mean 1.
func (m *model) wholeBatch(rows encode.Rows) mkl.Batch {
	b := m.course().Batch(m.champion.Design.Basis, rows, nil)
	if total := race.Sum(b.Weights); total > 0 {
		for i := range b.Weights {
			b.Weights[i] *= float32(float64(b.Rows) / total)
		}
	}
	return b
}

// outputs returns an update that says only what the scores mean.
func (m *model) outputs() *schemas.Update {
	return &schemas.Update{
		Labels: m.spec.Data.Labels, Classes: slices.Clone(m.intake.Target.Classes), Loss: m.intake.Target.LossName,
		Quantile: m.spec.MKL.Quantile, Intercept: make([]float64, m.intake.Target.Outputs()),
	}
}
