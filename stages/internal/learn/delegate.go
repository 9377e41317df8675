package learn

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/mkl"
)

// Several workers learn in rounds. Each trains a delegate of the shared learner on
// its own rows, and the learner merges their work. A delegate takes no decisions.

// delegation is what a delegate gathers besides its solvers' states.
type delegation struct {
	share  float64
	batch  int
	stride int       // of the rows that go to the window: about a segment a round, from all workers
	losses []float32 // the published model's
	work   work
}

// work is the outcome of one delegate's round.
type work struct {
	Rows       int64
	Rejected   map[encode.Reason]int64
	NewClasses []string // which the learner must add before the round can count
	Target     target
	Window     encode.Rows
	Blocks     []float64 // mean losses, for the drift detector
	Scoreboard scoreboard
	Evidence   Evidence
	Review     review
	Teams      []*team
}

// Epoch names all that delegates' work must have in common to be merged. It is
// empty while the learner is young: then it replays its window, which takes most of
// its time and which only one worker can do.
func (l *Learner) Epoch() string {
	if l.Warmup != nil || l.Age <= l.memory() {
		return ""
	}
	epoch := fmt.Sprint(len(l.Target.Classes), "/", l.Detector.Alarms)
	for _, t := range l.teams() {
		epoch += fmt.Sprint("/", t.ID, "x", len(t.Racers))
	}
	return epoch
}

// RoundRows is the number of rows that all workers together take in a round.
// Rounds lengthen as the model settles, which keeps their cost in proportion.
func (l *Learner) RoundRows() int {
	limit := float64(64 * maxBatch)
	if l.cfg.MKL.HalfLife == 0 {
		limit = 64 * maxWatchingBatch
	}
	if h := l.Champion.leader().HalfLife; h > 0 {
		limit = min(limit, max(h/2, 16*minBatch))
	}
	return int(min(float64(l.Age/4), limit))
}

// Delegate returns a learner for a worker that expects the given share of a round.
func (l *Learner) Delegate(share float64) *Learner {
	// Many steps on keyed partitions would pull each copy towards its own rows, so
	// a long round has larger steps and not more of them.
	const steps, largest = 3, 4 * maxBatch
	batch := min(max(l.BatchRows(), int(share*float64(l.RoundRows()))/steps+1), largest)
	d := l.clone()
	d.delegation, d.log = &delegation{share: share, batch: batch, stride: 1 + l.RoundRows()/segmentRows}, slog.New(slog.DiscardHandler)
	d.Rejected, d.Evidence, d.Review = map[encode.Reason]int64{}, Evidence{}, review{}
	d.Pending = l.Window.Tail.Empty(d.BatchRows())
	d.Scoreboard = newScoreboard(&d.Target)
	d.delegation.work = work{Rows: -l.Rows, Target: l.Target.clone()}
	for _, t := range d.teams() {
		for _, r := range t.Racers {
			r.Solver.Solver = r.Solver.Fork(share)
			r.Loss, r.Trained = 0, 0
		}
	}
	return d
}

// record keeps what the learner will need of rows that a delegate has trained on.
func (d *delegation) record(rows encode.Rows, losses []float32) {
	d.losses = append(d.losses, losses...)
	for i := 0; i < rows.Len(); i += d.stride {
		d.work.Window.Append(rows.Slice(i, i+1))
	}
}

// Work ends a delegate's round, and returns its outcome for Merge.
func (l *Learner) Work() ([]byte, error) {
	if l.Pending.Len() > 0 {
		l.learn(l.Pending)
	}
	w := l.delegation.work
	w.Rows += l.Rows
	w.Target.Seen, w.Target.Weight = l.Target.Seen-w.Target.Seen, l.Target.Weight-w.Target.Weight
	floats.SubTo(w.Target.Sums, l.Target.Sums, w.Target.Sums)
	for block := range slices.Chunk(l.delegation.losses, blockRows) {
		w.Blocks = append(w.Blocks, sum(block)/float64(len(block)))
	}
	w.Evidence.add(l.Evidence.Rows.Last(int(l.delegation.share*evidenceRows)+1), l.Evidence.Losses)
	w.Rejected, w.Scoreboard, w.Review, w.Teams = l.Rejected, l.Scoreboard, l.Review, l.teams()
	return cbor.Marshal(w)
}

