package stages_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

// wantAllLabelsTaken runs a backlog of the events before the onset, of which none may be lost.
// No label may be left out, and a null one is no rejected row.
func wantAllLabelsTaken(j *jobtest.Job) *schemas.Join {
	j.Helper()
	runToEnd(j)
	u := j.AwaitEvents(onset)
	if n := u.Join; n.Unmatched+n.Expired+n.Duplicate > 0 || u.RejectedRows > 0 || len(u.Troubles) > 0 {
		j.Errorf("%d rows are rejected, and the counts are %+v", u.RejectedRows, n)
	}
	wantTrueChance(j, liveFile(j))
	return u.Join
}

func TestABackfillFromALeftJoinHasItsNegatives(t *testing.T) {
	mostlyArithmetic(t)
	j, c := clicksJob(t, 1, 1, "data.label_time: known"), newClicks(onset, 1, 1)
	c.withOwnLabels()
	j.Config.Backfill = []string{writePosts(j, "past.jsonl", c.events)}
	if n := wantAllLabelsTaken(j); n.Matched < onset-clicksWait-1 {
		t.Errorf("the counts are %+v", n)
	}
}

func TestTheLatestLabelCounts(t *testing.T) {
	mostlyArithmetic(t)
	// Each gives an event's first and second label, if it is corrected.
	for name, labels := range map[string]map[bool][2]int{"to a positive": {true: {0, 1}}, "to a negative": {false: {1, 0}}} {
		t.Run(name, func(t *testing.T) {
			j, c := clicksJob(t, 1, 1), newClicks(onset, 1, 1)
			positive := map[int]*post{}
			for _, l := range c.labels {
				positive[l.event] = l
			}
			var corrected int64
			for i := range c.events {
				values, touched := labels[positive[i] != nil]
				if !touched || c.random.Float64() > 0.7 {
					continue
				}
				corrected++
				first, second := float64(i+5), float64(i+600)
				c.labels = append(c.labels, &post{map[string]any{"id": i, "y": values[0]}, i, first, first, 0})
				if positive[i] == nil {
					c.labels = append(c.labels, &post{map[string]any{"id": i, "y": values[1]}, i, second, second, 0})
				}
			}
			c.send(j, 0, forever)
			if n := wantAllLabelsTaken(j); n.Corrected != corrected {
				t.Errorf("%d labels are corrected, and the counts are %+v", corrected, n)
			}
		})
	}
}

func TestAUUIDMatchesInCapitals(t *testing.T) {
	mostlyArithmetic(t)
	j, c := clicksJob(t, 1, 1), newClicks(onset, 1, 1)
	id := func(p *post) string { return uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, p.event)).String() }
	for _, e := range c.events {
		e.set("id", id(e))
	}
	for i, l := range c.labels {
		l.set("id", []string{id(l), strings.ToUpper(id(l))}[i%2])
	}
	c.send(j, 0, forever)
	if n := wantAllLabelsTaken(j); n.Matched+n.Pending != int64(len(c.labels)) {
		t.Errorf("there are %d labels, and the counts are %+v", len(c.labels), n)
	}
}

// change wraps a table's row as Debezium's connector for PostgreSQL does. Before is nil for an insert.
func change(before, after map[string]any, of *post, at float64) *post {
	op, millis := "u", int64(1000*(dawn+at))
	if before == nil {
		op = "c"
	}
	source := map[string]any{"version": "2.7.0.Final", "connector": "postgresql", "name": "shop", "ts_ms": millis, "snapshot": "false", "lsn": millis}
	fields := map[string]any{"before": before, "after": after, "source": source, "op": op, "ts_ms": millis, "transaction": nil}
	return &post{fields: fields, event: of.event, time: math.NaN(), written: at}
}

func TestDebeziumUpdatesBringTheLabels(t *testing.T) {
	mostlyArithmetic(t)
	const debezium = "kafka.envelope: debezium"
	row := func(e *post, y any) map[string]any {
		return map[string]any{"id": e.event, "t": spellTime(e.time), "x": e.fields["x"], "shop": e.fields["shop"], "y": y}
	}
	t.Run("in the event's row", func(t *testing.T) {
		j, c := newJob(t, 1, defaultSettings...).With(debezium, "labels.wait: 30m", "labels.default: 0"), newClicks(onset, 1, 1)
		var changes []*post
		for _, e := range c.events {
			changes = append(changes, change(nil, row(e, nil), e, e.time))
		}
		for _, l := range c.labels {
			e := c.events[l.event]
			changes = append(changes, change(row(e, nil), row(e, 1), e, l.time))
		}
		sendPosts(j, j.Config.Kafka.Input, between(changes, 0, forever))
		if n := wantAllLabelsTaken(j); n.Matched+n.Pending != int64(len(c.labels)) {
			t.Errorf("there are %d labels, and the counts are %+v", len(c.labels), n)
		}
	})
	for _, value := range []string{"null", "1"} {
		t.Run("in a table of outcomes, with labels.value "+value, func(t *testing.T) {
			j, c := clicksJob(t, 1, 1, "labels.envelope: debezium", "labels.value: "+value), newClicks(onset, 1, 1)
			outcome := func(of *post, y any) map[string]any {
				return map[string]any{"id": of.event, "t": spellTime(of.time), "y": y}
			}
			positives := c.labels
			c.labels = nil
			for _, e := range c.events {
				c.labels = append(c.labels, change(nil, outcome(e, nil), e, e.time))
			}
			for _, l := range positives {
				c.labels = append(c.labels, change(outcome(c.events[l.event], nil), outcome(l, 1), l, l.time))
			}
			c.send(j, 0, forever)
			if n := wantAllLabelsTaken(j); n.Matched+n.Pending != int64(len(positives)) {
				t.Errorf("there are %d labels, and the counts are %+v", len(positives), n)
			}
		})
	}
}

