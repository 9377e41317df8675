package flow

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/stages/internal/event"
)

var (
	worlds    = flag.Uint64("worlds", 12, "the number of worlds that the simulation draws")
	allShared = flag.Bool("shared", false, "run each of them on several workers, and not every third")
	firstSeed = flag.Uint64("seed", 0, "that of the first of them")
)

// An incident begins at a time, and touches one of the topics.
type incident func(w *world, topic *[]sent, at float64)

func (w *world) offset() float64 {
	return []float64{2 * hour, -2 * hour, 20 * event.Day, -20 * event.Day}[w.random.IntN(4)]
}

func (w *world) span() float64 { return []float64{5, 20 * minute, 2 * hour}[w.random.IntN(3)] }

var incidents = map[string]incident{
	"one wrong clock": func(w *world, topic *[]sent, at float64) {
		w.skew(w.first(during(*topic, at, event.Day), 1), w.offset())
	},
	"a few wrong clocks": func(w *world, topic *[]sent, at float64) {
		w.skew(w.first(during(*topic, at, event.Day), 2+w.random.IntN(20)), w.offset())
	},
	"a minority of wrong clocks": func(w *world, topic *[]sent, at float64) {
		w.skew(w.some(during(*topic, at, hour), 0.15), w.offset())
	},
	"an outage": func(w *world, topic *[]sent, at float64) {
		span := w.span()
		keepBack(during(*topic, at, span), at+span)
	},
	"an open transaction": func(w *world, topic *[]sent, at float64) {
		span := w.span()
		keepBack(onPartition(during(*topic, at, span), 0), at+span)
	},
	"a lag": func(w *world, topic *[]sent, at float64) {
		delay(during(*topic, at, event.Day), w.span())
	},
	"a late partition": func(w *world, topic *[]sent, at float64) {
		delay(onPartition(during(*topic, at, event.Day), 0), w.span())
	},
	"a replay": func(w *world, topic *[]sent, at float64) {
		span := w.span()
		repeat(topic, during(*topic, at-span, span), func(float64) float64 { return at })
	},
	"repeats": func(w *world, topic *[]sent, at float64) {
		repeat(topic, w.some(during(*topic, at, hour), 0.1), func(first float64) float64 { return first + 30*w.random.Float64() })
	},
}

func (w *world) first(rows []*sent, n int) []*sent { return rows[:min(n, len(rows))] }

// draw returns a world with up to three incidents, which may overlap, and says what they are.
func draw(seed uint64) (w *world, story []string) {
	w = newWorld(seed, 2*before, []int{1, 4}[seed%2], []int{1, 3}[seed/2%2])
	if w.random.IntN(4) == 0 {
		w.correct(w.some(during(w.labels, start, event.Day), 0.7))
		story = append(story, "corrections")
	}
	names := slices.Sorted(maps.Keys(incidents))
	for range 1 + w.random.IntN(3) {
		name, topic, of := names[w.random.IntN(len(names))], &w.events, "events"
		if w.random.IntN(2) == 0 {
			topic, of = &w.labels, "labels"
		}
		at := onset + hour*w.random.Float64()
		incidents[name](w, topic, at)
		story = append(story, fmt.Sprintf("%s of the %s at %.0f", name, of, at-start))
	}
	return w, story
}

func TestNoIncidentRuinsTheModel(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*worlds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w, story := draw(seed)
			how := manner{live: w.random.IntN(3) > 0, kills: w.random.IntN(2) * 5}
			calm := newWorld(seed, len(w.x), w.partitions[0], w.partitions[1]).run(newRig(t, clicks), manner{})
			r := newRig(t, clicks)
			if seed%3 == 2 || *allShared {
				r.share(3, 2, 4)
				story = append(story, "several workers")
			}
			o := w.run(r, how)
			wrong := slices.Concat(calm.check(), o.check())
			if got, usual := o.worstError(), calm.worstError(); !(got < usual+0.05) {
				wrong = append(wrong, fmt.Sprintf("the model is off by %.3f, and undisturbed by %.3f", got, usual))
			}
			if len(wrong) > 0 {
				t.Errorf("%+v on %v partitions, with %s:\n%s\n%+v", how, w.partitions, strings.Join(story, ", "), strings.Join(wrong, "\n"), *o.Status().Join)
			}
		})
	}
}
