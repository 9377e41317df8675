package stages_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

// spell returns a message for each row, from a format that takes a, b and y.
func spell(format string, rows []jobtest.Row) (messages [][]byte) {
	for _, r := range rows {
		messages = append(messages, fmt.Appendf(nil, format, r.A, r.B, r.Y))
	}
	return messages
}

const flatRow = `{"a": %v, "b": %v, "y": %v}`

func TestOneRowMessagesGiveTheSameModelAndRejectsOneByOne(t *testing.T) {
	j, rows := newJob(t, 1, jsonInput), usualRows(1, 3000)
	j.Send(0, spell(flatRow, rows[:1500])...)
	j.Send(0, []byte(`{"a": "oops", "y": 1}`), []byte(`{"a": 1}`), nil, []byte("junk"))
	j.Send(0, spell(flatRow, rows[1500:])...)
	runToEnd(j)
	j.WantSame(j.WantRows(len(rows)), calmModel(j, rows))
	var offsets []string
	for _, r := range j.Read(j.Config.Kafka.Rejects) {
		offsets = append(offsets, r.Header("offset"))
	}
	if fmt.Sprint(offsets) != "[1500 1503]" {
		t.Errorf("the offsets %v are rejected", offsets)
	}
}

func TestDebeziumChangesWithNestedColumns(t *testing.T) {
	j := newJob(t, 1, jsonInput, "kafka.envelope: debezium", "data.label: out.y", "data.ignore: [out.note]",
		"kernels: [{type: gaussian, features: 96, bandwidth: 1}]")
	j.Send(0, spell(`{"before": null, "after": {"in": {"a": %v}, "b": %v, "out": {"y": %v, "note": {"x": 1}}}, "op": "c"}`, usualRows(1, 2000))...)
	j.Send(0, []byte(`{"before": {"b": 1}, "after": null, "op": "d"}`), nil)
	w := startWorker(j, false)
	w.awaitStatus("the delete is counted", func(s monitor.Status) bool { return s.Skipped == 1 && s.RejectedMessages == 0 })
	j.AwaitRows(2000)
	m, err := j.Follow().Wait(j.Context())
	j.Must(err)
	p, err := m.Predict(map[string]any{"in": map[string]float64{"a": 1}, "b": -1})
	j.Must(err)
	if len(m.Features()) != 2 || !near(p.Scores[0], jobtest.Usual(1, -1), 0.2) {
		t.Errorf("the features %v give %v", m.Features(), p.Scores)
	}
	if _, err := m.Predict(map[string]any{"id": 3, "foo": 1}); err == nil {
		t.Error("a row without any of the columns is scored")
	}
}

func TestAJobWaitsForItsRegistry(t *testing.T) {
	const schema = `{"type": "record", "name": "R", "fields": [
		{"name": "a", "type": "double"}, {"name": "b", "type": "double"}, {"name": "y", "type": "double"}]}`
	registry := srfake.New()
	t.Cleanup(registry.Close)
	var back atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		away := !back.Load()
		if away {
			http.NotFound(w, nil) // as a proxy in front of it might
		}
		return away
	})
	j, rows := newJob(t, 1, "kafka.format: avro", "kafka.registry: {url: '"+registry.URL()+"'}"), usualRows(1, 600)
	id, _, err := registry.RegisterSchema("rows", sr.Schema{Schema: schema})
	j.Must(err)
	var records []kafka.Record
	for _, r := range rows {
		value, err := avro.MustParse(schema).AppendEncode([]byte{0, 0, 0, 0, byte(id)}, map[string]any{"a": r.A, "b": r.B, "y": r.Y})
		j.Must(err)
		records = append(records, kafka.Record{Value: value})
	}
	j.Produce(j.Config.Kafka.Input, 0, records...)
	w := startWorker(j, false)
	w.awaitStatus("it is unhealthy", func(s monitor.Status) bool { return strings.Contains(s.Problem, "schema registry") })
	back.Store(true)
	j.WantSame(j.AwaitRows(len(rows)), calmModel(j, rows))
	w.awaitStatus("it is well", func(s monitor.Status) bool { return s.Problem == "" && s.RejectedMessages == 0 })
}

func TestChangesOfTheSchemaAreNamed(t *testing.T) {
	j := newJob(t, 1, jsonInput, "kernels: [{type: linear}]")
	j.Send(0, spell(flatRow, usualRows(1, 500))...)
	w := startWorker(j, false)
	for _, step := range []struct {
		format string
		want   map[string]string
	}{
		{`{"a": %v, "bee": %v, "y": %v}`, map[string]string{"b": "missing", "bee": "new"}},
		{`{"a": "n%v", "b": %v, "y": %v}`, map[string]string{"a": "type"}},
		{flatRow, nil},
	} {
		j.Send(0, spell(step.format, usualRows(2, 100))...)
		w.awaitStatus(fmt.Sprint(step.want), func(s monitor.Status) bool { return maps.Equal(s.Columns, step.want) })
		for name := range step.want {
			w.await(`the column \"` + name + `\" has`)
		}
	}
}

func TestAJobWithoutLabelsIsNotHealthy(t *testing.T) {
	j := newJob(t, 1, jsonInput)
	j.Send(0, spell(`{"op": "c", "after": `+flatRow+`}`, usualRows(1, 50))...)
	w := startWorker(j, false)
	w.awaitStatus("it says so", func(s monitor.Status) bool {
		return strings.Contains(s.Problem, "nothing is being learned") && strings.Contains(s.Problem, "kafka.envelope")
	})
	j.Send(0, spell(flatRow, usualRows(1, 1))...)
	w.awaitStatus("a label mends it", func(s monitor.Status) bool { return s.Problem == "" })
}

func TestAStrayColumnInTheWarmupIsNotCompulsory(t *testing.T) {
	j, rows := newJob(t, 1, "kernels: [{type: linear}]"), usualRows(1, 1002)
	b := jobtest.Batch(j, rows[:2])
	j.Must(b.Add("debug", table.NumberCell(1)))
	message, err := codec.Arrow.Encode(b)
	j.Must(err)
	j.Send(0, message)
	j.SendRows(0, rows[2:], 100)
	runToEnd(j)
	j.WantRows(1002)
}

func TestABackfillCountsEveryRowOnce(t *testing.T) {
	j, rows, folder := newJob(t, 1, "publish.every: 10ms"), usualRows(1, 61_000), t.TempDir()
	for i := range 3 {
		lines := spell(flatRow+"\n", rows[20_000*i:][:20_000])
		j.Must(os.WriteFile(filepath.Join(folder, fmt.Sprint("part-", i)), slices.Concat(lines...), 0o600))
	}
	j.Must(os.WriteFile(filepath.Join(folder, "_SUCCESS"), []byte("done"), 0o600))
	j.SendRows(0, rows[60_000:], 500)
	j.Config.Backfill = []string{folder}
	w := startWorker(j, false)
	w.await("published")
	w.stop()
	if !w.Has("the backfill is done") {
		wantFailure(t, startWorker(j.With(), true).wait(), "a backfill has begun")
	}
	runToEnd(j)
	j.WantSame(j.WantRows(len(rows)), calmModel(j, rows))
	j.Must(os.RemoveAll(folder))
	runToEnd(j)
	j.WantRows(len(rows))
}
