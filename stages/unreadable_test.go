package stages_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

func has(troubles []schemas.Trouble, kind schemas.TroubleKind) bool {
	return slices.ContainsFunc(troubles, func(t schemas.Trouble) bool { return t.Kind == kind })
}

// ofInput leaves out what is said of a model, which on some of the tests' streams has little to learn.
func ofInput(u *schemas.Update) []schemas.Trouble {
	return slices.DeleteFunc(slices.Clone(u.Troubles), func(t schemas.Trouble) bool { return t.Kind == schemas.Useless })
}

// startWithBadLabels returns a running job that has had sound labels, and is then sent one message many times.
func startWithBadLabels(t *testing.T, draw func(int) []payments.Payment, label string) (*jobtest.Job, *worker) {
	t.Helper()
	mostlyArithmetic(t)
	j := newJob(t, 1, jsonInput).OnPayments(1)
	j.SendPayments(draw(3000), 100, 1)
	w := startWorker(j, false)
	j.AwaitEvents(3000)
	j.Produce(j.Config.Labels.Input, 0, slices.Repeat([]kafka.Record{{Value: []byte(label)}}, 20)...)
	j.SendEvents(draw(2000), 100, 1) // past the labels that were sent ahead of their time
	return j, w
}

func TestLabelsThatCannotBeReadAreATrouble(t *testing.T) {
	stream := payments.New(6)
	j, w := startWithBadLabels(t, stream.Draw, `{"payment": 1, "reported": "2024-01-01T01:00:00Z"}`)
	published := func() bool {
		u, _ := j.Live()
		return has(u.Troubles, schemas.LabelsRejected)
	}

	w.awaitStatus("the job is unhealthy", func(s monitor.Status) bool {
		return strings.Contains(s.Problem, "check labels.id") && strings.Contains(s.Problem, `column "id"`)
	})
	w.await("trouble=labels_rejected")
	j.Until("the live model has the trouble", published)

	j.SendPayments(stream.Draw(3000), 100, 1)
	w.awaitStatus("the trouble is over", func(s monitor.Status) bool { return !has(s.Troubles, schemas.LabelsRejected) })
	j.Until("the live model is without it", func() bool { return !published() })
	w.stop()
}

func TestAModelDoesNotQuoteARejectedLabel(t *testing.T) {
	j, w := startWithBadLabels(t, payments.New(6).Draw, `{"id": 1, "reported": "ada@example.com"}`)
	var u *schemas.Update
	j.Until("the live model has the trouble", func() bool {
		u, _ = j.Live()
		return has(u.Troubles, schemas.LabelsRejected)
	})
	if text := fmt.Sprint(u.Troubles); strings.Contains(text, "example.com") || !strings.Contains(text, "labels.time") {
		t.Errorf("the model says %s", text)
	}
	w.await("example.com")
}

func TestARunToTheEndNamesTheLabelsMissingColumn(t *testing.T) {
	mostlyArithmetic(t)
	for name, wait := range map[string]string{"all events wait": "1000h", "most waits are over": "6h"} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1).OnPayments(1, "labels.id: payment", "labels.wait: "+wait)
			j.SendPayments(payments.New(7).Draw(3000), 3000, 1)
			wantFailure(t, startWorker(j, true).wait(), "no model", "labels.id", `column "payment"`)
		})
	}
}

// writePast writes rows of which those from a number on mostly have no usable weight or time.
func writePast(j *jobtest.Job, path string, rows, badFrom int) {
	text := []byte("a,b,y,w\n")
	for i, r := range usualRows(1, rows) {
		w := fmt.Sprint(1_700_000_000 + i)
		if i >= badFrom && i%4 > 0 {
			w = "-1e30"
		}
		text = fmt.Appendf(text, "%v,%v,%v,%s\n", r.A, r.B, r.Y, w)
	}
	j.Must(os.WriteFile(path, text, 0o600))
}

func TestABackfillStopsPastTheRejectShare(t *testing.T) {
	mostlyArithmetic(t)
	for name, settings := range map[string][]string{"table": {"data.weight: w"}, "events": {"data.time: w", "history.keys: none"}} {
		for _, rows := range []int{80, 2000} {
			t.Run(fmt.Sprint(name, rows), func(t *testing.T) {
				j := newJob(t, 1, settings...).With("publish.every: 10ms")
				path := filepath.Join(t.TempDir(), "past.csv")
				j.Config.Backfill = []string{path}
				writePast(j, path, rows, 0)
				for range 2 {
					w := startWorker(j, true)
					wantFailure(t, w.wait(), "past.csv line", "50%", "raise kafka.max_reject_share", `column "w"`, "config and run again")
					if w.Has("published") {
						t.Fatal("a model was published from the remainder")
					}
				}
				writePast(j, path, rows, rows)
				runToEnd(j)
				if u, _ := j.Live(); u.Rows < int64(rows)-1 || u.RejectedRows > 0 {
					t.Errorf("the mended file gives %d rows, and %d rejected", u.Rows, u.RejectedRows)
				}
			})
		}
	}
}

func TestABackfillThatWasSavedInPartCanGoOn(t *testing.T) {
	mostlyArithmetic(t)
	for _, way := range []string{"reset", "higher share"} {
		t.Run(way, func(t *testing.T) {
			j := newJob(t, 1, "data.weight: w", "publish.every: 10ms")
			folder := t.TempDir()
			j.Config.Backfill = []string{folder}
			writePast(j, filepath.Join(folder, "1.csv"), 100_000, 100_000)
			writePast(j, filepath.Join(folder, "2.csv"), 2000, 0)
			wantFailure(t, startWorker(j, true).wait(), "2.csv line", "pipeline reset")
			want := 102_000
			if way == "reset" {
				writePast(j, filepath.Join(folder, "2.csv"), 2000, 2000)
				_, err := stages.Reset(t.Context(), j.Config, new(jobtest.Log).Logger())
				j.Must(err)
			} else {
				j.Config.Kafka.MaxRejectShare, want = 0.8, 100_500
			}
			runToEnd(j)
			j.WantRows(want)
		})
	}
}
