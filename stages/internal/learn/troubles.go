package learn

import (
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/columns"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// Troubles returns what is wrong with its recent rows or its model, and the state of the columns of rows without a time.
func Troubles(l *Learner) ([]schemas.Trouble, columns.State) {
	in := l.intake
	return schemas.Troubles(
		schemas.Trouble{Kind: schemas.RowsUnlabelled, Grave: true, Text: in.Watch.Idle()},
		schemas.Trouble{Kind: schemas.DoubtfulTask, Text: in.Target.TaskWarning()},
		report.Useless(l.Started() && l.model.useless()),
	), in.Watch.Columns.State(in.Layout)
}

func (m *model) useless() bool { return m.books.lapse.Lapsed || m.champion.Useless() }

// lapse notices soon when a model that was good has stopped being so. The race's long record would
// take tens of thousands of rows to forget, but it alone can tell a weak model from a useless one.
type lapse struct {
	Model, Constant, Rows float64 // the losses in the present window
	Usual                 float64 // the share of the constant's loss that the model has saved in earlier ones
	Lapsed                bool
}

func lapseOf(r race.Result) lapse {
	return lapse{Model: race.Sum(r.Losses), Constant: race.Sum(r.Constant), Rows: float64(len(r.Losses))}
}

func (w *lapse) add(more lapse) {
	w.Model += more.Model
	w.Constant += more.Constant
	w.Rows += more.Rows
}

// review closes the window once it is full. It then has enough for a gain of some percent to stand out from chance,
// which for rare positives takes more rows.
func (w *lapse) review() {
	const leastRows, mostRows, leastLoss = 2048, 32768, 1024
	const none, marked = 0.01, 0.05
	if w.Rows < leastRows || w.Rows < mostRows && w.Constant < leastLoss {
		return
	}
	gain := 1 - w.Model/max(w.Constant, 1e-300)
	*w = lapse{Usual: w.Usual, Lapsed: gain < none && w.Usual >= marked}
	if !w.Lapsed {
		w.Usual += (max(gain, 0) - w.Usual) / 2
	}
}
