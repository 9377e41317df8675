package learn

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// work is a delegate's, checked against the learner.
type work struct {
	checkpoint.Work
	books books
}

// Merge takes in a round of delegates' work under the current [Learner.MergeKey], and then
// any decision that is due. It reports false, and takes in none, where a delegate has
// met a new class or column, or wild labels: the round must then be done again.
func (l *Learner) Merge(round [][]byte) (bool, error) {
	works := make([]work, len(round))
	for i, data := range round {
		if err := works[i].decode(data, l.model); err != nil {
			return false, fmt.Errorf("a worker's contribution: %w", err)
		}
	}
	return l.trainer.merge(works)
}

func (t *trainer) merge(works []work) (bool, error) {
	var classes []string
	var rows int64
	wild := false
	for _, w := range works {
		classes = append(classes, w.NewClasses...)
		rows += w.Rows
		wild = wild || w.Wild
	}
	if wild {
		t.solo = t.model.seen + rows
	}
	for _, class := range classes {
		t.addClass(class)
	}
	if classes != nil || wild {
		return false, nil
	}
	if err := t.model.merge(works, rows); err != nil {
		return false, err
	}
	if alarm := t.detector.merge(t.model.course(), works, rows); alarm {
		t.solo = t.model.seen + 8*minChange // a round samples too few rows to build from
		t.drift(0)
	}
	err := t.takeUp()
	t.policy.review(&t.renewal, t.model)
	return true, err
}

// merge adds work on so many rows in all.
func (m *model) merge(works []work, rows int64) error {
	m.sample.merge(works, m.seen, rows)
	m.seen += rows
	m.outlook = nil
	kept := fade(float64(rows))
	for _, w := range works {
		m.intake.Merge(&w.Work)
		m.books.merge(w.books, kept)
		kept = 1
	}
	forks := checkpoint.Each(works, func(w work) *checkpoint.Race { return w.Race })
	return m.champion.Merge(m.course(), forks, rows)
}

func (w *work) decode(data []byte, m *model) (err error) {
	if err := checkpoint.Decode(data, &w.Work); err != nil {
		return err
	}
	if w.Rows < 0 || len(w.Target.Sums) != len(m.intake.Target.Sums) || !m.intake.Fits(encode.Rows(w.Sample)) ||
		!m.champion.Fits(w.Race) {
		return checkpoint.ErrDamaged
	}
	w.books, err = loadBooks(w.Scoreboard, w.Evidence, m.intake)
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
func (d *detector) merge(c race.Course, works []work, rows int64) bool {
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
		if d.block(c, means) > 0 {
			return true
		}
	}
	return false
}
