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

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/testkit/rowtest"
	"github.com/etastream/etastream/schemas"
)

const searching = linear + "data: {label: y, id: id, time: t, label_time: known, warmup: 1024}"

// orders returns events whose label is known 5,000 events later. It depends on the customer, none of
// whom comes back in the first 2,000, and on the pair of a region and a channel, but on neither alone.
func orders(n int) (events []row) {
	random := rand.New(rand.NewPCG(4, 0))
	for i := range n {
		customer, region, channel := i, random.IntN(6), random.IntN(6)
		if i >= 2000 {
			customer = random.IntN(2000)
		}
		y, at := 0, start+10*float64(i)
		if random.Float64() < sigmoid(3*float64(customer%2)+2*float64((region+channel)%2)-2.5) {
			y = 1
		}
		events = append(events, row{
			"id": i, "t": at, "known": at + 50_000, "y": y, "customer": fmt.Sprint("c", customer), "price": random.Float64(),
			"region": fmt.Sprint("r", region), "channel": fmt.Sprint("h", channel), "noise": fmt.Sprint("n", random.IntN(500)),
		})
	}
	return events
}

func keysOf(h *schemas.History) (names []string) {
	for _, key := range h.Keys {
		names = append(names, strings.Join(slices.Sorted(slices.Values(key)), "×"))
	}
	return names
}

func TestTheSearchFindsLateKeysAndDropsUselessOnes(t *testing.T) {
	t.Parallel()
	events, r := orders(100_000), newRig(t, searching)
	r.write(events[:2000], nil)
	r.read(func() {})
	if first := keysOf(r.middle.plan()); slices.Contains(first, "customer") || !slices.Contains(first, "channel×noise") {
		t.Fatalf("the first keys are %v, which leaves the search nothing to do", first)
	}
	r.write(events[2000:], nil)
	most := int64(0)
	r.read(func() { most = max(most, r.Status().Join.Keys) })
	keys, c := keysOf(r.middle.plan()), r.Status().Join
	if !slices.Contains(keys, "customer") || !slices.Contains(keys, "channel×region") || len(keys) > 5 || c.Keys > most/2 {
		t.Errorf("the keys are %v, with %d values of at most %d", keys, c.Keys, most)
	}
	if got := auc(events[2000:], r.scores()); !(got > 0.83) || !slices.Contains(c.Revisions[0].Came, "customer") {
		t.Errorf("the AUC is %.3f, after the revisions %+v", got, c.Revisions)
	}
}

func TestListedKeysAreTheOnlyOnes(t *testing.T) {
	t.Parallel()
	r := newRig(t, searching+"\nhistory: {keys: [region, noise]}")
	r.fit(orders(26_000), nil)
	if keys := keysOf(r.middle.plan()); slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, "c") }) {
		t.Errorf("the keys are %v", keys)
	}
}

func TestAChangeOfPlanSurvivesKillsAndLeaksNothing(t *testing.T) {
	t.Parallel()
	const n, cut = 30_000, 27_000
	events, calm := orders(n), newRig(t, searching)
	calm.fit(events, nil)
	if len(calm.Status().Join.Revisions) == 0 {
		t.Fatal("the plan has not changed")
	}

	random, killed := rand.New(rand.NewPCG(5, 0)), newRig(t, searching)
	killed.messageRows = func() int { return 1 + random.IntN(300) }
	killed.write(events, nil)
	killed.read(func() {
		if given := killed.events[0].given; given > 18_000 && random.IntN(12) == 0 {
			killed.restart()
		}
	})
	killed.finish()
	if !calm.sameAs(killed) {
		t.Error("kills change the forecasts, the history or the counts")
	}

	changed, other := make([]row, n), newRig(t, searching)
	for i, e := range events {
		changed[i] = maps.Clone(e)
		if e["known"].(float64) >= timeOf(events[cut]) {
			changed[i]["y"] = 1 - e["y"].(int)
		}
	}
	other.fit(changed, nil)
	if !sameBits(calm.scores()[:cut+1], other.scores()[:cut+1]) || sameBits(calm.scores(), other.scores()) {
		t.Error("a score depends on what was not known at its time")
	}
}

// Each model, also one from before a change, is given the newest records, as a consumer's would be.
func TestEveryPlanReadsTheSameRecordsAsTraining(t *testing.T) {
	t.Parallel()
	events, r := orders(30_000), newRig(t, searching)
	for i := range events { // so that the last event changes nothing that the next reads
		events[i]["t"], events[i]["known"] = start+float64(i/2*20), start+float64(i/2*20)+50_001
	}
	var plans []*schemas.History
	for _, end := range []int{10_001, 20_001, 22_001, 29_001} {
		from := int(r.Status().Join.Events())
		r.write(events[from:end], nil)
		r.read(func() {})
		f, page := r.Learner().Forecaster(), r.History()
		snapshot, err := r.Learner().Snapshot()
		r.must(err)
		update, err := snapshot.Update.Encode()
		r.must(err)
		p, err := predict.Open(schemas.File{Basis: snapshot.Encoded, Update: update, History: page})
		r.must(err)
		rows, _, err := p.Read(rowtest.Batch(t, events[end]))
		r.must(err)
		served := f.Forecast(rows)[0]
		r.write(events[end:end+1], nil)
		r.read(func() {})
		if trained := r.scores()[0]; !(math.Abs(served-trained) < 1e-6) {
			t.Errorf("after %d events a consumer's features give %v, and the job's %v", end, served, trained)
		}
		plans = append(plans, snapshot.Basis.History)
	}
	if reflect.DeepEqual(plans[0], plans[3]) {
		t.Error("the plan has not changed")
	}
}
