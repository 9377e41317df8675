package learn

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/design"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// Save returns a checkpoint, given a test for the parts that are stored already.
// It refuses a learner whose weights are not finite.
func (l *Learner) Save(stored func(name string) bool) (*checkpoint.Writer, error) {
	w, r := checkpoint.NewWriter(stored), &l.review
	root := checkpoint.Root{
		Age: l.age, Window: l.window.save(w), Detector: checkpoint.Detector(l.detector),
		Review: checkpoint.Review{Due: r.due, Interval: r.interval, Hastened: r.hastened, Tried: r.tried, Promotions: r.promotions},
	}
	l.intake.Save(&root)
	root.Scoreboard, root.Evidence = l.books.stored()
	if l.champion != nil {
		root.Champion = l.champion.Save(w)
	}
	if t := l.trial; t != nil {
		root.Challenger = t.race.Save(w)
		root.Review.Trial, root.Review.Sum, root.Review.Squares = t.score.rows, t.score.sum, t.score.squares
	}
	w.PutValue(&w.Root, "learner", root)
	return w, w.Err
}

// Source is where a checkpoint is loaded from.
type Source struct {
	Root string // empty for a new learner
	Read checkpoint.Reader
	// Earlier, if set, is a learner whose unchanging parts need not be read again.
	Earlier *Learner
	// NoWindow leaves out the window, for a learner that will only delegate.
	NoWindow bool
}

// Load returns a learner that goes on, bit for bit, like the one that was saved.
func Load(spec Spec, log *slog.Logger, from Source) (*Learner, error) {
	l := New(spec, log)
	if from.Root == "" {
		return l, nil
	}
	if err := l.load(from); err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", from.Root, err)
	}
	return l, nil
}

func (l *Learner) load(from Source) (err error) {
	var root checkpoint.Root
	if err := from.Read.Decode(from.Root, &root); err != nil {
		return err
	}
	if err := l.intake.Load(&root); err != nil || l.intake.Warming() {
		return err
	}
	r := root.Review
	l.age, l.detector = root.Age, detector(root.Detector)
	l.review = review{due: r.Due, interval: r.Interval, hastened: r.Hastened, tried: r.Tried, promotions: r.Promotions}
	if root.Champion == nil || l.age < 0 || r.Interval <= 0 || l.detector.Count < 0 || l.detector.Count >= blockRows {
		return checkpoint.ErrDamaged
	}
	if from.NoWindow {
		root.Window.Segments = nil
	}
	if l.window, err = loadWindow(root.Window, from.Read, l.intake); err != nil {
		return err
	}
	if l.books, err = loadBooks(root.Scoreboard, root.Evidence, l.intake); err != nil {
		return err
	}
	if l.champion, err = l.loadRace(root.Champion, from); err != nil || root.Challenger == nil {
		return err
	}
	l.trial = &trial{score: score{r.Trial, r.Sum, r.Squares}}
	l.trial.race, err = l.loadRace(root.Challenger, from)
	return err
}

func (l *Learner) loadRace(stored *checkpoint.Race, from Source) (*race.Race, error) {
	var known []*design.Design
	if from.Earlier != nil {
		for _, r := range from.Earlier.races() {
			known = append(known, r.Design)
		}
	}
	d, err := design.Load(stored, from.Read, known)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(d.Basis.Fields, l.intake.Layout.Fields) {
		return nil, checkpoint.ErrDamaged
	}
	return race.Load(l.spec.race(), d, l.course(), stored)
}
