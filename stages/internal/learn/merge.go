package learn

import (
	"fmt"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// work is a delegate's, checked against the learner.
type work struct {
	checkpoint.Work
	books books
}

// Merge takes in a round of delegates' work from the current epoch, and then any
// decision that is due. It reports false, and takes in none, where a delegate has
// met a new class: the round must then be done again.
func (l *Learner) Merge(round [][]byte) (bool, error) {
	works := make([]work, len(round))
	var classes []string
	var rows int64
	for i, data := range round {
		if err := works[i].decode(data, l); err != nil {
			return false, fmt.Errorf("a worker's contribution: %w", err)
		}
		classes, rows = append(classes, works[i].NewClasses...), rows+works[i].Rows
	}
	if classes != nil {
		for _, class := range classes {
			l.addClass(class)
		}
		return false, nil
	}
	l.age += rows
	kept := fade(float64(rows))
	for _, w := range works {
		l.intake.Merge(&w.Work)
		l.books.merge(w.books, kept)
		if kept = 1; l.trial != nil {
			l.trial.score.add(score{w.Review.Trial, w.Review.Sum, w.Review.Squares})
		}
	}
	for i, r := range l.races() {
		if err := r.Merge(l.course(), checkpoint.Each(works, func(w work) *checkpoint.Race { return w.Teams[i] }), rows); err != nil {
			return false, err
		}
	}
	l.window.merge(works)
	if l.trial != nil {
		l.decideTrial()
	}
	if l.detector.merge(works, rows) {
		l.drift()
	}
	l.reviewBasis()
	return true, nil
}

func (w *work) decode(data []byte, l *Learner) (err error) {
	if err := checkpoint.Decode(data, &w.Work); err != nil {
		return err
	}
	if w.Rows < 0 || len(w.Target.Sums) != len(l.intake.Target.Sums) || !l.intake.Fits(encode.Rows(w.Window)) ||
		!slices.EqualFunc(l.races(), w.Teams, (*race.Race).Fits) {
		return checkpoint.ErrDamaged
	}
	w.books, err = loadBooks(w.Scoreboard, w.Evidence, l.intake)
	return err
}

// merge interleaves the workers' rows, so that any stretch of the window
// stands for all the partitions.
func (w *window) merge(works []work) {
	const turns = 256
	for turn := range turns {
		for _, work := range works {
			rows := encode.Rows(work.Window)
			n := rows.Len()
			w.add(rows.Slice(turn*n/turns, (turn+1)*n/turns), 1)
		}
	}
}

// merge shows the detector the workers' losses side by side, as one worker
// that interleaved their partitions would have met them.
func (d *detector) merge(works []work, rows int64) bool {
	blocks := 0
	for _, w := range works {
		blocks = max(blocks, len(w.Blocks))
	}
	for b := range blocks {
		var mean float64
		for _, w := range works {
			if len(w.Blocks) > 0 {
				mean += w.Blocks[b*len(w.Blocks)/blocks] * float64(w.Rows) / float64(rows)
			}
		}
		if d.block(mean) {
			return true
		}
	}
	return false
}
