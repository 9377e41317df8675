package flow

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/expr"
	"github.com/etastream/etastream/schemas"
)

const voiding = ", void: gone"

func labelAt(id int, t float64, y int) row { return row{"id": id, "t": t, "y": y, expr.Void: 0} }
func voidAt(id int, t float64) row         { return row{"id": id, "t": t, "y": nil, expr.Void: 1} }

func eventAt(id int) row {
	return row{"id": id, "t": start + float64(id), "a": float64(id), "k": fmt.Sprint("k", id%7)}
}

// fitWithKills is fit in small messages, with restarts.
func (r *rig) fitWithKills(events, labels []row) {
	random := rand.New(rand.NewPCG(1, 1))
	r.messageRows = func() int { return 1 + random.IntN(4) }
	r.write(events, labels)
	r.read(func() {
		if random.IntN(8) == 0 {
			r.restart()
		}
	})
	r.finish()
}

// outcomes returns the counts of what became of events and labels.
func (r *rig) outcomes() schemas.Join {
	c := *r.Status().Join
	c.Delays, c.DelayQuantiles, c.Wait = nil, nil, 0
	c.Clock, c.LabelClock, c.Keys = 0, 0, 0
	return c
}

func (r *rig) troubles() (texts string) {
	for _, t := range r.InputTroubles() {
		texts += t.Text + "\n"
	}
	return texts
}

func TestAVoidedEventIsNeverLearned(t *testing.T) {
	const rounds, kinds = 200, 9
	var events, labels []row
	want := map[float64]int{}
	for id := range rounds * kinds {
		at := start + float64(id)
		events = append(events, eventAt(id))
		labels = append(labels, [kinds][]row{
			{labelAt(id, at+9, 1+id%4)},
			{labelAt(id, at+9, 1+id%4), voidAt(id, at+wait+5)},
			{voidAt(id, at-20)},
			{voidAt(id, at)},
			{voidAt(id, at+5), voidAt(id, at+50)},
			{labelAt(id, at+1, 3), voidAt(id, at+wait-1)},
			{voidAt(id, at+1), labelAt(id, at+30, 3)},
			{labelAt(id, at-30, 3), voidAt(id, at-20), labelAt(id, at-10, 4)},
			nil,
		}[id%kinds]...)
		if id%kinds < 2 {
			want[float64(id)] = 1 + id%4
		}
	}
	inOrder(labels)
	for _, byDefault := range []string{"", ", default: 0"} {
		counts := schemas.Join{Matched: 2 * rounds, Voided: 6 * rounds, Expired: rounds, Duplicate: rounds, Unmatched: rounds, Late: rounds}
		if byDefault != "" {
			counts.Expired, counts.Defaulted = 0, rounds
			for round := range rounds {
				want[float64(round*kinds+kinds-1)] = 0
			}
		}
		calm, killed := newRig(t, waitingJob(voiding+byDefault)), newRig(t, waitingJob(voiding+byDefault))
		calm.fit(events, labels)
		killed.fitWithKills(events, labels)
		if got := killed.labelsBy("a"); !maps.Equal(got, want) || !reflect.DeepEqual(killed.outcomes(), counts) {
			t.Errorf("%q: %d events are learned, want %d, and the counts are\n%+v, want\n%+v", byDefault, len(got), len(want), killed.outcomes(), counts)
		}
		if !sameBits(calm.scores(), killed.scores()) || !slices.Equal(calm.History(), killed.History()) {
			t.Errorf("%q: kills change the forecasts or the history", byDefault)
		}
	}
}

// lastFeatures returns the history's features of the last row that was learned, by their names.
func (r *rig) lastFeatures() map[string]float64 {
	layout, features := r.Learner().Forecaster().Layout(), map[string]float64{}
	for i, f := range layout.Fields {
		if f.Feature > 0 {
			features[f.Name] = r.learned[len(r.learned)-1][layout.Slots[i]]
		}
	}
	return features
}

