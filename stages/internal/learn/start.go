package learn

import (
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/simd"
	"github.com/etastream/etastream/stages/internal/learn/design"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// start ends the warm-up, builds the first race and trains it on the warm-up's rows.
// Unless forced, the warm-up may go on instead.
func (l *Learner) start(force bool) error {
	rows, err := l.intake.Settle(force, l.Hooks.OnLateFault)
	if err != nil || l.intake.Warming() {
		return err
	}
	if l.Hooks.OnRows != nil {
		l.Hooks.OnRows(rows)
	}
	target, n := &l.intake.Target, rows.Len()
	target.Observe(target.Only(rows))
	l.window, l.books, l.age = newWindow(rows, l.spec), newBooks(target), int64(n)
	l.review = review{interval: int64(n), due: l.intake.Rows + int64(n), tried: n}
	if l.champion, err = l.newRace(rows); err != nil {
		return err
	}
	// Racers are first judged on the last quarter, so that even a stream that ends
	// here gets a λ that was chosen on unseen rows.
	from := 0
	if size := n / 16; l.champion.Size() > 1 && size > 0 {
		from = n - 4*size
		l.window.add(rows.Slice(0, from), 1)
		l.prime(l.champion, from)
		for ; from < n; from += size {
			fresh := rows.Slice(from, from+size)
			l.champion.Train(l.course(), fresh, true, func(race.Result) { l.window.add(fresh, 1) })
			l.champion.Elect()
			l.rehearse(l.champion, 4, 2*minBatch, from+size)
		}
	}
	l.window.add(rows.Slice(from, n), 1)
	l.prime(l.champion, n)
	return nil
}

// newRace builds a basis from the rows, with racers that know nothing yet.
func (l *Learner) newRace(rows encode.Rows) (*race.Race, error) {
	target := &l.intake.Target
	d, err := design.Build(design.Sample{Layout: l.intake.Layout, Rows: rows, Targets: simd.Wrap(rows.Len(), target.Outputs(), tamed(target.Encode(rows)))}, l.spec.Kernels)
	if err != nil {
		return nil, err
	}
	return race.New(l.spec.race(), d, l.course())
}

// tamed clips labels in place: wild ones must not decide the kernels.
func tamed(labels []float32) []float32 {
	const wild = 8 // deviations
	for i, y := range labels {
		labels[i] = max(-wild, min(wild, y))
	}
	return labels
}

// rehearse takes steps on draws from the window's newest n rows.
func (l *Learner) rehearse(r *race.Race, steps, size, n int) {
	r.Rehearse(l.course(), steps, func(cursor *int64) encode.Rows { return l.window.draw(size, n, cursor) })
}

// prime brings a race close to the optimum on the window's newest n rows.
func (l *Learner) prime(r *race.Race, n int) {
	l.rehearse(r, 64+l.schedule().effort()*min(n/128, 128), max(2*minBatch, n/32), n)
	r.CatchUp()
}

// replay revisits recent rows after a step on so many fresh ones.
func (l *Learner) replay(r *race.Race, fresh int) {
	if s := l.schedule(); s.young() {
		l.rehearse(r, s.effort(), 2*fresh, int(l.age))
	}
}
