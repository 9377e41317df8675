package learn

import (
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// Several workers learn in rounds. Each trains a delegate of the shared learner on
// its own rows, and the learner merges their work.

// Delegate trains a copy of a learner for one round. It takes no decisions.
type Delegate struct {
	start, intake *intake.Intake
	champion      *race.Race
	trial         *trial
	books         books
	age           int64

	share      float64
	batch      int
	stride     int // of the rows that go to the window: about a segment a round, from all workers
	window     encode.Rows
	losses     []float32 // the published model's
	newClasses []string
}

// Epoch names all that delegates' work must have in common to be merged. It is
// empty while the learner is young: then it replays its window, which takes most of
// its time and which only one worker can do.
func (l *Learner) Epoch() string {
	if l.intake.Warming() || l.schedule().young() {
		return ""
	}
	epoch := fmt.Sprint(len(l.intake.Target.Classes), "/", l.detector.Alarms)
	for _, r := range l.races() {
		epoch += fmt.Sprint("/", r.Design.ID, "x", r.Size())
	}
	return epoch
}

// RoundRows is the number of rows that all workers together take in a round.
func (l *Learner) RoundRows() int { return l.schedule().roundRows() }

// Delegate returns one for a worker that expects the given share of a round.
func (l *Learner) Delegate(share float64) *Delegate {
	d := &Delegate{
		start: l.intake.Clone(), intake: l.intake.Clone(), champion: l.champion.Fork(share), books: newBooks(&l.intake.Target), age: l.age,
		share: share, batch: l.schedule().delegateBatch(share), stride: 1 + l.RoundRows()/segmentRows,
	}
	d.intake.Pending = l.intake.NoRows().Empty(d.batch)
	if l.trial != nil {
		d.trial = &trial{race: l.trial.race.Fork(share)}
	}
	return d
}

// Check is [Learner.Check].
func (d *Delegate) Check(b *table.Batch) error { return d.intake.Check(b) }

// BatchRows returns the size of the steps.
func (d *Delegate) BatchRows() int { return d.batch }

// Add is [Learner.Add].
func (d *Delegate) Add(b *table.Batch, _ string) (out Outcome, err error) {
	err = d.intake.Fill(b, &out, d.noteClass, d.BatchRows, d.step)
	return out, err
}

func (d *Delegate) noteClass(class string) bool {
	if len(d.newClasses) < intake.MaxClasses {
		d.newClasses = append(d.newClasses, class)
	}
	return false
}

func (d *Delegate) step(rows encode.Rows) {
	course := race.Course{Labels: &d.intake.Target, Rows: d.intake.Rows, Age: d.age, BatchRows: d.batch, Share: d.share}
	d.champion.Train(course, rows, true, func(r race.Result) {
		d.books.enter(&d.intake.Target, rows, r)
		d.losses = append(d.losses, r.Losses...)
		for i := 0; i < rows.Len(); i += d.stride {
			d.window.Append(rows.Slice(i, i+1))
		}
	})
	d.age += int64(rows.Len())
	if course.Age = d.age; d.trial != nil {
		d.trial.train(course, rows, d.losses[len(d.losses)-rows.Len():])
	}
}

// Work ends the round, and returns its outcome for [Learner.Merge].
func (d *Delegate) Work() ([]byte, error) {
	if d.intake.Pending.Len() > 0 {
		d.step(d.intake.Pending)
	}
	w, races := checkpoint.Work{NewClasses: d.newClasses, Window: checkpoint.Rows(d.window)}, []*race.Race{d.champion}
	d.intake.Report(&w, d.start)
	for block := range slices.Chunk(d.losses, blockRows) {
		w.Blocks = append(w.Blocks, race.Sum(block)/float64(len(block)))
	}
	all := d.books.evidence
	d.books.evidence = evidence{}
	d.books.evidence.add(all.rows.Last(int(d.share*evidenceRows)+1), all.losses)
	w.Scoreboard, w.Evidence = d.books.stored()
	if t := d.trial; t != nil {
		w.Review, races = checkpoint.Review{Trial: t.score.rows, Sum: t.score.sum, Squares: t.score.squares}, append(races, t.race)
	}
	for _, r := range races {
		stored, err := r.Stored()
		if err != nil {
			return nil, err
		}
		w.Teams = append(w.Teams, stored)
	}
	return cbor.Marshal(w)
}
