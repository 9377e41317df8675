package flow

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event"
)

// story is an incident, and what a job must make of it besides what the oracle asks.
type story struct {
	incident   func(w *world)
	partitions int
	unhealthy  string // in the text of a grave trouble that there must have been
	stays      bool   // to the end
	logs       string
	counts     func(c *schemas.Join) bool
}

func allMatch(c *schemas.Join) bool { return c.Unmatched == 0 && c.Expired == 0 }

var stories = map[string]story{
	"an event two hours ahead": {
		incident: func(w *world) { w.skew(during(w.events, onset, 1), 2*hour) },
		logs:     "data.time",
		counts:   func(c *schemas.Join) bool { return allMatch(c) && c.Mistimed == 1 },
	},
	"an event 20 days ahead, and a pause": {
		incident: func(w *world) {
			keepBack(during(w.events, onset+1, 600), onset+600)
			w.skew(during(w.events, onset, 1), 20*event.Day)
		},
		counts: allMatch,
	},
	"hundreds of events 20 days ahead": {
		incident: func(w *world) { w.skew(during(w.events, onset, 100), 20*event.Day) },
		counts:   allMatch,
	},
	"batches of labels in no order": {
		incident: func(w *world) {
			const period, batches, writing = 6000, 3, 500
			keepBack(during(w.labels, start+batches*period, writing), start+batches*period+writing)
			for _, s := range during(w.labels, start, batches*period) {
				s.written = start + period*math.Ceil((s.written-start)/period) + writing*w.random.Float64()
			}
		},
		partitions: 3,
		counts:     allMatch,
	},
	"test events from years before": {
		incident: func(w *world) {
			w.skew(during(w.events, start, 10), -6*event.Year)
			w.labels = slices.DeleteFunc(w.labels, func(s sent) bool { return s.event < 10 })
			clear(w.positive[:10])
		},
		counts: func(c *schemas.Join) bool { return c.Unmatched == 0 && c.Expired <= 10 },
	},
	"a label outage and its backlog": {
		incident: func(w *world) { keepBack(during(w.labels, onset, 2.3*hour), onset+2.3*hour) },
		counts:   allMatch,
	},
	"labels that are lost for a while": {
		incident: func(w *world) { w.spoil(during(w.labels, onset, 1.5*hour), lose) },
		logs:     "labels.input",
		counts:   func(c *schemas.Join) bool { return c.Withheld > 4500 && c.Withheld < 5500 },
	},
	"labels that are lost for good": {
		incident:  func(w *world) { w.spoil(during(w.labels, onset, event.Day), lose) },
		unhealthy: "labels.input", stays: true,
		counts: func(c *schemas.Join) bool { return c.Waiting > before },
	},
	"a partition of labels that is lost for good": {
		incident:  func(w *world) { w.spoil(onPartition(during(w.labels, onset, event.Day), 1), lose) },
		unhealthy: "partition 1", stays: true, partitions: 3,
		counts: func(c *schemas.Join) bool { return c.Waiting > before },
	},
	"all but a few labels are lost": {
		incident:  func(w *world) { w.spoil(w.some(during(w.labels, onset, event.Day), 0.98), lose) },
		unhealthy: "labels.input",
		counts:    func(c *schemas.Join) bool { return c.Waiting+c.Withheld > before-1500 },
	},
	"ids that gain a prefix": {
		incident:  func(w *world) { w.spoil(during(w.labels, onset, event.Day), prefix) },
		unhealthy: "labels.id", stays: true,
		counts: func(c *schemas.Join) bool { return c.Waiting > before && c.Unmatched > 2000 },
	},
	"ids that have a prefix for a while": {
		incident:  func(w *world) { w.spoil(during(w.labels, onset, hour), prefix) },
		unhealthy: "labels.id",
		counts:    func(c *schemas.Join) bool { return c.Withheld > 2500 && c.Waiting < 2000 },
	},
	"a partition of events that is two hours late": {
		incident:   func(w *world) { delay(onPartition(during(w.events, onset, event.Day), 0), 2*hour) },
		partitions: 4,
		counts:     allMatch,
	},
	"corrections": {
		incident: func(w *world) { w.correct(w.some(during(w.labels, start, event.Day), 0.7)) },
		counts:   func(c *schemas.Join) bool { return allMatch(c) && c.Corrected > 3000 && c.Duplicate == 0 },
	},
}

func TestEachIncidentCostsOnlyItsRows(t *testing.T) {
	for name, s := range stories {
		for _, how := range []manner{{live: true, kills: 3}, {}} {
			t.Run(fmt.Sprintf("%s, live %v", name, how.live), func(t *testing.T) {
				t.Parallel()
				w := newWorld(1, 2*before, max(s.partitions, 1), max(s.partitions, 1))
				s.incident(w)
				o := w.run(newRig(t, clicks), how)
				c := o.Status().Join
				wrong := o.check()
				if off := o.worstError(); !(off < 0.1) {
					wrong = append(wrong, fmt.Sprintf("the model is off by %.3f", off))
				}
				if !strings.Contains(fmt.Sprint(o.unhealthy), s.unhealthy) || !strings.Contains(o.log.String(), s.logs) {
					wrong = append(wrong, fmt.Sprintf("the troubles were %v, and the log is\n%s", o.unhealthy, o.log.String()))
				}
				if len(wrong) > 0 || !s.counts(c) || s.stays && !o.Status().Doubts {
					t.Errorf("%s\n%+v", strings.Join(wrong, "\n"), *c)
				}
			})
		}
	}
}

