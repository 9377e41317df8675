package learn

import (
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/predict/interval"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// books record how the published model did on rows before it trained on them.
type books struct {
	scoreboard scoreboard
	evidence   evidence
	lapse      lapse
	spreads    []interval.Tracker // for each label of a regression, unless it is for a quantile
}

func newBooks(t *intake.Target) books { return books{scoreboard: newScoreboard(t)} }

// watchErrors starts the spreads, unless they are there.
func (b *books) watchErrors(in *intake.Intake, rows encode.Rows) {
	for k := len(b.spreads); in.Target.Classes == nil && !in.Target.Traits().Ranked && k < in.Target.Labels; k++ {
		b.spreads = append(b.spreads, interval.New(in.Layout, rows, in.Target.Slot(k)))
	}
}

// enter books a result on rows, given also as their labels alone, and returns its scores in the labels' own units.
func (b *books) enter(in *intake.Intake, rows, labels encode.Rows, r race.Result) []float64 {
	t := &in.Target
	scores := t.Unscaling().Apply(r.Scores)
	b.spreads = slices.Clone(b.spreads)
	for k, spread := range b.spreads {
		b.spreads[k] = spread.Observe(in.Layout, rows, t.Slot(k), predict.Values(t.LossName, scores)[k:], t.Labels)
	}
	b.lapse.add(lapseOf(r))
	b.scoreboard.book(t, published, labels, scores, t.Outputs())
	b.scoreboard.book(t, constant, labels, t.Constant(), 0)
	if r.Uniform != nil {
		b.scoreboard.book(t, uniform, labels, t.Unscaling().Apply(r.Uniform), t.Outputs())
	}
	return scores
}

// observe counts rows that are being trained on.
func (b *books) observe(t *intake.Target, rows, labels encode.Rows, r race.Result, thinned bool) {
	t.Observe(labels)
	if thinned {
		b.evidence = evidence{}
		rows = rows.Last(sparedRows)
	}
	b.evidence.add(rows, r.Losses)
}

// addOutput drops what holds only for the classes so far.
func (b *books) addOutput() {
	b.scoreboard.Total[published].Ranks, b.scoreboard.Recent[published].Ranks = nil, nil
	b.evidence = evidence{}
}

// merge adds a delegate's books, once the recent errors have faded to the given share.
func (b *books) merge(theirs books, kept float64) {
	s := &b.scoreboard
	for who := range predictors {
		s.Total[who] = s.Total[who].Blend(1, theirs.scoreboard.Total[who], 1)
		s.Recent[who] = s.Recent[who].Blend(kept, theirs.scoreboard.Recent[who], 1)
	}
	b.lapse.add(theirs.lapse)
	b.lapse.review()
	b.evidence.add(theirs.evidence.rows, theirs.evidence.losses)
	if len(b.spreads) > 0 && len(theirs.spreads) > 0 && theirs.spreads[0].Seen >= b.spreads[0].Seen {
		b.spreads = theirs.spreads
	}
}

func (b *books) stored() (checkpoint.Scoreboard, checkpoint.Evidence) {
	s := b.scoreboard.stored()
	s.Lapse = checkpoint.Lapse(b.lapse)
	s.Spreads = checkpoint.Each(b.spreads, func(t interval.Tracker) checkpoint.Spread { return checkpoint.Spread(t) })
	return s, checkpoint.Evidence{Rows: checkpoint.Rows(b.evidence.rows), Losses: b.evidence.losses}
}

func loadBooks(s checkpoint.Scoreboard, e checkpoint.Evidence, in *intake.Intake) (books, error) {
	b := books{
		scoreboard: loadScoreboard(s),
		lapse:      lapse(s.Lapse),
		evidence:   evidence{encode.Rows(e.Rows), e.Losses},
		spreads:    checkpoint.Each(s.Spreads, func(s checkpoint.Spread) interval.Tracker { return interval.Tracker(s) }),
	}
	if n := len(b.spreads); n > 0 && (n != in.Target.Labels || in.Target.Classes != nil) {
		return b, checkpoint.ErrDamaged
	}
	if slices.ContainsFunc(b.spreads, func(t interval.Tracker) bool { return !t.Fits(in.Layout) }) {
		return b, checkpoint.ErrDamaged
	}
	if !in.Fits(b.evidence.rows) || b.evidence.rows.Len() != len(e.Losses) || !b.scoreboard.shapedLike(newScoreboard(&in.Target)) {
		return b, checkpoint.ErrDamaged
	}
	return b, nil
}
