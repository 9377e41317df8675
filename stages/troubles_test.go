package stages_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

// awaitTrouble waits until the worker and inspect both have one, or lack it, and the log has told of it.
func (w *worker) awaitTrouble(kind schemas.TroubleKind, present bool) {
	j := w.job
	j.Helper()
	w.awaitStatus(fmt.Sprint(kind, " is ", present), func(s monitor.Status) bool { return has(s.Troubles, kind) == present })
	j.Until("inspect agrees", func() bool {
		file, job, err := stages.Live(j.Context(), j.Config, true, new(jobtest.Log).Logger())
		return err == nil && has(report.Troubles(updateOf(j, file), job), kind) == present
	})
	w.await(fmt.Sprint("trouble=", kind))
}

func TestLabelsThatTurnRandomAreATroubleWithinThousandsOfRows(t *testing.T) {
	mostlyArithmetic(t)
	j := newJob(t, 1, "publish.every: 200ms")
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(float64, float64) float64 { return jobtest.Usual(random.NormFloat64(), random.NormFloat64()) }
	j.SendRows(0, usualRows(1, 60_000), 1000)
	w := startWorker(j, false)
	j.AwaitRows(60_000)
	w.awaitStatus("it is well", func(s monitor.Status) bool { return s.Rows == 60_000 && s.Verdict.Tone == "good" })
	j.SendRows(0, jobtest.Draw(2, 8000, noise), 1000)
	w.awaitTrouble(schemas.Useless, true)
	j.SendRows(0, jobtest.Draw(3, 20_000, noise), 1000)
	w.awaitStatus("it is read", func(s monitor.Status) bool { return s.Rows == 88_000 })
	w.awaitTrouble(schemas.Useless, true)
	j.SendRows(0, usualRows(4, 20_000), 1000)
	w.awaitTrouble(schemas.Useless, false)
}

func TestARenamedColumnIsATroubleLongBeforeItsRowsAreLearned(t *testing.T) {
	j := newJob(t, 1, jsonInput, "data.id: id", "data.time: t", "kernels: [{type: linear}]", "history.keys: none")
	j = j.With("labels.input: "+j.Config.Name+".labels", "labels.time: t", "labels.wait: 7d")
	j.Create(j.Config.Labels.Input, 1)
	sent := 0
	send := func(n int, column string) {
		var lines strings.Builder
		for range n {
			fmt.Fprintf(&lines, `{"id": %d, "t": %d, "a": 1, %q: %d}`+"\n", sent, 1_700_000_000+sent, column, sent%7)
			sent++
		}
		j.Send(0, []byte(lines.String()))
	}
	var labels []byte
	for id := range 500 {
		labels = fmt.Appendf(labels, `{"id": %d, "t": %d, "y": %d.5}`+"\n", id, 1_700_000_001+id, id%7)
	}
	j.Produce(j.Config.Labels.Input, 0, kafka.Record{Value: labels})
	send(600, "amount")
	w := startWorker(j, false)
	j.AwaitEvents(sent)
	w.stop()

	send(100, "sum") // while no worker runs
	w = startWorker(j, false)
	w.awaitTrouble(schemas.ColumnMissing, true)
	w.awaitTrouble(schemas.ColumnNew, true)
	if u := j.AwaitEvents(sent); u.Columns["amount"].Missing != 1 || w.monitor.Status().Missing["amount"] != 1 {
		t.Errorf("the model has %+v, and the worker %v", u.Columns, w.monitor.Status().Missing)
	}
	send(100, "amount")
	w.awaitTrouble(schemas.ColumnMissing, false)
	w.awaitTrouble(schemas.ColumnNew, false)
}

func TestAFeedOfLabelsThatDiesIsATroubleWithinMinutes(t *testing.T) {
	sales := jobtest.NewSales(newJob(t, 1), "labels.wait: 2h", "score.inline: false")
	j := sales.Job
	sales.Send(9000)
	w := startWorker(j, false)
	j.AwaitEvents(sales.Sent)
	w.awaitStatus("the labels come", func(s monitor.Status) bool { return s.Join != nil && !has(s.Troubles, schemas.LabelsSilent) })
	sales.Mute = true
	sales.Send(400)
	w.awaitTrouble(schemas.LabelsSilent, true)
	sales.Mute = false
	sales.Send(400)
	w.awaitTrouble(schemas.LabelsSilent, false)
}
