package flow

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event"
)

const wait = 100.0

func waitingJob(more string) string {
	return linear + "data: {label: y, task: regression, id: id, time: t, warmup: 64}\nlabels: {input: labels, time: t, wait: 100s" + more + "}\n"
}

// messy returns events of which some repeat, and labels that are early, late, repeated, absent or strangers.
func messy(random *rand.Rand, n int) (events, labels []row) {
	for i := range n {
		t := start + float64(i) + random.Float64()
		e := row{"id": i, "t": t, "a": float64(i), "k": fmt.Sprint("k", random.IntN(20))}
		events = append(events, e)
		if random.IntN(30) == 0 {
			again := maps.Clone(e)
			again["t"] = t + 50*random.Float64()
			events = append(events, again)
		}
		y := 1 + random.IntN(9)
		for range []int{0, 1, 1, 1, 2}[random.IntN(5)] {
			id := fmt.Sprint(i) // as a string, where the event has a number
			if random.IntN(40) == 0 {
				id = fmt.Sprint("stranger ", len(labels))
			}
			labels = append(labels, row{"id": id, "t": t + wait*(1.5*random.Float64()-0.2), "y": y})
		}
	}
	return inOrder(events), inOrder(labels)
}

// plainJoin returns each event's label, or 0 if it has none in time.
func plainJoin(events, labels []row) (joined map[float64]int, counts schemas.Join) {
	joined, times := map[float64]int{}, map[string]row{}
	for _, e := range events {
		if id := fmt.Sprint(e["id"]); times[id] == nil {
			times[id], joined[e["a"].(float64)] = e, 0
		} else {
			counts.Duplicate++
		}
	}
	for _, l := range labels {
		switch e := times[l["id"].(string)]; {
		case e != nil && joined[e["a"].(float64)] > 0:
			counts.Duplicate++
		case e == nil:
			counts.Unmatched++
		case timeOf(l) > timeOf(e)+wait:
			counts.Unmatched++
			counts.Late++
		default:
			joined[e["a"].(float64)], counts.Matched = l["y"].(int), counts.Matched+1
		}
	}
	return joined, counts
}

func TestTheJoinIsAPlainOneWhateverTheBatchesAndKills(t *testing.T) {
	for seed := range uint64(8) {
		random, hasDefault := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		yaml := waitingJob(map[bool]string{true: ", default: 0"}[hasDefault]) + map[bool]string{true: "history: {keys: none}"}[seed%4 > 1]
		events, labels := messy(random, 300+random.IntN(9000))
		want, counts := plainJoin(events, labels)
		counts.Defaulted = int64(len(want)) - counts.Matched
		if !hasDefault {
			counts.Expired, counts.Defaulted = counts.Defaulted, 0
			maps.DeleteFunc(want, func(_ float64, y int) bool { return y == 0 })
		}

		calm, killed := newRig(t, yaml), newRig(t, yaml)
		calm.fit(events, labels)
		killed.messageRows = func() int { return 1 + random.IntN(4) }
		killed.write(events, labels)
		killed.read(func() {
			switch n := random.IntN(600); {
			case n == 0, n < 20 && killed.Status().Join.Events() < 100:
				killed.restart()
			case n < 60:
				killed.must(killed.Flush())
			}
		})
		killed.finish()

		got := killed.labelsBy("a")
		if !maps.Equal(got, want) || len(killed.learned) != len(want) {
			t.Errorf("seed %d: %d rows of %d events were learned, want %d", seed, len(killed.learned), len(got), len(want))
		}
		c := *killed.Status().Join
		c.Delays, c.DelayQuantiles, c.Wait = nil, nil, 0
		c.Clock, c.LabelClock, c.Keys = 0, 0, 0
		if !reflect.DeepEqual(c, counts) {
			t.Errorf("seed %d: the counts are\n%+v, want\n%+v", seed, c, counts)
		}
		a, err := calm.Learner().Snapshot()
		calm.must(err)
		b, err := killed.Learner().Snapshot()
		killed.must(err)
		if !reflect.DeepEqual(a.Update, b.Update) || !sameBits(calm.scores(), killed.scores()) || !slices.Equal(calm.History(), killed.History()) {
			t.Errorf("seed %d: kills and batching change the model, its forecasts or its history", seed)
		}
	}
}

