package learn

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
)

// work is a delegate's, checked against the learner.
type work struct {
	checkpoint.Work
	books books
}

// Merge takes in a round of delegates' work from the current epoch, and then any
// decision that is due. It reports false, and takes in none, where a delegate has
// met a new class or column, or wild labels: the round must then be done again.
func (l *Learner) Merge(round [][]byte) (bool, error) {
	works := make([]work, len(round))
	var classes []string
	var rows int64
	wild := false
	for i, data := range round {
		if err := works[i].decode(data, l); err != nil {
			return false, fmt.Errorf("a worker's contribution: %w", err)
		}
		classes, rows = append(classes, works[i].NewClasses...), rows+works[i].Rows
		wild = wild || works[i].Wild
	}
	if wild {
		l.solo = l.seen + rows
	}
	if classes != nil || wild {
		for _, class := range classes {
			l.addClass(class)
		}
		return false, nil
	}
	l.sample.merge(works, l.seen, rows)
	l.seen += rows
	kept := fade(float64(rows))
	for _, w := range works {
		l.intake.Merge(&w.Work)
		l.books.merge(w.books, kept)
		kept = 1
	}
	if err := l.champion.Merge(l.course(), checkpoint.Each(works, func(w work) *checkpoint.Race { return w.Race }), rows); err != nil {
		return false, err
	}
	if l.detector.merge(works, rows) { // a round samples too few rows to build from
		l.solo = l.seen + 8*minChange
		l.drift(0)
	}
	err := l.takeUp()
	l.reviewBasis()
	return true, err
}

func (w *work) decode(data []byte, l *Learner) (err error) {
	if err := checkpoint.Decode(data, &w.Work); err != nil {
		return err
	}
	if w.Rows < 0 || len(w.Target.Sums) != len(l.intake.Target.Sums) || !l.intake.Fits(encode.Rows(w.Sample)) ||
		!l.champion.Fits(w.Race) {
		return checkpoint.ErrDamaged
	}
	w.books, err = loadBooks(w.Scoreboard, w.Evidence, l.intake)
	return err
}

// merge interleaves the workers' rows, so that any stretch of the sample stands for
// all the partitions. They stand for so many rows from a place on.
func (s *sample) merge(works []work, first, rows int64) {
	const turns = 256
	var mixed encode.Rows
	for turn := range turns {
		for _, w := range works {
			theirs := encode.Rows(w.Sample)
			mixed.Append(theirs.Slice(turn*theirs.Len()/turns, (turn+1)*theirs.Len()/turns))
		}
	}
	s.add(mixed, first, float64(rows)/float64(mixed.Len()), 1)
}

// merge shows the detector the workers' losses side by side, as one worker
// that interleaved their partitions would have met them.
func (d *detector) merge(works []work, rows int64) bool {
	blocks := 0
	for _, w := range works {
		blocks = max(blocks, len(w.Blocks))
	}
	for b := range blocks {
		var means [2]float64
		for _, w := range works {
			if len(w.Blocks) > 0 {
				floats.AddScaled(means[:], float64(w.Rows)/float64(rows), w.Blocks[b*len(w.Blocks)/blocks][:])
			}
		}
		if d.block(means) > 0 {
			return true
		}
	}
	return false
}