// Merge takes in a round of delegates' work from the current epoch, and then any
// decision that is due. It reports false, and takes in none, where a delegate has
// met a new class: the round must then be done again.
func (l *Learner) Merge(round [][]byte) (bool, error) {
	works := make([]work, len(round))
	var classes []string
	for i, data := range round {
		if err := decoding.Unmarshal(data, &works[i]); err != nil {
			return false, fmt.Errorf("a worker's contribution: %w", err)
		}
		if !l.validWork(&works[i]) {
			return false, fmt.Errorf("a worker's contribution: %w", errDamaged)
		}
		classes = append(classes, works[i].NewClasses...)
	}
	if classes != nil {
		for i, key := range encode.ClassKeys(classes) {
			if !slices.Contains(l.Target.Keys, key) && l.Target.open() {
				l.addClass(classes[i])
			}
		}
		return false, nil
	}
	rows := l.mergeCounts(works)
	for i, t := range l.teams() {
		if err := l.mergeTeam(t, i, works, rows); err != nil {
			return false, err
		}
	}
	l.mergeWindow(works)
	if l.Challenger != nil {
		l.decideTrial()
	}
	if l.observeBlocks(works, rows) {
		l.drift()
	}
	l.reviewBasis()
	return true, nil
}

func (l *Learner) validWork(w *work) bool {
	return w.Rows >= 0 && len(w.Target.Sums) == len(l.Target.Sums) && l.validRows(w.Window) && l.validRows(w.Evidence.Rows) &&
		w.Evidence.Rows.Len() == len(w.Evidence.Losses) && w.Scoreboard.shapedLike(l.Scoreboard) &&
		slices.EqualFunc(w.Teams, l.teams(), func(a, b *team) bool {
			return a != nil && a.ID == b.ID && len(a.Racers) == len(b.Racers) && !slices.Contains(a.Racers, nil)
		})
}

func (l *Learner) mergeCounts(works []work) (rows int64) {
	for _, w := range works {
		rows += w.Rows
	}
	l.Rows, l.Age = l.Rows+rows, l.Age+rows
	board, kept := &l.Scoreboard, fade(float64(rows))
	for _, w := range works {
		for reason, count := range w.Rejected {
			l.Rejected[reason] += count
		}
		l.Target.Seen, l.Target.Weight = l.Target.Seen+w.Target.Seen, l.Target.Weight+w.Target.Weight
		floats.Add(l.Target.Sums, w.Target.Sums)
		for who := range predictors {
			board.Total[who] = board.Total[who].Blend(1, w.Scoreboard.Total[who], 1)
			board.Recent[who] = board.Recent[who].Blend(kept, w.Scoreboard.Recent[who], 1)
		}
		kept = 1
		l.Evidence.add(w.Evidence.Rows, w.Evidence.Losses)
		r := &l.Review
		r.Trial, r.Sum, r.Squares = r.Trial+w.Review.Trial, r.Sum+w.Review.Sum, r.Squares+w.Review.Squares
	}
	return rows
}

func (l *Learner) mergeTeam(t *team, index int, works []work, rows int64) error {
	l.solvers(t, t.Racers)
	for i, r := range t.Racers {
		var forks []*mkl.Solver
		var trained []float64
		r.Loss *= l.raceFade(int(rows) / checkEvery)
		for _, w := range works {
			theirs := w.Teams[index].Racers[i]
			fork := r.Solver.Clone()
			if err := fork.UnmarshalBinary(theirs.Solver.stored); err != nil {
				return err
			}
			forks, trained = append(forks, fork), append(trained, float64(theirs.Trained))
			r.Loss, t.Steps = r.Loss+theirs.Loss, max(t.Steps, w.Teams[index].Steps)
		}
		if err := r.Solver.Merge(forks, trained); err != nil {
			return err
		}
	}
	t.elect()
	return nil
}

// mergeWindow interleaves the workers' rows, so that any stretch of the window
// stands for all the partitions.
func (l *Learner) mergeWindow(works []work) {
	const turns = 256
	for turn := range turns {
		for _, w := range works {
			n := w.Window.Len()
			l.Window.add(w.Window.Slice(turn*n/turns, (turn+1)*n/turns), 1)
		}
	}
}

// observeBlocks shows the detector the workers' losses side by side, as one worker
// that interleaved their partitions would have met them.
func (l *Learner) observeBlocks(works []work, rows int64) bool {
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
		if l.Detector.block(mean) {
			return true
		}
	}
	return false
}
