package learn

import (
	"math"

	"github.com/etastream/etastream/internal/feature/encode"
)

// review schedules the looks at whether the basis still fits, and scores a
// challenger's trial. Intervals double, so rebuilding has a bounded share of the work.
type review struct {
	Due, Interval int64
	Hastened      int64 // the row count at which drift last shortened the interval
	Tried         int   // the size of the last sample since then
	Promotions    int

	// Of the challenger's loss less the champion's, row by row:
	Trial        int
	Sum, Squares float64
}

const (
	maxInterval = 1 << 18
	shortWarmup = 2048 // listed kernels are rebuilt for want of rows only below this
	minTrial    = 1024
	maxTrial    = 16384
)

func (r *review) hasten(rows int64, warmup int) {
	if rows-r.Hastened < min(rows/4, maxInterval/2) {
		return
	}
	r.Interval, r.Hastened, r.Tried = int64(max(warmup, minTrial)), rows, 0
	r.Due = rows + r.Interval
	r.Interval /= 2
}

// reviewBasis starts a challenger when one is due and the basis is stale.
func (l *Learner) reviewBasis() {
	r := &l.Review
	if l.Rows < r.Due || l.Challenger != nil || l.kept != nil {
		return
	}
	r.Interval = min(2*r.Interval, maxInterval)
	r.Due = l.Rows + r.Interval
	n := min(max(int(min(l.Age, l.memory(), l.Rows-r.Hastened)), l.cfg.Data.Warmup), l.Window.len())
	reason := l.staleness(n)
	if reason == "" {
		return
	}
	l.log.Info("building a new basis", "reason", reason, "rows", l.Rows, "sample", n)
	r.Tried, r.Trial, r.Sum, r.Squares = n, 0, 0, 0
	challenger, err := l.newTeam(l.Window.newest(n))
	if err != nil {
		l.log.Warn("no new basis could be built, so the old one stays", "cause", err)
		return
	}
	l.Challenger = challenger
	for i, racer := range l.Challenger.Racers[:min(len(l.Challenger.Racers), len(l.Champion.Racers))] {
		racer.Loss = l.Champion.Racers[i].Loss / 4 // a hint, soon outweighed
	}
	l.Challenger.Leader = l.Champion.Leader
	l.prime(l.Challenger, n)
}

// staleness says why a basis from the newest n rows might be better, or "".
func (l *Learner) staleness(n int) string {
	if column := l.Champion.Profile.Moved(l.layout, l.Window.newest(min(n, segmentRows))); column != "" {
		return "the values of " + column + " have moved"
	}
	switch chosen := l.cfg.Kernels == nil; {
	case chosen && l.Review.Tried == 0:
		return "drift"
	case (chosen || l.Champion.Built < shortWarmup) && 2*n >= 3*l.Review.Tried:
		return "more rows"
	}
	return ""
}

// try trains the challenger on rows on which the champion had the given losses,
// and promotes or drops it once the comparison is clear.
func (l *Learner) try(rows encode.Rows, champion []float32) {
	r := &l.Review
	l.train(l.Challenger, rows, func(challenger result) {
		for i, loss := range challenger.losses {
			difference := float64(loss - champion[i])
			r.Trial, r.Sum, r.Squares = r.Trial+1, r.Sum+difference, r.Squares+difference*difference
		}
	})
	l.replay(l.Challenger, rows.Len())
	if l.delegation == nil {
		l.decideTrial()
	}
}

func (l *Learner) decideTrial() {
	r := &l.Review
	score := r.Sum / math.Sqrt(r.Squares)
	switch {
	case r.Trial < minTrial:
	case score < -1, r.Trial >= 2*minTrial && r.Sum < 0:
		l.log.Info("the new basis takes over", "rows", l.Rows, "basis", l.Challenger.ID)
		l.Champion, l.Challenger = l.Challenger, nil
		r.Promotions++
	case r.Trial >= maxTrial, l.Rows >= r.Due:
		l.log.Info("the new basis is no better and is dropped", "rows", l.Rows)
		l.Challenger = nil
	}
}