func TestAVoidedEventStaysInTheHistoryWithoutItsLabel(t *testing.T) {
	const n = 700
	features := func(sendsEvent bool, label int) map[string]float64 {
		var events, labels []row
		for id := range n {
			at := start + float64(id)
			if id%5 > 0 || id > n/2 {
				events, labels = append(events, eventAt(id)), append(labels, labelAt(id, at+2, 1+id%3))
			} else if sendsEvent {
				events, labels = append(events, eventAt(id)), append(labels, labelAt(id, at+2, label), voidAt(id, at+20))
			}
		}
		r := newRig(t, waitingJob(voiding)+"history: {keys: [k], half_lives: [1h]}")
		r.fit(events, inOrder(labels))
		return r.lastFeatures()
	}
	small, large, absent := features(true, 1), features(true, 3), features(false, 0)
	counted := false
	for name, v := range small {
		if gap := v - large[name]; gap > 1e-4 || gap < -1e-4 {
			t.Errorf("%s is %v or %v, by labels that were voided", name, v, large[name])
		}
		counted = counted || strings.Contains(name, "count") && v > absent[name]
	}
	if !counted {
		t.Errorf("the features are %v with the voided events, and %v without them", small, absent)
	}
}

// payments has a positive in ten, whose label comes as far as labelled says. Others may be voided at once.
func payments(n int, labelled, declined func(id int) bool) (events, labels []row) {
	for id := range n {
		events = append(events, eventAt(id))
		if at := start + float64(id); declined(id) {
			labels = append(labels, voidAt(id, at))
		} else if id%10 == 0 && labelled(id) {
			labels = append(labels, labelAt(id, at+30, 1))
		}
	}
	return events, inOrder(labels)
}

func TestABurstOfVoidsIsNoLackOfLabels(t *testing.T) {
	r := newRig(t, waitingJob(voiding+", default: 0"))
	r.write(payments(9000, func(int) bool { return true }, func(id int) bool { return id >= 2000 && id < 7000 }))
	r.read(func() {
		if texts := r.troubles(); texts != "" {
			t.Fatalf("after %d events: %s", r.events[0].given, texts)
		}
	})
	r.finish()
	if c, want := r.outcomes(), (schemas.Join{Matched: 400, Defaulted: 3600, Voided: 5000}); !reflect.DeepEqual(c, want) {
		t.Errorf("the counts are %+v", c)
	}
}

func TestVoidsAreNoEvidenceOfLabels(t *testing.T) {
	for _, last := range []int{0, 2000} {
		r := newRig(t, waitingJob(voiding+", default: 0"))
		r.write(payments(9000, func(id int) bool { return id < last }, func(id int) bool { return id%2 == 1 }))
		r.read(func() {})
		troubles := r.troubles()
		r.must(r.Finish())
		if c := r.outcomes(); c.Defaulted > int64(last*4/10) || c.Voided != 4500 || !strings.Contains(troubles, "labels.input") {
			t.Errorf("with labels up to event %d, the counts are %+v, and the troubles %q", last, c, troubles)
		}
	}
}

func TestARowMayVoidItselfOrAnEarlierOne(t *testing.T) {
	var events []row
	want := map[float64]int{}
	for id := range 900 {
		e := eventAt(id)
		e["y"], e[expr.Void] = 1+id%5, 0
		again := maps.Clone(e)
		again["t"], again[expr.Void] = timeOf(e)+40.5, 1
		switch id % 3 {
		case 0:
			e["y"], e[expr.Void] = nil, 1
		case 1:
			events = append(events, again)
		default:
			want[float64(id)] = 1 + id%5
		}
		events = append(events, e)
	}
	r := newRig(t, linear+"data: {label: y, task: regression, id: id, time: t, warmup: 64}\nlabels: {wait: 100s, void: gone}")
	r.fitWithKills(inOrder(events), nil)
	if c := r.outcomes(); !maps.Equal(r.labelsBy("a"), want) || !reflect.DeepEqual(c, schemas.Join{Matched: 300, Voided: 600}) {
		t.Errorf("%d rows are learned, and the counts are %+v", len(r.learned), c)
	}
	if slices.ContainsFunc(r.Learner().Forecaster().Layout().Fields, func(f schemas.Field) bool { return f.Name == expr.Void }) {
		t.Error("the void's column is a feature")
	}
}
