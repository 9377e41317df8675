package learn

import (
	"math"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// review schedules the looks at whether the basis still fits. Intervals double, so
// rebuilding has a bounded share of the work.
type review struct {
	due, interval int64
	hastened      int64 // the row count at which drift last shortened the interval
	tried         int   // the size of the last sample since then
	promotions    int
}

// trial is a race on a new basis, which trains beside the champion.
type trial struct {
	race  *race.Race
	score score
}

// score sums a trial's loss less the champion's, row by row.
type score struct {
	rows         int
	sum, squares float64
}

const (
	maxInterval = 1 << 18
	shortWarmup = 2048 // listed kernels are rebuilt for want of rows only below this
	minTrial    = 1024
	maxTrial    = 16384
)

func (r *review) hasten(rows int64, warmup int) {
	if rows-r.hastened < min(rows/4, maxInterval/2) {
		return
	}
	r.interval, r.hastened, r.tried = int64(max(warmup, minTrial)), rows, 0
	r.due = rows + r.interval
	r.interval /= 2
}

// reviewBasis starts a challenger when one is due and the basis is stale.
func (l *Learner) reviewBasis() {
	r := &l.review
	if l.intake.Rows < r.due || l.trial != nil || l.spec.OneBasis {
		return
	}
	r.interval = min(2*r.interval, maxInterval)
	r.due = l.intake.Rows + r.interval
	n := min(max(int(min(l.age, l.schedule().memory(), l.intake.Rows-r.hastened)), l.spec.Data.Warmup), l.window.len())
	reason := l.staleness(n)
	if reason == "" {
		return
	}
	l.log.Info("building a new basis", "reason", reason, "rows", l.intake.Rows, "sample", n)
	r.tried = n
	challenger, err := l.newRace(l.window.newest(n))
	if err != nil {
		l.log.Warn("no new basis could be built, so the old one stays", "cause", err)
		return
	}
	challenger.Follow(l.champion)
	l.trial = &trial{race: challenger}
	l.prime(challenger, n)
}

// staleness says why a basis from the newest n rows might be better, or "".
func (l *Learner) staleness(n int) string {
	if column := l.champion.Design.Profile.Moved(l.intake.Layout, l.window.newest(min(n, segmentRows))); column != "" {
		return "the values of " + column + " have moved"
	}
	switch chosen := l.spec.Kernels == nil; {
	case chosen && l.review.tried == 0:
		return "drift"
	case (chosen || l.champion.Design.Rows < shortWarmup) && 2*n >= 3*l.review.tried:
		return "more rows"
	}
	return ""
}

// train steps on rows on which the champion had the given losses.
func (t *trial) train(c race.Course, rows encode.Rows, champion []float32) {
	t.race.Train(c, rows, false, func(r race.Result) {
		for i, loss := range r.Losses {
			difference := float64(loss - champion[i])
			t.score.add(score{1, difference, difference * difference})
		}
	})
}

func (s *score) add(more score) {
	*s = score{s.rows + more.rows, s.sum + more.sum, s.squares + more.squares}
}

func (s score) won() bool {
	return s.rows >= minTrial && (s.sum/math.Sqrt(s.squares) < -1 || s.rows >= 2*minTrial && s.sum < 0)
}

// decideTrial promotes or drops the new basis once the comparison is clear.
func (l *Learner) decideTrial() {
	switch s, rows := l.trial.score, l.intake.Rows; {
	case s.won():
		l.log.Info("the new basis takes over", "rows", rows, "basis", l.trial.race.Design.ID)
		l.champion, l.trial = l.trial.race, nil
		l.review.promotions++
	case s.rows >= maxTrial, s.rows >= minTrial && rows >= l.review.due:
		l.log.Info("the new basis is no better and is dropped", "rows", rows)
		l.trial = nil
	}
}
