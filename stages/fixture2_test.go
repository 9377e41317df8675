package stages_test

import (
	"math"
	"testing"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/schemas"
)

// The fixture has its input topics, waiting events, held labels, a history and a basis on order.
const basisOnOrder = 5600 // events

// goOnWithPayments restores it, has some workers take more payments, and returns the models before and after.
func goOnWithPayments(t *testing.T, work func(j *jobtest.Job, send func())) (before, after *schemas.Update) {
	t.Parallel()
	all := payments.New(1).Draw(basisOnOrder + 3000)
	j := fixture{}.job(t).OnPayments(1, byTerminal, oneHalfLife, linearKernel)
	restoreTopics(j, fixturePath(2, "payments"))
	before = j.AwaitEvents(basisOnOrder)
	work(j, func() { j.SendPayments(all[basisOnOrder:], 1000, 1) })
	after = j.AwaitEvents(len(all))
	if c := after.Join; after.Lineage != before.Lineage || c.Matched+c.Pending != frauds(all) || c.Keys != before.Join.Keys {
		t.Errorf("%+v of lineage %s follows %+v of %s", c, after.Lineage, before.Join, before.Lineage)
	}
	return before, after
}

func TestStoredJobWithABasisOnOrder(t *testing.T) {
	before, after := goOnWithPayments(t, func(j *jobtest.Job, send func()) {
		send()
		runToEnd(j)
	})
	if auc := after.Recent["roc_auc"]; !(auc > math.Max(0.7, before.Recent["roc_auc"]-0.05)) {
		t.Errorf("the metrics %v follow %v", after.Recent, before.Recent)
	}
}

func TestStoredJobGoesOnUnderSeveralWorkers(t *testing.T) {
	before, after := goOnWithPayments(t, func(j *jobtest.Job, send func()) {
		j.Grow(3)
		startCrew(j.With("publish.every: 200ms"), 3)
		send()
		j.Until("all but the last events are learned", func() bool { u, _ := j.Live(); return u.Rows > 8000 })
	})
	if !(after.Recent["log_loss"] < before.Recent["log_loss"]) {
		t.Errorf("the metrics %v follow %v", after.Recent, before.Recent)
	}
}
