package stages_test

import (
	"math"
	"testing"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/jobtest"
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

// spread sends half of the rows to each of two partitions.
func spread(j *jobtest.Job, rows []jobtest.Row) {
	j.SendRows(0, rows[:len(rows)/2], 100)
	j.SendRows(1, rows[len(rows)/2:], 100)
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
	spread(j, usualRows(1, 2*youth))
	leader, helper := startPair(j)
	spread(j, usualRows(2, 20000))
	j.Send(1, []byte("garbage"), jobtest.Arrow(j, []jobtest.Row{{A: math.Inf(1)}, {}}))
	j.AwaitRows(2*youth + 20001)
	helper.await("message rejected")
	leader.awaitStatus("the helper's rejects count", func(s monitor.Status) bool {
		return s.RejectedMessages == 1 && s.RejectedRows["out_of_range"] == 1
	})
	leader.stop()
	spread(j, usualRows(3, 1000))
	j.AwaitRows(2*youth + 21001)
	j.WantFit(j.Follow(), usualRows(4, 500))
}

func TestAHelperMeetsANewClass(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.gate: false", "data.task: classification")
	classes := func(seed uint64, n int, highest float64) []jobtest.Row {
		rows := usualRows(seed, n)
		for i := range rows {
			rows[i].Y = min(max(math.Floor(rows[i].A+2), 0), highest)
		}
		return rows
	}
	spread(j, classes(1, 2*youth, 2))
	startPair(j)
	j.SendRows(0, classes(2, 1000, 2), 100)
	j.SendRows(1, classes(3, 1000, 3), 100)
	if u := j.AwaitRows(2*youth + 2000); len(u.Classes) != 4 || u.RejectedRows != 0 {
		t.Errorf("the classes are %q, and %d rows were rejected", u.Classes, u.RejectedRows)
	}
}

func TestAGroupGoesThroughADrift(t *testing.T) {
	j := newJob(t, 2, "publish.gate: false")
	const rows = 40000 // more than the leader reads alone, at first and after a drift
	spread(j, usualRows(1, rows))
	_, helper := startPair(j)
	spread(j, jobtest.Draw(2, 2*rows, jobtest.Flipped))
	j.AwaitRows(3 * rows)
	helper.awaitStatus("the drift counts", func(s monitor.Status) bool { return s.Drifts > 0 })
	j.WantFit(j.Follow(), jobtest.Draw(3, 500, jobtest.Flipped))
}

func TestTheGateUnderAGroup(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.every: 1h", "kafka.session_timeout: 6s")
	spread(j, usualRows(1, 2*youth))
	runToEnd(j)
	leader, _ := startPair(j)
	spread(j, append(jobtest.Draw(2, 1000, jobtest.Flipped), usualRows(3, 1400)...)) // some wait in an open round until the next publication
	leader.awaitStatus("clean rows follow the burst", func(s monitor.Status) bool { return s.Rows >= 2*youth+2000 })
	leader.stop()
	j.WantRows(2 * youth)
	wantHeld(j, "gate")
}

func TestRewindUnderAGroup(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.gate: false", "publish.history: 256")
	spread(j, usualRows(1, 2*youth))
	startPair(j)
	spread(j, usualRows(2, 1000))
	good := j.AwaitRows(2*youth + 1000)

	// Rewinding to where the learner is must not leave the helper without work.
	rollBack(j, good.Version, true)
	resumeJob(j)
	j.SendRows(1, usualRows(3, 1000), 100)
	j.AwaitRows(2*youth + 2000)

	spread(j, jobtest.Draw(4, 20000, jobtest.Flipped))
	j.AwaitRows(2*youth + 22000)
	rollBack(j, good.Version, true)
	resumeJob(j)
	j.SendRows(1, usualRows(5, 500), 100)
	j.AwaitRows(2*youth + 1500)
	j.WantFit(j.Follow(), usualRows(6, 500))
}

func TestARollingChangeOfConfig(t *testing.T) {
	j := newJob(t, 2, grownUp, "publish.gate: false")
	spread(j, usualRows(1, 2*youth))
	runToEnd(j)
	old, changed := startWorker(j, false), startWorker(j.With("mkl.lambda: auto"), false)
	j.Until("one of them waits for the other", func() bool { return old.Has("settings differ") || changed.Has("settings differ") })
	spread(j, usualRows(2, 2000))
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