func TestALiveJobSaysThatItsLabelsAreSilentUntilTheyAreBack(t *testing.T) {
	w := newWorld(1, 2*before, 1, 1)
	keepBack(during(w.labels, onset, 2*hour), onset+2*hour)
	o := w.run(newRig(t, clicks), manner{live: true})
	if c := o.Status(); !strings.Contains(o.unhealthy["labels_silent"], "labels.input") || len(o.unhealthy) > 1 || len(c.Troubles) > 0 {
		t.Errorf("the troubles were %v, and are %v", o.unhealthy, c.Troubles)
	}
}

func TestABacklogSeesThroughAndCountsAMessageFromTheFuture(t *testing.T) {
	const wrong = 100
	for _, topic := range []string{"events", "labels"} {
		w := newWorld(1, 2*before, 1, 1)
		rows := map[string][]sent{"events": w.events, "labels": w.labels}[topic]
		w.skew(w.first(during(rows, onset, event.Day), wrong), 2*hour)
		o := w.run(newRig(t, clicks), manner{})
		if c := o.Status().Join; !allMatch(c) || c.Mistimed != wrong || len(o.unhealthy) > 0 || len(o.check()) > 0 {
			t.Errorf("%s: %v, with the troubles %v and the counts %+v", topic, o.check(), o.unhealthy, c)
		}
	}
}

func TestTheFirstLabelsMayFillOnePartitionAfterAnother(t *testing.T) {
	w := newWorld(1, before, 1, 3)
	for p := range 3 {
		keepBack(onPartition(during(w.labels, start, event.Day), p), start+2*hour+4*minute*float64(p))
	}
	o := w.run(newRig(t, clicks), manner{live: true, busy: true, kills: 3})
	if c := o.Status().Join; !allMatch(c) || len(o.check()) > 0 {
		t.Errorf("%v, with the counts %+v", o.check(), c)
	}
}

func TestAnUndisturbedJobHasNoTrouble(t *testing.T) {
	for _, how := range []manner{{live: true}, {}} {
		if o := newWorld(2, before, 4, 3).run(newRig(t, clicks), how); o.log.Len() > 0 {
			t.Errorf("%+v logs\n%s", how, o.log.String())
		}
	}
}

func TestAnOperatorCanAcceptARateThatHasFallen(t *testing.T) {
	w := newWorld(1, 2*before, 1, 1)
	w.spoil(onPartition(during(w.labels, onset, event.Day), 0), prefix)
	o := w.run(newRig(t, clicks), manner{})
	waiting := o.Status().Join.Waiting
	for _, want := range []bool{true, false} {
		if changed, err := o.Accept(1); changed != want || err != nil {
			t.Fatalf("changed is %v, with the error %v", changed, err)
		}
		o.restart()
	}
	o.match.Idle(start + event.Year)
	if now := o.Status().Join; now.Waiting >= waiting {
		t.Errorf("%d events waited, and now the counts are %+v", waiting, now)
	}
}

func TestPositivesThatComeInBurstsAreUsualFromTheThirdOn(t *testing.T) {
	const period, burst = 3000, 600
	w := newWorld(1, 10*period, 1, 1)
	for i, s := range w.labels {
		if s.event%period >= burst {
			lose(&w.labels[i])
		}
	}
	o := w.run(newRig(t, clicks), manner{})
	if c := o.Status().Join; c.Withheld > 2*period || c.Defaulted < 6*period {
		t.Errorf("the counts are %+v", c)
	}
}

func TestLabelsThatAreAllLateMakeNoModel(t *testing.T) {
	w := newWorld(1, before, 1, 1)
	for i, s := range w.labels {
		w.labels[i].written = start + float64(s.event) + 35*minute
		w.labels[i].set("t", w.labels[i].written)
	}
	o := w.run(newRig(t, clicks), manner{live: true})
	c := o.Status().Join
	if len(o.learned) > 0 || c.Defaulted > 0 || c.Late != int64(len(w.labels)) || !strings.Contains(o.Status().Cause(), "labels.wait") {
		t.Errorf("the counts are %+v", c)
	}
	for _, seconds := range c.DelayQuantiles {
		if len(c.DelayQuantiles) != 3 || !(math.Abs(seconds/(35*minute)-1) < 0.025) {
			t.Errorf("the delays are %v", c.DelayQuantiles)
		}
	}
}

