package stages_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

// startCrew returns workers once they share a job that has its first rows.
func startCrew(j *jobtest.Job, n int) (all []*worker) {
	for range n {
		all = append(all, startWorker(j, false))
	}
	awaitCrew(j, all)
	return all
}

func awaitCrew(j *jobtest.Job, all []*worker) {
	j.Helper()
	j.Until("the workers each hold some of the waiting events, and none over half", func() bool {
		var held []int64
		var total, sum int64
		for _, w := range all {
			s := w.monitor.Status()
			if s.Join != nil {
				total = s.Join.Waiting
			}
			held = append(held, s.Waiting)
			sum += s.Waiting
		}
		return total > 0 && sum == total && slices.Min(held) > 0 && slices.Max(held) <= total/2+6
	})
}

func frauds(all []payments.Payment) (n int64) {
	for _, p := range all {
		if p.Fraud {
			n++
		}
	}
	return n
}

func TestWorkersShareEventsWhoseLabelsArePartitionedOtherwise(t *testing.T) {
	all := payments.New(3).Draw(18_000)
	j := newJob(t, 3).OnPayments(2, byTerminal, oneHalfLife, linearKernel, "publish.every: 200ms")
	send := func(some []payments.Payment) {
		j.SendChargebacks(some, 10, 2)
		j.SendEvents(some, 100, 3)
	}
	send(all[:6000])
	workers := startCrew(j, 3)
	send(all[6000:12_000])
	j.AwaitEvents(12_000)
	helper := slices.IndexFunc(workers, func(w *worker) bool { return !w.Has("published") })
	workers[helper].stop()
	workers = slices.Delete(workers, helper, helper+1)
	awaitCrew(j, workers)
	for _, w := range workers {
		if w.Has("go on from the last save") {
			t.Errorf("a helper's stop has cost work:\n%s", w.Tail())
		}
	}
	send(all[12_000:])
	u := j.AwaitEvents(len(all))
	if c := u.Join; c.Matched+c.Pending != frauds(all) || c.Unmatched+c.Duplicate+c.Expired > 0 || u.Rows != c.Matched+c.Defaulted {
		t.Errorf("%d rows and the counts %+v, for %d labels", u.Rows, c, frauds(all))
	}
}

func TestSharedInlineScoresAreAConsumers(t *testing.T) {
	sales := jobtest.NewSales(newJob(t, 3), "publish.every: 200ms")
	j := sales.Job
	sales.Send(4000)
	startCrew(j, 3)
	sales.Send(2000)
	j.AwaitEvents(sales.Sent)
	follower := j.Follow()
	for range 3 { // so that each worker scores one
		j.Until("a follower agrees with the inline score", func() bool {
			if follower.Model() == nil {
				return false
			}
			said := sales.Risk(follower.Model())
			sales.Probe()
			var inline jobtest.Score
			j.Until("the event has a score", func() (has bool) { inline, has = jobtest.Scores(j)[sales.Sent-1]; return has })
			return inline.Score != nil && inline.Version == said.Version && math.Abs(said.Scores[0]-*inline.Score) < 1e-4
		})
	}
}

func TestWithoutTheWorkTopicOneWorkerDoesAll(t *testing.T) {
	all := payments.New(4).Draw(6000)
	j := newJob(t, 2).OnPayments(1, byTerminal, oneHalfLife, linearKernel)
	j.SendPayments(all[:3000], 100, 1)
	runToEnd(j)
	if _, err := j.Client.Partitions(t.Context(), j.Config.Kafka.Work); !errors.Is(err, kafka.ErrNoTopic) {
		t.Fatalf("one worker has made a topic for several: %v", err)
	}
	j = j.With("kafka.create_topics: false")
	a, b := startWorker(j, false), startWorker(j, false)
	const warning = "kafka.work cannot be used"
	j.Until("the leader says why it is alone", func() bool { return a.Has(warning) || b.Has(warning) })
	j.SendPayments(all[3000:], 100, 1)
	j.AwaitEvents(len(all))
}

func TestAHelperOfAQuietJobStopsAfterASave(t *testing.T) {
	all := payments.New(3).Draw(6200)
	j := newJob(t, 2).OnPayments(2, byTerminal, oneHalfLife, linearKernel, "publish.every: 200ms")
	j.SendChargebacks(all[:6000], 10, 2)
	j.SendEvents(all[:6000], 100, 2)
	workers := startCrew(j, 2)
	j.SendEvents(all[6000:6100], 100, 2)
	time.Sleep(7 * time.Second) // longer than a stopping helper's patience
	helper := slices.IndexFunc(workers, func(w *worker) bool { return !w.Has("published") })
	leader := workers[1-helper]
	workers[helper].stop()
	j.SendEvents(all[6100:], 100, 2)
	j.AwaitEvents(len(all))
	if leader.Has("go on from the last save") {
		t.Errorf("work is done again:\n%s", leader.Tail())
	}
}
