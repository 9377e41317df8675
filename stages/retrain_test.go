package stages_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

const onlyA = "kernels: [{type: gaussian, columns: [a], bandwidth: 0.7, features: 16}]"

func retrained(j *jobtest.Job, settings ...string) *jobtest.Job {
	j = j.With(settings...)
	j.Config.Retrain = true
	return j
}

func TestARetrainedModelGoesLiveOnlyOnceItDoesAsWell(t *testing.T) {
	const rows = 60_000
	both := newJob(t, 2, "publish.history: 3", "publish.every: 10ms")
	j, log := both.With(onlyA), new(jobtest.Log).Logger()
	for p := range 2 {
		j.SendRows(p, usualRows(uint64(p), rows/2), 500)
	}
	j.Send(0, []byte("garbage"))
	audit := j.Audit() // no later version may cover fewer rows
	runToEnd(j)
	old := j.WantRows(rows)
	wantFailure(t, startWorker(both, true).wait(), "--retrain")

	better := retrained(both)
	runToEnd(better)
	young := j.WantRows(rows)
	audit()
	if young.Lineage != old.Lineage || len(young.Eta) != 2 || len(j.Read(j.Config.Kafka.Rejects)) != 1 {
		t.Fatalf("version %d of %s has %d kernels", young.Version, young.Lineage, len(young.Eta))
	}
	for i := range 6 { // the flag may stay, and the old model outlasts newer ones
		j.SendRows(0, usualRows(uint64(10+i), 100), 100)
		runToEnd(better)
	}
	j.WantRows(rows + 600)
	_, err := stages.Rollback(t.Context(), j.Config, old.Version, true, log)
	wantFailure(t, err, "before a retraining")
	_, err = stages.Rollback(t.Context(), j.Config, old.Version, false, log)
	j.Must(err)
	j.WantSame(j.WantRows(rows), old)
	_, err = stages.Resume(t.Context(), j.Config, log)
	j.Must(err)
	runToEnd(better)
	young = j.WantRows(rows + 600)

	worse := retrained(j)
	runToEnd(worse)
	if live, job := j.Live(); live.Version != young.Version || job.Held != "retrain" {
		t.Fatalf("version %d has replaced %d, and the hold is %q", live.Version, young.Version, job.Held)
	}
	_, err = stages.Resume(t.Context(), j.Config, log)
	j.Must(err)
	runToEnd(worse)
	if live, _ := j.Live(); len(live.Eta) != 1 {
		t.Errorf("after a resume the live model has %d kernels", len(live.Eta))
	}
}

func TestAGroupRetrains(t *testing.T) {
	j := newJob(t, 3, onlyA)
	for p := range 3 {
		j.SendRows(p, usualRows(uint64(p), 3000), 500)
	}
	runToEnd(j)
	j.SendRows(1, usualRows(9, 1000), 500)
	better := retrained(j, "kernels: "+jobtest.Kernels(16))
	for _, w := range []*worker{startWorker(better, true), startWorker(better, true)} {
		j.Must(w.wait())
	}
	if u := j.WantRows(10_000); len(u.Eta) != 2 {
		t.Errorf("the live model has %d kernels", len(u.Eta))
	}
}

func TestARetrainingOutlastsAnOldJobThatRejectsEverything(t *testing.T) {
	j := newJob(t, 1, jsonInput)
	j.Send(0, spell(flatRow, usualRows(1, 1000))...)
	runToEnd(j)
	j.Send(0, spell(`{"a": %v, "b": %v, "z": %v, "y": "gone"}`, usualRows(2, 3000))...)
	renamed := retrained(j, "data.label: z", "data.ignore: [y]")
	if w := runToEnd(renamed); !w.Has("the old model's job cannot go on") {
		t.Error("the log does not say that the old job has stopped")
	}
	if u, _ := j.Live(); u.Labels[0] != "z" {
		t.Errorf("the live model predicts %s", u.Labels[0])
	}
}

