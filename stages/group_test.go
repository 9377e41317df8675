package stages_test

import (
	"math"
	"testing"

	"github.com/etastream/etastream/internal/jobtest"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
)

func TestABacklogOnKeyedPartitionsIsNoDrift(t *testing.T) {
	j := newJob(t, 8, "publish.gate: false")
	keyed := make([][]jobtest.Row, 8)
	for _, r := range usualRows(1, 40000) { // by a's range, so some are ten times the size of others
		p := int(min(max(math.Floor(2*r.A+4), 0), 7))
		keyed[p] = append(keyed[p], r)
	}
	for p, rows := range keyed {
		j.SendRows(p, rows, 250)
	}
	if w := runToEnd(j); w.Has("drift") || w.Has("have moved") {
		t.Error("the backlog looked like a change")
	}
	j.WantRows(40000)
	j.WantFit(j.Follow(), usualRows(2, 1000))
}

// youth is the number of rows that the leader reads alone under grownUp.
const (
	grownUp = "mkl.half_life: 2000"
	youth   = 4000
)

func spread(j *jobtest.Job, partitions int, rows []jobtest.Row) {
	size := len(rows) / partitions
	for p := range partitions {
		j.SendRows(p, rows[p*size:(p+1)*size], 100)
	}
}

// startPair starts two workers on two partitions, and returns once they share them.
func startPair(j *jobtest.Job) (leader, helper *worker) {
	leader, helper = startWorker(j, false), startWorker(j, false)
	has := func(w *worker, partition int) bool {
		lag := w.monitor.Status().Lag
		_, ok := lag[partition]
		return ok && len(lag) == 1
	}
	j.Until("the partitions are shared", func() bool {
		if has(helper, 0) {
			leader, helper = helper, leader
		}
		return has(leader, 0) && has(helper, 1)
	})
	return leader, helper
}

func TestWorkersShareRowsAndRejects(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.gate: false")
	spread(j, 2, usualRows(1, 2*youth))
	leader, helper := startPair(j)
	spread(j, 2, usualRows(2, 20000))
	j.Send(1, []byte("garbage"), j.Arrow([]jobtest.Row{{A: math.Inf(1)}, {}}))
	j.AwaitRows(2*youth + 20001)
	helper.await("message rejected")
	leader.awaitStatus("the helper's rejects count", func(s monitor.Status) bool {
		return s.RejectedMessages == 1 && s.RejectedRows["out_of_range"] == 1
	})
	leader.stop()
	spread(j, 2, usualRows(3, 1000))
	j.AwaitRows(2*youth + 21001)
	j.WantFit(j.Follow(), usualRows(4, 500))
}

func TestRewindUnderAGroup(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.gate: false", "publish.history: 256")
	spread(j, 2, usualRows(1, 2*youth))
	startPair(j)
	spread(j, 2, usualRows(2, 1000))
	good := j.AwaitRows(2*youth + 1000)

	// Rewinding to where the learner is must not leave the helper without work.
	rollBack(j, good.Version, true)
	resumeJob(j)
	j.SendRows(1, usualRows(3, 1000), 100)
	j.AwaitRows(2*youth + 2000)

	spread(j, 2, jobtest.Draw(4, 20000, jobtest.Flipped))
	j.AwaitRows(2*youth + 22000)
	rollBack(j, good.Version, true)
	resumeJob(j)
	j.SendRows(1, usualRows(5, 500), 100)
	j.AwaitRows(2*youth + 1500)
	j.WantFit(j.Follow(), usualRows(6, 500))
}

func TestARollingChangeOfConfig(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.gate: false")
	spread(j, 2, usualRows(1, 2*youth))
	runToEnd(j)
	old, changed := startWorker(j, false), startWorker(j.With("mkl.lambda: auto"), false)
	j.Until("one of them waits for the other", func() bool { return old.Has("settings differ") || changed.Has("settings differ") })
	spread(j, 2, usualRows(2, 2000))
	old.stop()
	j.AwaitRows(2*youth + 2000)
	if old.Has("could not be merged") || changed.Has("could not be merged") {
		t.Error("a round mixed the two configs")
	}
}

func TestUntilEndWithAnExpiredPartition(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.gate: false")
	j.Produce(j.Config.Kafka.Input, 0, kafka.Record{Value: []byte("expired")})
	j.Expire(1)
	j.SendRows(1, usualRows(1, 2*youth), 100)
	startPair(j)
	j.AwaitRows(2 * youth)
	runToEnd(j)
}
