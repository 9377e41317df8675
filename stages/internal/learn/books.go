package learn

import (
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// books record how the published model did on rows before it trained on them.
type books struct {
	scoreboard scoreboard
	evidence   evidence
}

func newBooks(t *intake.Target) books { return books{scoreboard: newScoreboard(t)} }

// enter books a result, and returns its scores in the labels' own units.
func (b *books) enter(t *intake.Target, rows encode.Rows, r race.Result) []float64 {
	scores, labels := t.Unscale(r.Scores), t.Only(rows)
	b.scoreboard.book(t, published, labels, scores, t.Outputs())
	b.scoreboard.book(t, constant, labels, t.Constant(), 0)
	if r.Uniform != nil {
		b.scoreboard.book(t, uniform, labels, t.Unscale(r.Uniform), t.Outputs())
	}
	return scores
}

// observe counts rows that are being trained on.
func (b *books) observe(t *intake.Target, rows encode.Rows, r race.Result, thinned bool) {
	if t.Observe(t.Only(rows)); thinned {
		b.evidence, rows = evidence{}, rows.Last(sparedRows)
	}
	b.evidence.add(rows, r.Losses)
}

// addOutput drops what holds only for the classes so far.
func (b *books) addOutput() {
	b.scoreboard.Total[published].Ranks, b.scoreboard.Recent[published].Ranks, b.evidence = nil, nil, evidence{}
}

// merge adds a delegate's books, once the recent errors have faded to the given share.
func (b *books) merge(theirs books, kept float64) {
	s := &b.scoreboard
	for who := range predictors {
		s.Total[who] = s.Total[who].Blend(1, theirs.scoreboard.Total[who], 1)
		s.Recent[who] = s.Recent[who].Blend(kept, theirs.scoreboard.Recent[who], 1)
	}
	b.evidence.add(theirs.evidence.rows, theirs.evidence.losses)
}

func (b *books) stored() (checkpoint.Scoreboard, checkpoint.Evidence) {
	return b.scoreboard.stored(), checkpoint.Evidence{Rows: checkpoint.Rows(b.evidence.rows), Losses: b.evidence.losses}
}

func loadBooks(s checkpoint.Scoreboard, e checkpoint.Evidence, in *intake.Intake) (books, error) {
	b := books{loadScoreboard(s), evidence{encode.Rows(e.Rows), e.Losses}}
	if !in.Fits(b.evidence.rows) || b.evidence.rows.Len() != len(e.Losses) || !b.scoreboard.shapedLike(newScoreboard(&in.Target)) {
		return b, checkpoint.ErrDamaged
	}
	return b, nil
}
