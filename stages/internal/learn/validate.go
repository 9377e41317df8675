package learn

import (
	"errors"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
)

// Stored state has passed a checksum, but whoever can write the topic can write
// that too. These checks cover what training would index or divide by.

var errDamaged = errors.New("its parts do not fit each other or the config")

func (l *Learner) validateWarmup() error {
	for _, row := range l.Warmup.Rows {
		if len(row.Labels) != len(l.cfg.Data.Labels) {
			return errDamaged
		}
	}
	return nil
}

func (l *Learner) validate() error {
	w := &l.Window
	ok := l.Champion != nil && l.Age >= 0 && l.Rows > 0 && l.Review.Interval > 0 &&
		l.Detector.Count >= 0 && l.Detector.Count < blockRows && l.validTarget() &&
		w.Capacity > 0 && w.Skipped >= 0 && w.Tail.Len() < segmentRows && w.Tail.Width == l.rowWidth() && w.Tail.Texts == l.layout.Texts &&
		l.validRows(w.Tail) && l.validRows(l.Pending) && l.validRows(l.Evidence.Rows) &&
		l.Evidence.Rows.Len() == len(l.Evidence.Losses) && l.Scoreboard.shapedLike(newScoreboard(&l.Target))
	for _, seg := range w.Segments {
		ok = ok && seg.rows.Len() == segmentRows && l.validRows(seg.rows)
	}
	for _, t := range l.teams() {
		ok = ok && t.Leader >= 0 && t.Leader < len(t.Racers) && t.Cursor >= 0 && len(t.Profile) == l.layout.Width &&
			!slices.Contains(t.Racers, nil) && !t.leader().Uniform
	}
	if !ok {
		return errDamaged
	}
	return nil
}

func (l *Learner) rowWidth() int { return l.layout.Width + l.Target.slots() }

func (l *Learner) validTarget() bool {
	t, weights := &l.Target, l.cfg.Data.ClassWeights
	if t.Labels != len(l.cfg.Data.Labels) {
		return false
	}
	if t.Classes == nil {
		return len(t.Means) == t.Labels && len(t.Deviations) == t.Labels && len(t.Sums) == t.Labels
	}
	return t.Labels == 1 && len(t.Classes) > 0 && len(t.Keys) == len(t.Classes) && len(t.Sums) == len(t.Classes) &&
		t.Means == nil && (t.Loss == config.Logistic || t.Loss == config.Hinge) && (weights == nil || t.Closed && len(weights) == len(t.Classes))
}

func (l *Learner) validRows(rows encode.Rows) bool {
	if rows.Width < 0 || rows.Texts < 0 || len(rows.Values) != rows.Len()*rows.Width || len(rows.Tokens) != rows.Len()*rows.Texts {
		return false
	}
	if rows.Len() > 0 && (rows.Width != l.rowWidth() || rows.Texts != l.layout.Texts) {
		return false
	}
	return l.Target.Classes == nil || !slices.ContainsFunc(rows.Slot(l.layout.Width), func(class float64) bool {
		return !(class >= 0 && class < float64(len(l.Target.Classes)))
	})
}

func (s *scoreboard) shapedLike(other scoreboard) bool {
	for who := range predictors {
		if bins := len(other.Total[who].Ranks); len(s.Total[who].Ranks) != bins || len(s.Recent[who].Ranks) != bins {
			return false
		}
	}
	return true
}
