package learn

import (
	"math"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/tally"
	"github.com/etastream/etastream/schemas"
)

// The predictors on the scoreboard.
const (
	published = iota
	constant
	uniform
	predictors
)

// scoreboard holds the errors made on rows before they were trained on.
type scoreboard struct {
	Total, Recent [predictors]tally.Tally
}

const (
	recentHalfLife = 5000 // rows
	rankBins       = 1024
)

func newScoreboard(t *target) (s scoreboard) {
	if t.Classes != nil && t.outputs() == 1 {
		s.Total[published], s.Recent[published] = tally.WithRanks(rankBins), tally.WithRanks(rankBins)
	}
	return s
}

func (s *scoreboard) dropRanks() { s.Total[published].Ranks, s.Recent[published].Ranks = nil, nil }

func fade(rows float64) float64 { return math.Exp2(-rows / recentHalfLife) }

func (s *scoreboard) report(t *schemas.Training) {
	t.Metrics, t.Recent = s.Total[published].Metrics(), s.Recent[published].Metrics()
	t.Constant, t.RecentConstant = s.Total[constant].Metrics(), s.Recent[constant].Metrics()
	t.Uniform, t.RecentUniform = s.Total[uniform].Metrics(), s.Recent[uniform].Metrics()
}

// judge books the champion's result on fresh rows.
func (l *Learner) judge(rows encode.Rows, r result) {
	scores := l.Target.unscale(r.scores)
	if l.OnScores != nil {
		l.OnScores(l.outputs(), scores)
	}
	labels := rows.Slots(l.layout.Width, rows.Width)
	l.book(published, labels, scores, l.Target.outputs())
	l.book(constant, labels, l.Target.constant(), 0)
	if r.uniform != nil {
		l.book(uniform, labels, l.Target.unscale(r.uniform), l.Target.outputs())
	}
	l.Target.observe(labels)
	l.Evidence.add(rows, r.losses)
}

// book counts one predictor's scores, which lie stride apart, against rows of labels.
func (l *Learner) book(who int, rows encode.Rows, scores []float64, stride int) {
	s, t, k := &l.Scoreboard, &l.Target, l.Target.outputs()
	fresh := tally.WithRanks(len(s.Total[who].Ranks) / 2)
	n := rows.Len()
	for i := 0; t.Classes != nil && i < n; i++ {
		fresh.Grade(len(t.Classes), int(rows.Values[i*rows.Width]), scores[i*stride:][:k], t.Loss == config.Logistic)
	}
	for j := 0; t.Classes == nil && j < k; j++ {
		var squared, absolute float64 // in registers, where they add up several times faster
		for i := range n {
			err := scores[i*stride+j] - rows.Values[i*rows.Width+j]
			squared, absolute = squared+err*err, absolute+math.Abs(err)
		}
		fresh.Values, fresh.Squared, fresh.Absolute = fresh.Values+float64(n), fresh.Squared+squared, fresh.Absolute+absolute
	}
	s.Total[who] = s.Total[who].Blend(1, fresh, 1)
	s.Recent[who] = s.Recent[who].Blend(fade(float64(rows.Len())), fresh, 1)
}

// constant returns the scores of the best constant predictor so far.
func (t *target) constant() (scores []float64) {
	for _, sum := range t.Sums {
		if t.Classes == nil {
			scores = append(scores, sum/t.Seen)
		} else {
			scores = append(scores, math.Log(sum+0.5))
		}
	}
	if len(t.Classes) == 2 {
		return []float64{scores[1] - scores[0]}
	}
	return scores
}
