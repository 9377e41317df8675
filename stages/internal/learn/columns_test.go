package learn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/table"
)

// scoreOf returns the model's score for one JSON row.
func (l *Learner) scoreOf(t *testing.T, row string) float64 {
	t.Helper()
	scores, faults, err := l.predictor().Batch(jsonRows(1, func(int) string { return row }))
	if err != nil || len(faults) > 0 {
		t.Fatal(row, err, faults[0])
	}
	return scores[0]
}

const line = "kernels: [{type: linear}]\nmkl: {lambda: 1e-6, half_life: none}\n"

func TestBooleansAndBitsAreOne(t *testing.T) {
	l := newLearner(line + "data: {categorical: [flag], warmup: 100}").fed(jsonRows(200, func(i int) string {
		return fmt.Sprintf(`{"flag": %d, "y": %s}`, i%2, []string{"0", "1", "false", "true"}[i%2+2*(i/100)])
	}))
	if classes := l.predictor().Update.Classes; len(classes) != 2 || l.scoreOf(t, `{"flag": true}`) != l.scoreOf(t, `{"flag": 1}`) || l.scoreOf(t, `{"flag": "False"}`) > -1 {
		t.Errorf("the classes are %q, or a boolean is not its bit", classes)
	}
}

func TestNAIsALevelWhereItIsListed(t *testing.T) {
	regions := []string{`"EU"`, `"NA"`, `"AS"`, "null"}
	rows := jsonRows(400, func(i int) string { return fmt.Sprintf(`{"region": %s, "x": %d, "y": %[2]d}`, regions[i%4], i%4) })
	l := newLearner(line + "data: {categorical: [region], ignore: [x]}").fed(rows)
	for i, region := range regions {
		within(t, region, l.scoreOf(t, `{"region": `+region+`}`), float64(i)-0.05, float64(i)+0.05)
	}
	l = newLearner(line + "data: {classes: [EU, NA, AS]}").fed(jsonRows(400, func(i int) string { return fmt.Sprintf(`{"x": %d, "y": %s}`, i%4, regions[i%4]) }))
	if u := l.predictor().Update; u.Rows != 300 {
		t.Errorf("%d rows are learned", u.Rows)
	}
}

func daily(spell func(t time.Time) string) *table.Batch {
	return jsonRows(3000, func(i int) string {
		at := time.Date(2025, 1, 1, 0, 17*i, 0, 0, time.FixedZone("", -5*3600))
		return fmt.Sprintf(`{"at": %s, "y": %v}`, spell(at), math.Sin(2*math.Pi*float64(17*i)/1440))
	})
}

func TestEpochsAreTimesWhereTheyAreListed(t *testing.T) {
	rows := daily(func(t time.Time) string { return fmt.Sprint(t.UnixMilli()) })
	l := newLearner(line + "data: {times: [at]}").fed(rows)
	for _, at := range []string{"1767265200", "1767265200000000000", `"1767265200000"`, `"2026-01-01T11:00:00Z"`} {
		within(t, at, l.scoreOf(t, `{"at": `+at+`}`), 0.98, 1.02)
	}
	l, log := heard(line)
	must(0, l.fed(rows).Flush())
	log.want(t, "data.times")
}

func TestAZoneMovesAllOffsetsToOneClock(t *testing.T) {
	rows := daily(func(t time.Time) string { return fmt.Sprintf("%q", t.Format(time.RFC3339)) })
	l := newLearner(line + "data: {zone: America/New_York}").fed(rows)
	if a, b := l.scoreOf(t, `{"at": "2025-01-09T14:00:00-05:00"}`), l.scoreOf(t, `{"at": "2025-01-09T19:00:00Z"}`); a != b || !(math.Abs(a+0.5) <= 0.02) {
		t.Errorf("one instant scores %v and %v", a, b)
	}
	l, log := heard(line + "data: {warmup: 1000}")
	l.fed(rows, daily(func(t time.Time) string { return fmt.Sprintf("%q", t.UTC().Format(time.RFC3339)) }))
	log.want(t, "the offsets differ")
}

func TestTheWarmupShowsTheOrderOfDates(t *testing.T) {
	l := newLearner(line + "data: {warmup: 2000}").fed(daily(func(t time.Time) string { return t.Format(`"02/01/2006 15:04"`) }))
	if l.Counts().Rows != 3000 || l.scoreOf(t, `{"at": "01/02/2025 06:00"}`) != l.scoreOf(t, `{"at": "2025-02-01 06:00"}`) {
		t.Errorf("%d rows are learned, or the month comes first", l.Counts().Rows)
	}
}

func TestARowWithoutARequiredColumnIsRejected(t *testing.T) {
	l := newLearner(line + "data: {required: [x], warmup: 50}").fed(jsonRows(200, func(i int) string {
		return fmt.Sprintf(`{"x": %s, "z": 1, "y": %d}`, []string{"1", "2", "3", "null"}[i%4], i%4)
	}))
	if _, faults, _ := l.predictor().Batch(jsonRows(1, func(int) string { return `{"z": 1}` })); l.Counts().Rows != 150 || faults[0] == nil {
		t.Errorf("%d rows are learned, and scoring gives the fault %v", l.Counts().Rows, faults[0])
	}
}

func TestGuessesAreSaid(t *testing.T) {
	l, log := heard(line)
	must(0, l.fed(jsonRows(400, func(i int) string {
		return fmt.Sprintf(`{"shop_id": %d, "units": "%d", "price": "$%d.50", "ref": "r%[3]d", "user": {"age": 1}, "y": %[2]d}`, i%50, i%5, i)
	})).Flush())
	for _, want := range []string{`data.numeric" column=shop_id`, `data.categorical" column=units`, `data.categorical" column=price`, `data.categorical" column=ref`, "data.flatten"} {
		log.want(t, want)
	}
}

func TestANewColumnIsAdoptedAtOneRow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	b := jsonRows(12_000, func(i int) string {
		x, promo := random.NormFloat64(), random.IntN(2)
		if i < 3000 {
			return fmt.Sprintf(`{"x": %v, "y": %[1]v}`, x)
		}
		return fmt.Sprintf(`{"promo": %q, "x": %v, "y": %v}`, []string{"no", "yes"}[promo], x, x+float64(promo)-0.5)
	})
	const job = line + "data: {new_columns: adopt, warmup: 2500}"
	l, restarted, parts := newLearner(job).fed(b), newLearner(job), map[string][]byte{}
	within(t, "the promotion's effect", l.scoreOf(t, `{"x": 0, "promo": "yes"}`)-l.scoreOf(t, `{"x": 0, "promo": "no"}`), 0.95, 1.05)
	for lo := 0; lo < b.Rows; lo += 75 {
		restarted = restarted.added(b.Slice(lo, lo+75)).restart(parts)
	}
	sameModel(t, "restarting", restarted, l)
	l = newLearner(line + "data: {warmup: 2500}")
	if l.fed(b); len(l.predictor().Basis.Fields) != 1 {
		t.Error("it is adopted unasked")
	}
	if _, state := Troubles(l); state.Changes["promo"] != "new" {
		t.Errorf("the changes are %v", state.Changes)
	}
}
