package publish_test

import (
	"errors"
	"testing"

	"github.com/etastream/etastream/internal/predict/live"
	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/relay"
	"github.com/etastream/etastream/stages/internal/store"
)

// The leader has dropped the sums of edition 0, and a rollback that it has not seen comes before its save.
func TestARollbackThatComesBeforeTheSaveOfADrop(t *testing.T) {
	for edition, want := range []error{publish.ErrOvertaken, nil} {
		j, ctx, log := jobtest.New(t, brokertest.Addr(t), 1), t.Context(), new(jobtest.Log).Logger()
		session, err := store.Open(ctx, j.Config, true, log)
		j.Must(err)
		t.Cleanup(session.Client.Close)
		j.Must(session.Begin(ctx))
		add := func(edition int, publishing store.Publishing) {
			next := session.State.Head.Next()
			next.Add(store.Published{HistoryLineage: next.HistoryLineage(), Edition: int64(edition)}, 16)
			next.Publishing = publishing
			_, err := session.State.Commit(ctx, next, nil)
			j.Must(err)
		}
		add(0, store.Flowing)
		add(1, store.Flowing)
		work := publish.Work{Learner: flow.New(flow.Config{Job: j.Config, Log: log}).Learner(), Relay: (*relay.Relay)(nil)}
		work.Status.Editions = history.Editions{Current: 1, Oldest: 1}
		p := publish.New(j.Config, session, publish.Gate{Live: new(live.Holder), Log: log}, log)
		p.Begin(session.State.Head, work)

		add(edition, store.HeldByRollback)
		rollback := session.State.Head
		if err := p.Save(ctx, work, publish.StoreOnly); !errors.Is(err, want) {
			t.Fatalf("under a rollback to edition %d the save gives %v", edition, err)
		}
		head, saved := session.State.Head, want == nil
		if (head != rollback) != saved || head.History[0].Outdated != saved || head.History[1].Outdated || head.History[2].Outdated {
			t.Errorf("a rollback to edition %d leaves %+v", edition, head.History)
		}
	}
}