func TestDefaultsDoNotBiasTheModel(t *testing.T) {
	random, positives := rand.New(rand.NewPCG(1, 0)), 0.0
	var events, labels []row
	const n = 60_000
	for i := range n {
		a, at := random.NormFloat64(), start+float64(i)
		events = append(events, row{"id": i, "t": at, "a": a, "shop": fmt.Sprint("s", random.IntN(300))})
		if random.Float64() < 1/(1+math.Exp(1.5-a)) {
			labels, positives = append(labels, row{"id": i, "t": at + 60*random.Float64()}), positives+float64(2*i/n)
		}
	}
	r := newRig(t, "data: {label: y, id: id, time: t}\nlabels: {input: labels, time: t, wait: 3h, default: 0, value: 1}")
	r.fit(events, inOrder(labels))
	var predicted float64
	for _, score := range r.scores()[n/2:] {
		predicted += 1 / (1 + math.Exp(-score))
	}
	if ratio := predicted / positives; !(math.Abs(ratio-1) < 0.1) {
		t.Errorf("%.0f positives are predicted, and there are %.0f", predicted, positives)
	}
}

func TestBadTimesAreRejectedAndLeaveTheClock(t *testing.T) {
	var events []row
	for i := range 20 {
		events = append(events, row{"id": i, "t": start + float64(i), "a": 1})
	}
	causes := []string{"missing", "not a date", "2099-01-01T00:00:00Z is not a believable", "1970"}
	for i, at := range []any{nil, "soon", "2099-01-01", 0} {
		events = append(events, row{"id": causes[i], "t": at, "a": 1})
	}
	events = append(events, row{"id": "ahead", "t": start + 20*event.Day, "a": 1}, row{"id": "late", "t": start - 30, "a": 1})
	r := newRig(t, waitingJob(", default: 0"))
	r.write(events, []row{{"id": "late", "t": start + 1, "y": 5}})
	r.read(func() {})
	for i, cause := range causes {
		if fault := r.events[0].faults[20+i]; fault == nil || fault.Reason != encode.BadTime || !strings.Contains(fault.Cause, cause) {
			t.Errorf("the time %v gives %v", events[20+i]["t"], fault)
		}
	}
	if c := r.Status().Join; c.Clock != start+19 || c.Waiting != 22 || c.Pending != 1 || c.Unmatched != 0 {
		t.Errorf("the counts are %+v", c)
	}
}

func TestAJoinThatMatchesNothingSaysSoAndHandsOverItsLabels(t *testing.T) {
	r, unmatched := newRig(t, waitingJob("")), 0
	r.config.OnUnmatched = func(event.Origin, *table.Batch, error) { unmatched++ }
	r.Chain = New(r.config)
	var events, labels []row
	for i := range 200 {
		events = append(events, row{"id": i, "t": start + float64(i), "a": 1})
		labels = append(labels, row{"id": -1 - i, "t": start + float64(i), "y": 1})
	}
	r.write(events, labels)
	r.read(func() {})
	r.must(r.Finish())
	if trouble := r.Status().Cause(); unmatched != 200 || !strings.Contains(trouble, "labels.id") {
		t.Errorf("%d labels are handed over, and the trouble is %q", unmatched, trouble)
	}
}

func simultaneous(n int) []row {
	events := make([]row, n)
	for i := range events {
		events[i] = row{"id": i, "t": start, "a": 0.1}
	}
	return events
}

func TestTooManyWaitingEventsStopTheJob(t *testing.T) {
	r := newRig(t, waitingJob(", max_waiting: 10"))
	r.write(simultaneous(20), nil)
	_, err := r.merger.Step(20)
	if err == nil || !strings.Contains(err.Error(), "labels.max_waiting") || r.events[0].given != 11 {
		t.Errorf("%d events give %v", r.events[0].given, err)
	}
}

func TestASaveCostsWhatIsNew(t *testing.T) {
	r, events := newRig(t, waitingJob("")+"history: {keys: none}"), simultaneous(101_000)
	r.write(events[:100_000], nil)
	r.read(func() {})
	first := r.restart()
	r.write(events[100_000:], nil)
	r.read(func() {})
	if second := r.restart(); second > first/15 {
		t.Errorf("100,000 events take %d bytes, and 1,000 more take %d", first, second)
	}
}
