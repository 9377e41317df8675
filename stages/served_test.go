package stages_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages"
)

func TestAnInlineScoreIsThatOfTheVersionItNames(t *testing.T) {
	j := newJob(t, 1, jsonInput, "data.id: id", "publish.history: 100", "publish.every: 1h", "publish.gate: false")
	j = j.With(inline(j)...)
	rows := slices.Concat(usualRows(1, 6000), jobtest.Draw(2, 6000, jobtest.Flipped), jobtest.Draw(3, 4000, jobtest.Flipped))
	run := func(from, to int) {
		var lines []byte // all in one message
		for i := from; i < to; i++ {
			lines = fmt.Appendf(lines, `{"id":%d,"a":%v,"b":%v,"y":%v}`+"\n", i, rows[i].A, rows[i].B, rows[i].Y)
		}
		j.Send(0, lines)
		runToEnd(j)
	}
	run(0, 6000)
	good := j.WantRows(6000).Version
	run(6000, 12_000)
	held := rollBack(j, good, false)
	run(12_000, len(rows))

	scores, byVersion := jobtest.Scores(j), map[int64][]int{}
	for i := 1024; i < len(rows); i++ {
		if scores[i].Score == nil || i >= 12_000 != (scores[i].Version == held) {
			t.Fatalf("row %d has %+v, and the rollback is version %d", i, scores[i], held)
		}
		byVersion[scores[i].Version] = append(byVersion[scores[i].Version], i)
	}
	for version, ids := range byVersion {
		file, _, err := stages.Kept(t.Context(), j.Config, version, new(jobtest.Log).Logger())
		j.Must(err)
		p, err := predict.Open(file)
		j.Must(err)
		want, _, err := p.Batch(jobtest.Batch(j, rows))
		j.Must(err)
		for _, i := range ids {
			if !near(*scores[i].Score, want[i], 1e-5) {
				t.Fatalf("row %d has the score %v, and version %d gives %v", i, *scores[i].Score, version, want[i])
			}
		}
	}
	// The timer never ran out, so only the backlog has published these.
	if last := 11_999; len(byVersion) < 4 || math.Abs(*scores[last].Score-rows[last].Y) > 1 {
		t.Errorf("the versions %v have not followed the flip", slices.Sorted(maps.Keys(byVersion)))
	}
}

// risk returns what a new consumer of some version says of the quiet shop.
func risk(s *jobtest.Sales, version int64) float64 {
	s.Job.Helper()
	f := s.Job.Follow()
	defer f.Close()
	s.Job.Until("a consumer has the version", func() bool { return f.Model() != nil && f.Model().Version() >= version })
	return s.Risk(f.Model()).Probabilities[1]
}

func liveRisk(s *jobtest.Sales) float64 {
	live, _ := s.Job.Live()
	return risk(s, live.Version)
}

// inlineRisk is the same from a run of the job.
func inlineRisk(s *jobtest.Sales) float64 {
	s.Probe()
	runToEnd(s.Job)
	return 1 / (1 + math.Exp(-*jobtest.Scores(s.Job)[s.Sent-1].Score))
}

func wantLow(s *jobtest.Sales, when string) {
	s.Job.Helper()
	if served, scored := liveRisk(s), inlineRisk(s); !(served < 0.15 && scored < 0.15) {
		s.Job.Errorf("%s, a shop whose rate is 0.02 has the risk %.2f from a consumer and %.2f inline", when, served, scored)
	}
}

func TestNoLabelChangesAScoreUnderARollback(t *testing.T) {
	s := jobtest.NewSales(newJob(t, 1))
	j := s.Job
	s.Send(8000)
	w := startWorker(j, false)
	good := j.AwaitEvents(s.Sent)
	rollBack(j, good.Version, false)
	s.Slander(60)
	s.Send(40)
	w.awaitStatus("the labels have been read", func(m monitor.Status) bool { return m.Join != nil && m.Join.Events() == int64(s.Sent) })
	w.stop()
	wantLow(s, "under the hold")

	resumeJob(j)
	runToEnd(j)
	if got := liveRisk(s); got < 0.4 {
		t.Errorf("after a resume the risk is %.2f, so the labels under the hold are lost", got)
	}
}

