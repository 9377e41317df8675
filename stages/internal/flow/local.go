package flow

import (
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/forecast"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/hold"
	"github.com/etastream/etastream/stages/internal/inline"
	"github.com/etastream/etastream/stages/internal/learn"
)

// local is the middle of a chain that is all on one worker.
type local struct {
	chain *Chain
	*abreast

	history  *history.Stage
	forecast *forecast.Stage
	inline   *inline.Stage
	hold     *hold.Stage
}

func newLocal(c *Chain) *local {
	l := &local{chain: c, history: history.New(historySpec(c.config, c.shape), c.config.Log), inline: inline.New(c.config.Asks)}
	l.abreast = newAbreast(l)
	return l
}

// startLearning builds the stages that depend on the history's plan.
func (l *local) startLearning() {
	c := l.chain
	l.hold = hold.New(hold.Spec{Columns: c.shape.Columns, Features: l.history.Features(), Disk: c.config.Disk})
	c.teach(learn.New(c.learnSpec(), c.config.Log))
}

func (l *local) follow() {
	l.forecast = forecast.New(l.chain.learner.Forecaster(), l.history.Features())
}

func (l *local) take(f *event.Fact) {
	if l.running {
		l.belt.put(f)
		return
	}
	l.remember(f)
	steer(l, f, l.foresee(f))
}

// remember gives an event its features, and adds any fact to the history.
func (l *local) remember(f *event.Fact) {
	if failure := &l.chain.failure; failure.get() == nil {
		failure.set(l.history.Take(f))
		l.inline.Take(f)
	}
}

// foresee gathers a fact for its forecast, and reports whether the learner has now been given rows.
func (l *local) foresee(f *event.Fact) (taught bool) {
	taught = l.chain.failure.get() == nil && l.forecast.Take(f)
	if taught {
		l.flushForecasts()
	}
	return taught
}

func (l *local) flushForecasts() {
	failure := &l.chain.failure
	defer failure.catch()
	if failure.get() == nil {
		failure.set(l.forecast.Flush(l.learn))
	}
}

// learn takes facts that have their forecasts.
func (l *local) learn(facts []event.Fact) error {
	if err := l.inline.Answer(facts); err != nil {
		return err
	}
	l.inline.Compare(facts)
	return l.chain.learn(l.hold.Take(facts))
}

func (l *local) push() <-chan struct{} {
	if l.running {
		return l.belt.send()
	}
	l.flushForecasts()
	return over
}

func (l *local) outrun() bool {
	// A young learner changes too much within the rows that are under way.
	const grown = 1 << 17
	if g := l.glimpse.Load(); l.running && g.rows >= grown {
		return g.outrun
	}
	if l.chain.Timed() {
		l.halt()
		l.flushForecasts()
	}
	return l.inline.Outrun(l.chain.learner.Rows())
}

func (l *local) plan() *schemas.History { return l.history.Plan() }

func (l *local) standing() history.Standing { return l.history.Standing() }

func (l *local) serve(p *predict.Predictor) {
	l.inline.Serve(inline.Bind(p, l.history.Served()), l.chain.learner.Rows())
}

func (l *local) freeze(frozen bool) (bool, error) { return l.history.Freeze(frozen) }

func (l *local) save() func(*checkpoint.Writer) (history.Stored, hold.Stored) {
	past, waiting := l.history.Save(), l.hold.Save()
	return func(w *checkpoint.Writer) (history.Stored, hold.Stored) { return past(w), waiting(w) }
}

func (l *local) load(r *root, read checkpoint.Reader) error {
	if err := l.history.Load(r.History, read); err != nil {
		return err
	}
	l.startLearning()
	return l.hold.Load(r.Hold, read)
}