// datedLabel has its time as days since 1970.
type datedLabel struct {
	ID  int64 `parquet:"id"`
	Day int32 `parquet:"t,date"`
	Y   int64 `parquet:"y"`
}

func datedText(header, format string) func(*jobtest.Job, []datedLabel) []byte {
	return func(_ *jobtest.Job, labels []datedLabel) []byte {
		text := []byte(header)
		for _, l := range labels {
			text = fmt.Appendf(text, format, l.ID, time.Unix(int64(l.Day)*day, 0).UTC().Format(time.DateOnly), l.Y)
		}
		return text
	}
}

func datedParquet(j *jobtest.Job, labels []datedLabel) []byte {
	var file bytes.Buffer
	j.Must(parquet.Write(&file, labels))
	return file.Bytes()
}

func datedArrow(j *jobtest.Job, labels []datedLabel) []byte {
	types := arrow.PrimitiveTypes
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: types.Int64}, {Name: "t", Type: types.Date32}, {Name: "y", Type: types.Int64}}, nil)
	b := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, l := range labels {
		b.Field(0).(*array.Int64Builder).Append(l.ID)
		b.Field(1).(*array.Date32Builder).Append(arrow.Date32(l.Day))
		b.Field(2).(*array.Int64Builder).Append(l.Y)
	}
	var file bytes.Buffer
	w := ipc.NewWriter(&file, ipc.WithSchema(schema))
	j.Must(w.Write(b.NewRecord()))
	j.Must(w.Close())
	return file.Bytes()
}

// areaUnderCurve takes fit's scores, and leaves out the rows that had no model yet.
func areaUnderCurve(j *jobtest.Job, scores string, labels []datedLabel) float64 {
	var byLabel [2][]float64
	for i, line := range strings.Split(strings.TrimSpace(scores), "\n")[1:] {
		if score, err := strconv.ParseFloat(strings.Split(line, ",")[1], 64); err == nil && !math.IsNaN(score) {
			byLabel[labels[i].Y] = append(byLabel[labels[i].Y], score)
		}
	}
	var wins float64
	for _, negative := range byLabel[0] {
		for _, positive := range byLabel[1] {
			wins += float64(1+cmp.Compare(positive, negative)) / 2
		}
	}
	area := wins / float64(len(byLabel[0])*len(byLabel[1]))
	j.Logf("AUC = %.3f", area)
	return area
}

func TestALabelsDateLeaksNothingIntoItsDay(t *testing.T) {
	mostlyArithmetic(t)
	// Each shop has its luck for a day, which only that day's labels would give away.
	const days, shops, perDay = 100, 10, 100
	random := rand.New(rand.NewPCG(1, 2))
	var events []*post
	var labels []datedLabel
	for d := range days {
		luck := random.Uint64()
		for k := range perDay {
			i, shop, at := len(events), k%shops, float64(d)*day+8*hour+5*minute*float64(k)
			events = append(events, &post{map[string]any{"id": i, "shop": fmt.Sprint("s", shop)}, i, at, at, 0})
			labels = append(labels, datedLabel{int64(i), int32(dawn/day + d), int64(luck >> shop & 1)})
		}
	}
	for name, write := range map[string]func(*jobtest.Job, []datedLabel) []byte{
		"labels.csv":     datedText("id,t,y\n", "%d,%s,%d\n"),
		"labels.jsonl":   datedText("", `{"id": %d, "t": %q, "y": %d}`+"\n"),
		"labels.parquet": datedParquet,
		"labels.arrow":   datedArrow,
	} {
		t.Run(name, func(t *testing.T) {
			j, scores := clicksJob(t, 1, 1, "labels.wait: 24h", "labels.default: null", "history.keys: [shop]"), new(strings.Builder)
			file, err := fitFiles(j, writePosts(j, "events.jsonl", events), writeFile(j, name, write(j, labels)), stages.FitOptions{Scores: scores})
			j.Must(err)
			if area, n := areaUnderCurve(j, scores.String(), labels), joinOf(j, file); !near(area, 0.5, 0.06) || n.Matched != days*perDay {
				t.Errorf("the AUC is %.3f, and the counts are %+v", area, n)
			}
		})
	}
}
