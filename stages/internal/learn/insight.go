package learn

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// describe adds to an update what the learner knows of its model's errors and columns.
func (l *Learner) describe(u *schemas.Update, b *basis.Basis) {
	if l.books.scoreboard.report(&u.Training); predict.Probabilistic(u) {
		u.Thresholds, u.Calibration = l.books.scoreboard.flagging()
	}
	for _, tracker := range l.books.spreads {
		if spread, known := tracker.Spread(); known {
			spread.Tables = slices.DeleteFunc(spread.Tables, func(t schemas.SpreadTable) bool { return t.Field >= len(b.Fields) })
			u.Spreads = append(u.Spreads, spread)
		}
	}
	if len(u.Spreads) < len(u.Labels) {
		u.Spreads = nil
	}
	rows := l.sample.spread(segmentRows/2, segmentRows/2)
	u.Columns = map[string]schemas.Column{}
	for f, field := range b.Fields {
		missing, slot := 0, b.Layout.Slots[f]
		for i := range rows.Len() {
			if text := encode.Tokenized(field.Kind); text && len(rows.Tokens[i*rows.Texts+slot]) == 0 || !text && math.IsNaN(rows.Row(i)[slot]) {
				missing++
			}
		}
		if field.Feature == 0 {
			u.Columns[field.Name] = schemas.Column{Kind: field.Kind, Missing: brief(float64(missing) / float64(max(rows.Len(), 1)))}
		}
	}
}

// brief keeps four digits, since these figures go out with every model.
func brief(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 4, 64), 64)
	return v
}

// Importance returns the rise in the mean loss on recent rows when each input column is shuffled.
func (s *Snapshot) Importance() map[string]float64 {
	const scores, recent = 1 << 16, 16 * segmentRows
	p, err := predict.New(s.Basis, s.Update)
	if err != nil {
		return nil
	}
	l := s.learner
	n := max(32, min(scores/(1+len(p.Explainer.Columns())), 4*segmentRows))
	from := max(l.from, l.sample.place(max(l.sample.len()-recent, 0)))
	pool, target := l.sample.enriched(l.intake.Target, from)
	rows, plain := pool.spread(n, pool.since(from)), l.sample.spread(n, l.sample.since(from))
	order := rand.New(rand.NewPCG(1, 2)).Perm(rows.Len())
	for i := range order {
		order[i] %= plain.Len()
	}
	c := race.Course{Labels: &target}
	batch := c.Batch(s.Basis, rows, nil)
	rises := p.Explainer.Importance(rows, plain.Pick(order), func(scores []float64) float64 {
		return race.Sum(c.Losses(batch, scaled(&target, scores), 0)) * target.Scale * target.Scale / float64(rows.Len())
	})
	for name, rise := range rises {
		rises[name] = brief(rise)
	}
	return rises
}

// scaled returns scores as the solver sees them.
func scaled(t *intake.Target, scores []float64) []float32 {
	out := make([]float32, len(scores))
	for i, score := range scores {
		if t.Classes == nil {
			score = (score - t.Means[i%t.Labels]) / t.Scale
		}
		out[i] = float32(score)
	}
	return out
}

// Watch follows a live model's errors while newer ones are held back. Its zero value is ready.
type Watch struct {
	live       *predict.Predictor
	seen       int64
	scoreboard scoreboard
}

// Look returns the recent metrics of the live model, if it reads the learner's rows, and of the learner.
func (w *Watch) Look(l *Learner, live *predict.Predictor) (held, own schemas.Metrics) {
	t, own := &l.intake.Target, l.books.scoreboard.Recent[published].Metrics()
	if !l.canScore(live) {
		return nil, own
	}
	if w.live != live || l.seen < w.seen {
		*w = Watch{live, l.seen, newScoreboard(t)}
	}
	if rows := l.books.evidence.rows.Last(int(l.seen - w.seen)); rows.Len() > 0 {
		recent := &w.scoreboard.Recent[published]
		*recent, w.seen = recent.Blend(fade(float64(l.seen-w.seen)-float64(rows.Len())), *recent, 0), l.seen
		w.scoreboard.book(t, published, t.Only(rows), live.Rows(rows), t.Outputs())
	}
	return w.scoreboard.Recent[published].Metrics(), own
}

func (l *Learner) canScore(live *predict.Predictor) bool {
	return live != nil && l.champion != nil && l.canFeed(live.Basis) && slices.Equal(live.Update.Classes, l.intake.Target.Classes) && slices.Equal(live.Update.Labels, l.spec.Data.Labels)
}
