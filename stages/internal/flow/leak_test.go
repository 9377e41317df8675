package flow

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"
)

const ownLabels = linear + "data: {label: y, id: id, time: t, label_time: known, warmup: 1024}"

// visits returns events of which several share each time, and whose labels come up to 300 s later.
func visits(n int, label func(random *rand.Rand, user int) bool) (events []row) {
	random := rand.New(rand.NewPCG(2, 0))
	for i := range n {
		user, at, y := random.IntN(200), start+float64(i/4*4), 0
		if label(random, user) {
			y = 1
		}
		events = append(events, row{
			"id": i, "t": at, "known": at + float64(random.IntN(4)*100), "y": y, "user": fmt.Sprint("u", user),
			"session": fmt.Sprint("s", i), "price": random.Float64(),
		})
	}
	return events
}

func fondUsers(random *rand.Rand, user int) bool { return random.IntN(10) < 1+8*(user%2) }

func auc(events []row, scores []float64) float64 {
	var positive []bool
	for _, e := range events[len(events)/2:] {
		positive = append(positive, e["y"] == 1)
	}
	scores = slices.Clone(scores[len(events)/2:])
	stat.SortWeightedLabeled(scores, positive, nil)
	found, wrong, _ := stat.ROC(nil, scores, positive, nil)
	return integrate.Trapezoidal(wrong, found)
}

func TestTheHistoryFindsItsKeysAndLeaksNothing(t *testing.T) {
	const n, cut = 8000, 6001
	events, r := visits(n, fondUsers), newRig(t, ownLabels)
	r.fit(events, nil)
	if keys, got := fmt.Sprint(r.middle.plan().Keys), auc(events, r.scores()); keys != "[[] [user] [user $hour]]" || got < 0.85 {
		t.Errorf("the keys %s give an AUC of %.3f", keys, got)
	}

	changed, other := make([]row, n), newRig(t, ownLabels)
	for i, e := range events {
		changed[i] = maps.Clone(e)
		if e["known"].(float64) >= timeOf(events[cut]) {
			changed[i]["y"] = 1 - e["y"].(int)
		}
		if i > cut {
			changed[i]["user"], changed[i]["price"] = events[cut]["user"], 50.0
		}
	}
	other.fit(changed, nil)
	if !sameBits(r.scores()[:cut+1], other.scores()[:cut+1]) || sameBits(r.scores()[cut+1:], other.scores()[cut+1:]) {
		t.Error("a score depends on what was not known at its time")
	}
}

func TestRandomLabelsCannotBePredicted(t *testing.T) {
	events, r := visits(20_000, func(random *rand.Rand, _ int) bool { return random.IntN(2) == 0 }), newRig(t, ownLabels)
	r.fit(events, nil)
	if got := auc(events, r.scores()); !(got > 0.48 && got < 0.52) {
		t.Errorf("the AUC is %.3f", got)
	}
}