func TestWithoutADefaultLabelsWaitForTheirCorrections(t *testing.T) {
	w := newWorld(1, before, 1, 1)
	w.correct(w.some(during(w.labels, start, event.Day), 0.7))
	for n, positive := range w.positive {
		if at := start + float64(n) + 100; !positive {
			w.labels = append(w.labels, sent{row{"id": n, "t": at, "y": 0}, n, at, 0})
		}
	}
	o, wrong := w.run(newRig(t, strings.Replace(clicks, ", default: 0", "", 1)), manner{live: true, kills: 3}), 0
	learned := o.labelsBy("x")
	for n, x := range w.x {
		if label, ok := learned[x]; ok && (label == 1) != w.positive[n] {
			wrong++
		}
	}
	if wrong > 3 || len(learned) < before-1000 {
		t.Errorf("%d of %d events are learned with the label that was corrected", wrong, len(learned))
	}
}

func TestALabelWithOnlyADateIsKnownAtItsDaysEnd(t *testing.T) {
	w, days := newWorld(1, 0, 1, 1), 150
	var events, labels []row
	for i := range 100 * days {
		day, shop := i/100, i%10
		at := math.Floor(start/event.Day+float64(day))*event.Day + 8*hour + 300*float64(i%100)
		if i%100 == 0 { // each shop has its luck for a day, which nothing foretells
			w.positive = w.positive[:0]
			for range 10 {
				w.positive = append(w.positive, w.random.IntN(2) == 0)
			}
		}
		y := map[bool]int{true: 1}[w.positive[shop]]
		events = append(events, row{"id": i, "t": at, "shop": fmt.Sprint("s", shop), "y": y})
		labels = append(labels, row{"id": i, "t": time.Unix(int64(at), 0).UTC().Format(time.DateOnly), "y": y})
	}
	r := newRig(t, linear+"data: {label: y, id: id, time: t}\nlabels: {input: labels, time: t, wait: 1h}\nhistory: {keys: [shop], half_lives: [1h, 1d]}")
	r.fit(events, labels)
	if got, c := auc(events, r.scores()), r.Status().Join; !(math.Abs(got-0.5) < 0.06) || c.Matched != int64(len(events)) {
		t.Errorf("the AUC is %.3f, and the counts are %+v", got, c)
	}
}

func TestALabelWithoutATimeIsKnownAfterTheWait(t *testing.T) {
	w := newWorld(1, before, 1, 1)
	var events []row
	for n, e := range w.events {
		e.set("y", 0)
		e.set("known", nil)
		if w.positive[n] {
			e.set("y", 1)
			e.set("known", timeOf(e.row)+300)
		}
		events = append(events, e.row)
	}
	for _, wait := range []string{"", "labels: {wait: 30m}"} {
		r := newRig(t, linear+"data: {label: y, id: id, time: t, label_time: known}\n"+wait)
		r.fit(events, nil)
		if c := r.Status().Join; c.Matched != before || !(auc(events, r.scores()) > 0.8) {
			t.Errorf("%q gives the counts %+v, and rejects %v", wait, c, r.Status().Rejected)
		}
	}
}

func TestAnUpdateOfAnEventsRowBringsItsLabel(t *testing.T) {
	w := newWorld(1, before, 1, 1)
	for n := range w.events[:before] {
		w.events[n].set("y", nil)
		update := w.events[n]
		update.set("y", map[bool]int{true: 1}[w.positive[n]])
		update.written += 10 + 590*w.random.Float64()
		w.events = append(w.events, update)
	}
	w.labels = nil
	for _, wait := range []string{"", "labels: {wait: 30m}"} {
		r := newRig(t, linear+"data: {label: y, id: id, time: t}\n"+wait)
		r.config.Job.Kafka.Envelope = "debezium"
		r.Chain = New(r.config)
		o := w.run(r, manner{live: true, kills: 3})
		learned, c := o.labelsBy("x"), o.Status().Join
		for n, x := range w.x {
			if label, ok := learned[x]; ok && (label == 1) != w.positive[n] || c.Matched != before || c.Duplicate > 0 {
				t.Fatalf("%q: event %d is learned as %d, and the counts are %+v", wait, n, label, c)
			}
		}
	}
}

func TestANullLabelSaysNotYet(t *testing.T) {
	r := newRig(t, linear+"data: {label: y, id: id, time: t}\nlabels: {input: labels, time: t, wait: 30m, value: 1}")
	r.write([]row{{"id": 1, "t": start, "x": 1}}, []row{{"id": 1, "t": nil, "y": nil}})
	r.read(func() {})
	r.match.Idle(start + event.Year)
	if fault, c := r.labels[0].faults[0], r.Status().Join; fault == nil || !fault.Pending || c.Waiting != 1 {
		t.Errorf("the fault is %v, and the counts are %+v", fault, c)
	}
	if rejected := r.Status().Rejected; len(rejected) > 0 {
		t.Errorf("the rejected rows are %v", rejected)
	}
}

func TestOverdueEventsMakeRoom(t *testing.T) {
	w := newWorld(1, 2*before, 1, 1)
	w.spoil(during(w.labels, onset, event.Day), lose)
	o := w.run(newRig(t, strings.Replace(clicks, "default: 0", "default: 0, max_waiting: 5000", 1)), manner{})
	if c := o.Status().Join; c.Waiting != 5000 || c.Withheld < 8000 || len(o.check()) > 0 {
		t.Errorf("%v, with the counts %+v", o.check(), c)
	}
}