func TestTheOldModelKeepsItsHistoryThroughARetraining(t *testing.T) {
	j, stream := newJob(t, 1).OnPayments(1, "history.keys: [card]"), payments.New(1)
	j.SendPayments(stream.Draw(20_000), 500, 1)
	runToEnd(j)
	old, row := j.AwaitEvents(20_000), stream.Draw(1)[0].Row()
	score := func(version int64) float64 {
		f := j.Follow()
		j.Until("the consumer has the model", func() bool { return f.Model() != nil && f.Model().Version() == version })
		p, err := f.Model().Predict(row)
		j.Must(err)
		return p.Scores[0]
	}
	before := score(old.Version)
	runToEnd(retrained(j, "history.keys: [card, terminal]"))
	young := j.AwaitEvents(20_000)
	changed := math.Abs(score(young.Version)-before) > 0
	if !changed || !(young.Importance["terminal"] > young.Importance["card"]) {
		t.Fatalf("version %d follows %d, with the importance %v", young.Version, old.Version, young.Importance)
	}
	version, err := stages.Rollback(t.Context(), j.Config, old.Version, false, new(jobtest.Log).Logger())
	j.Must(err)
	if score(version) != before {
		t.Errorf("the old model scores %v, and scored %v", score(version), before)
	}
}

func TestAHoldShowsBothErrorsAndARestartKeepsTheDrifts(t *testing.T) {
	j := newJob(t, 1, "publish.gate: false")
	j.SendRows(0, usualRows(1, 8000), 500)
	w := startWorker(j, false)
	_, err := stages.Rollback(t.Context(), j.Config, j.AwaitRows(8000).Version, false, w.Logger())
	j.Must(err)
	w.awaitStatus("the hold shows", func(s monitor.Status) bool { return has(s.Troubles, schemas.HeldByRollback) && s.Learner != nil })
	j.SendRows(0, jobtest.Draw(2, 60_000, jobtest.Flipped), 500)
	w.awaitStatus("the errors part", func(s monitor.Status) bool {
		return s.Live["rmse"] > 2 && s.Learner["rmse"] > 0 && s.Learner["rmse"] < 0.5 && s.Drifts > 0
	})
	w.stop()
	w = startWorker(j, false)
	w.awaitStatus("the job runs", func(s monitor.Status) bool { return s.Rows > 0 })
	if events := w.monitor.History().Events; len(events) == 0 || events[0].Kind != "drift" {
		t.Errorf("after a restart the events are %v", events)
	}
	w.stop()
}

func TestAMissingTopicIsTheVerdict(t *testing.T) {
	j := newJob(t, 0)
	w := startWorker(j, false)
	w.awaitStatus("the topic is named", func(s monitor.Status) bool {
		return has(s.Troubles, schemas.Starting) && strings.Contains(s.Troubles[0].Text, j.Config.Kafka.Input)
	})
	w.stop()
}

func TestInlineScoresHaveTheirReasonsAndIntervals(t *testing.T) {
	j := newJob(t, 1, jsonInput, "score.explain: true", "score.interval: 0.9")
	j = j.With(inline(j)...)
	j.Send(0, spell(flatRow, usualRows(1, 1500))...)
	runToEnd(j)
	j.Send(0, []byte(`{"a": 1, "b": -1}`))
	runToEnd(j)
	var got struct {
		Score, Base, Lower, Upper float64
		A                         float64 `json:"why_a"`
		B                         float64 `json:"why_b"`
	}
	scores := j.Read(j.Config.Score.Output)
	j.Must(json.Unmarshal(scores[len(scores)-1].Value, &got))
	if math.Abs(got.Base+got.A+got.B-got.Score) > 1e-9 || got.A < 1.4 || got.B > -0.5 || got.Upper-got.Lower < 0.2 || got.Upper-got.Lower > 0.7 {
		t.Errorf("the last row has %+v", got)
	}
}
