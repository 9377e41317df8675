package flow

import (
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/learn"
)

// The history's plan is the one thing that the learner has a say in, upstream of it. It
// changes only at facts that depend on the rows alone.

// steers reports whether the plan may change at a fact that the history has just taken.
func steers(l *local, f *event.Fact) bool {
	return l.history.OnTrial() || f.Kind == event.Came && l.history.Turn() != history.Nothing
}

// steer takes the plan's next step, once the forecasts have a fact too. Taught says that the learner was given rows at it.
func steer(l *local, f *event.Fact, taught bool) {
	failure := &l.chain.failure
	if taught && failure.get() == nil {
		failure.set(settlePlan(l))
	}
	if l.history.Surveyed() && failure.get() == nil {
		beginHistory(l)
	}
	if f.Kind == event.Came && failure.get() == nil {
		failure.set(revisePlan(l))
	}
}

// beginHistory passes the first facts once more, now with features, to new stages.
// The earlier ones were provisional: they gave a slow stream its first models.
func beginHistory(l *local) {
	facts, err := l.history.Begin()
	l.chain.failure.set(err)
	l.flushForecasts()
	l.startLearning()
	for i := range facts {
		l.take(&facts[i])
	}
}

// revisePlan starts a search, or takes one up, if it is time.
func revisePlan(l *local) error {
	switch turn := l.history.Turn(); {
	case turn == history.ToOrder && l.chain.learner.Started():
		l.history.Order()
	case turn == history.ToRevise:
		if err := l.forecast.Flush(l.learn); err != nil {
			return err
		}
		recall, err := l.history.Revise()
		if recall == nil || err != nil {
			return err
		}
		return followPlan(l, recall)
	}
	return nil
}

// settlePlan keeps the features that the model reads, once it has tried the new ones.
func settlePlan(l *local) error {
	if !l.history.OnTrial() || l.chain.learner.Building() {
		return nil
	}
	if err := l.history.Settle(l.chain.learner.Reads); err != nil {
		return err
	}
	return followPlan(l, nil)
}

// followPlan brings the later stages, which have been flushed, up to the history's plan.
func followPlan(l *local, recall *event.Recall) error {
	l.hold.Replan(l.history.Features(), recall)
	l.follow()
	return replanLearner(l.chain, recall)
}

func replanLearner(c *Chain, recall *event.Recall) error {
	if recall == nil {
		return c.learner.Replan(c.middle.plan(), nil)
	}
	return c.learner.Replan(c.middle.plan(), &learn.Recall{Names: recall.Names, Of: recall.Of})
}