func TestARewindTakesBackTheLabelsSince(t *testing.T) {
	for name, running := range map[string]bool{"running": true, "stopped": false} {
		t.Run(name, func(t *testing.T) {
			s := jobtest.NewSales(newJob(t, 1, "publish.history: 30"))
			j := s.Job
			s.Send(6000)
			w := startWorker(j, false)
			j.AwaitEvents(s.Sent)
			s.Send(199) // which are read again, and not stored
			good := j.AwaitEvents(s.Sent)
			s.Send(400)
			s.Slander(60)
			s.Send(40)
			j.AwaitEvents(s.Sent)
			if got := liveRisk(s); got < 0.4 {
				t.Fatalf("the false labels have only raised the risk to %.2f", got)
			}
			if !running {
				w.stop()
			}
			rollBack(j, good.Version, true)
			if got := liveRisk(s); got > 0.15 {
				t.Errorf("when the rewind returns, the risk is %.2f", got)
			}
			w.stop()
			wantLow(s, "after the rewind")
			resumeJob(j)
			runToEnd(j)
			if u := j.AwaitEvents(s.Sent); u.Rows != good.Rows {
				t.Errorf("the learner has %d rows, and version %d had %d", u.Rows, good.Version, good.Rows)
			}

			s.Send(1000) // so that the false labels would have fallen due
			runToEnd(j)
			wantLow(s, "after the resume")
			if u := j.AwaitEvents(s.Sent); u.Rows < good.Rows+600 || u.Rows > good.Rows+1000 || u.Join.Unmatched > 0 || len(ofInput(u)) > 0 {
				t.Errorf("the job goes on to %d rows from %d, with the counts %+v", u.Rows, good.Rows, u.Join)
			}
		})
	}
}

func TestARewindToAYoungVersionHasItsRows(t *testing.T) {
	s := jobtest.NewSales(newJob(t, 1, "publish.history: 256"))
	j := s.Job
	w := startWorker(j, false)
	for range 12 {
		s.Send(170)
		j.Until("the events have scores", func() bool { return len(jobtest.Scores(j)) == s.Sent })
	}
	j.AwaitEvents(s.Sent)
	w.stop()
	_, job := j.Live()
	for _, i := range []int{len(job.History) - 2, len(job.History) / 2, 1} {
		young := job.History[i]
		rollBack(j, young.Version, true)
		resumeJob(j)
		runToEnd(j)
		j.WantRows(int(young.Rows))
	}
}

func TestARewindNeedsTheRowsThatItsVersionLearned(t *testing.T) {
	j := newJob(t, 1, "publish.gate: false")
	j.SendRows(0, usualRows(1, 3000), 3000)
	runToEnd(j)
	stored, w := j.WantRows(3000).Version, startWorker(j, false)
	j.SendRows(0, usualRows(2, 10), 10)
	unstored := j.AwaitRows(3010).Version
	w.stop()
	j.Expire(2)
	_, err := stages.Rollback(t.Context(), j.Config, unstored, true, w.Logger())
	wantFailure(t, err, "the input no longer has", "the oldest that can is")
	rollBack(j, stored, true)
}

func TestTheOldModelScoresEveryEventThroughARetraining(t *testing.T) {
	s := jobtest.NewSales(newJob(t, 1))
	j := s.Job
	s.Send(8000)
	runToEnd(j)
	old := j.AwaitEvents(s.Sent)
	j.Expire(8000/200 - 1) // which leaves less than the wait

	changed, out := j.With("history.half_lives: [15m, 3h]"), new(strings.Builder)
	wantFailure(t, stages.Check(t.Context(), changed.Config, out, new(jobtest.Log).Logger()), "--retrain")
	w := startWorker(retrained(changed), false)
	w.await("while the old one stays live")
	if !strings.Contains(out.String(), "--backfill") || !w.Has("--backfill") {
		t.Errorf("check or run does not say that the input is too short:\n%s", out)
	}
	s.Send(1000)
	s.Slander(60)
	s.Send(40)
	j.Until("the old model's history is current", func() bool { return risk(s, old.Version) > 0.4 })
	w.stop()
	if live, job := j.Live(); live.Version != old.Version || job.Held != "retrain" {
		t.Fatalf("version %d has replaced %d, and the hold is %q", live.Version, old.Version, job.Held)
	}

	runToEnd(j) // going back
	if back := j.AwaitEvents(s.Sent); back.Rows < old.Rows+1000 || back.HistoryLineage != old.HistoryLineage {
		t.Fatalf("the old job has not come back: it had %d rows, and has %d", old.Rows, back.Rows)
	}

	w = startWorker(retrained(changed), false)
	for i := 0; i < 60 && !w.Has("the new model takes over"); i++ {
		s.Send(500)
		j.Until("the events have scores", func() bool { return len(jobtest.Scores(j)) == s.Sent })
		if i == 20 {
			resumeJob(j)
		}
	}
	w.await("the new model takes over")
	j.Until("the new model is live", func() bool {
		live, _ := j.Live()
		return live.Version > old.Version && live.HistoryLineage != old.HistoryLineage
	})
	s.Send(500)
	young := j.AwaitEvents(s.Sent - 7800)
	j.Until("the events have scores", func() bool { return len(jobtest.Scores(j)) == s.Sent })
	w.stop()

	s.Send(500)
	runToEnd(j) // going back even now
	back, scores := j.AwaitEvents(s.Sent), jobtest.Scores(j)
	if young.HistoryLineage == old.HistoryLineage || back.HistoryLineage != old.HistoryLineage {
		t.Errorf("the histories are %s, %s and %s", old.HistoryLineage, young.HistoryLineage, back.HistoryLineage)
	}
	for id := 8000; id < s.Sent; id++ {
		if scores[id].Score == nil {
			t.Fatalf("event %d of %d has no score", id, s.Sent)
		}
	}
}
