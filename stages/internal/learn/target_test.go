package learn

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

func TestTheTaskAndClassOrder(t *testing.T) {
	for _, c := range []struct {
		yaml    string
		labels  []string
		classes []string
	}{
		{"", []string{"1", "2", "3"}, nil},
		{"", []string{"10", "9"}, []string{"9", "10"}},
		{"", []string{`"9"`, `"10"`}, []string{"10", "9"}},
		{"", []string{"true", "false"}, []string{"false", "true"}},
		{"", []string{`"b"`, `"c"`, `"a"`}, []string{"a", "b", "c"}},
		{"", []string{"1", "2", "3", "4", `"oops"`}, nil},
		{"data: {task: regression}", []string{"0", "1"}, nil},
		{"mkl: {loss: logistic}", []string{"3", "1", "2"}, []string{"1", "2", "3"}},
		{`data: {classes: ["+1", "-1"]}`, []string{"-1", "1.0"}, []string{"+1", "-1"}},
	} {
		b := jsonRows(20, func(i int) string { return fmt.Sprintf(`{"x": %d, "y": %s}`, i, c.labels[i%len(c.labels)]) })
		if got := must(newLearner(c.yaml).fed(b).Describe()).Classes; !slices.Equal(got, c.classes) {
			t.Errorf("labels %v under %q: classes %q, want %q", c.labels, c.yaml, got, c.classes)
		}
	}
}

func TestColumnsAreToldApart(t *testing.T) {
	b := jsonRows(200, func(i int) string {
		odd := fmt.Sprint(i)
		if i == 7 {
			odd = `"oops"`
		}
		return fmt.Sprintf(`{"odd": %s, "quoted": "%d.5", "zip": "%05d", "when": "2024-03-01T%02d:00:00Z", "flag": true,`+
			`"note": "call me on day %d", "v": [1, 2], "empty": null, "nested": {"a": 1}, "id": %d, "y": %d}`, odd, i, i, i%24, i, i, i)
	})
	want := []schemas.Field{
		{Name: "odd", Kind: schemas.Number}, {Name: "quoted", Kind: schemas.Number}, {Name: "zip", Kind: schemas.Category},
		{Name: "when", Kind: schemas.Time}, {Name: "flag", Kind: schemas.Number}, {Name: "note", Kind: schemas.Text},
		{Name: "v", Kind: schemas.Vector, Length: 2}, {Name: "empty", Kind: schemas.Number, Lenient: true},
	}
	same := func(a, b schemas.Field) bool {
		return a.Name == b.Name && a.Kind == b.Kind && a.Length == b.Length && a.Lenient == b.Lenient
	}
	if got := must(newLearner("data: {ignore: id}").fed(b).Describe()).Fields; !slices.EqualFunc(got, want, same) {
		t.Errorf("fields are %v, want %v", got, want)
	}
}

func TestALabelThatStartsWithOneValue(t *testing.T) {
	positive := func(i int, x []float64, _ float64) float64 {
		if i < 5000 || x[0] < 0.5 {
			return 0
		}
		return 1
	}
	b := generate(12000, 3, 1, positive)
	l := newLearner(perColumn).fed(b.Slice(0, 5000))
	within(t, "RMSE while the task is open", l.rmse(b.Slice(0, 100)), 0, 0)
	if u := l.fed(b.Slice(5000, 11000)).predictor().Update; !slices.Equal(u.Classes, []string{"0", "1"}) || u.Rows != 11000 {
		t.Fatalf("classes %q after %d rows", u.Classes, u.Rows)
	}
	within(t, "error", l.errorRate(b.Slice(11000, 12000)), 0, 0.02)
}

func lateClass(i int, x []float64, _ float64) float64 {
	if x[0] > 0.5 && i >= 2000 {
		return 2
	}
	x[0] = min(x[0], 0.5)
	return (1 + math.Copysign(1, x[0]+0.5)) / 2
}

func TestAClassFirstSeenAfterTheWarmUp(t *testing.T) {
	b := generate(7000, 3, 1, lateClass)
	l := newLearner(perColumn + "data: {warmup: 1000}").fed(b.Slice(0, 6000)).restart(map[string][]byte{})
	within(t, "error", l.errorRate(b.Slice(6000, 7000)), 0, 0.06)

	listed := newLearner(perColumn + "data: {warmup: 1000, classes: [0, 1]}").fed(b)
	within(t, "rows of the unlisted class", float64(listed.Counts().Rejected[encode.UnknownClass]), 1400, 1700)
}

func TestACountThatWasTakenForClassesIsSaid(t *testing.T) {
	count := func(format string) *table.Batch {
		return jsonRows(1500, func(i int) string {
			values := 2
			if i >= 1000 {
				values = 10
			}
			return fmt.Sprintf(`{"x": %d, "y": `+format+`}`, i%7, i%values)
		})
	}
	for _, c := range []struct {
		yaml, format string
		warnings     int
	}{
		{"data: {warmup: 500}", "%d", 1},
		{"data: {warmup: 500}", `"%d"`, 1},
		{"data: {warmup: 1200}", `"%d"`, 1},
		{"data: {warmup: 500}", `"kind %d"`, 0},
		{"data: {warmup: 500, task: classification}", "%d", 0},
		{"data: {warmup: 500}\nmkl: {loss: logistic}", "%d", 0},
	} {
		l, b := newLearner(c.yaml+"\nkernels: [{type: linear}]"), count(c.format)
		doubts := func(l *Learner) int {
			troubles, _ := Troubles(l)
			return strings.Count(fmt.Sprint(troubles), "data.task")
		}
		if doubts(l.fed(b.Slice(0, 1000))) > 0 {
			t.Errorf("%+v: two values draw a warning", c)
		}
		before, restarted := doubts(l.fed(b.Slice(1000, b.Rows))), l.restart(map[string][]byte{})
		if classes := len(restarted.predictor().Update.Classes); before != c.warnings || doubts(restarted) != c.warnings || classes != 10 {
			t.Errorf("%+v: %d warnings, and %d after a restart, of %d classes", c, before, doubts(restarted), classes)
		}
	}
}

func TestALoneAmountAmongZerosIsNoClass(t *testing.T) {
	for value, classes := range map[float64]int{734.5: 0, 9: 0, 1: 2} {
		b := generate(300, 1, 1, func(i int, _ []float64, _ float64) float64 {
			if i == 100 {
				return value
			}
			return 0
		})
		if got := must(newLearner("").fed(b).Describe()).Classes; len(got) != classes {
			t.Errorf("zeros and one %v give the classes %q", value, got)
		}
	}
}

func TestAmbiguousDatesAreNeverCategories(t *testing.T) {
	var text []byte
	for day := 1; day <= 28; day++ {
		text = fmt.Appendf(text, "{\"on\": \"%02d/03/2024\", \"y\": %d}\n", day, day)
	}
	for _, order := range []string{"", "dmy"} { // without one, the days above 12 show it
		l := newLearner("kernels: [{type: linear}]")
		reader := must(codec.NewReader(bytes.NewReader(text), "dates", table.Options{DateOrder: order}))
		if p := l.fed(must(reader.Next())).predictor(); p.Basis.Fields[0].Kind != schemas.Time || p.Update.Rows != 28 {
			t.Errorf("order %q: read as %s, with %d rows", order, p.Basis.Fields[0].Kind, p.Update.Rows)
		}
	}
}
