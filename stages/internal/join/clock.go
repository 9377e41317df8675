package join

import (
	"maps"
	"math"
	"slices"
	"time"
)

// advance does all that is due before an event's time. A lone event far ahead is not
// believed until the next one is as far, so that a wrong time makes nothing expire.
func (j *Join) advance(t float64, sure bool) {
	clock := t
	if j.events.next > 0 {
		if !sure && t-j.counts.Clock > max(j.cfg.Labels.Wait.Seconds(), day) {
			clock = min(t, j.last)
		}
		clock = max(clock, j.counts.Clock)
	}
	if j.counts.Clock = clock; t != j.last {
		j.countEvents()
	}
	j.last = t
	j.until(t, clock)
	if j.events.next%segmentRows == 0 && !j.past.surveying {
		j.handOver()
		j.prune()
	}
}

// prune forgets closed events, except those within their wait and the latest.
func (j *Join) prune() {
	const spared = 16 // segments
	before := j.counts.Clock - j.cfg.Labels.Wait.Seconds()
	if j.counted < j.events.next {
		before = min(before, j.events.at(j.counted).time())
	}
	j.events.prune(before, spared, func(_ int64, e entry) { delete(j.byID, e.id()) })
}

// until takes the labels before one time and the deadlines before another, in their order.
func (j *Join) until(labels, deadlines float64) {
	for {
		label, deadline := j.future.next(), min(j.deadlines.next(), j.orphans.next())
		switch {
		case label < labels && (label <= deadline || deadline >= deadlines):
			j.arrive(j.future.pop().entry)
		case deadline >= deadlines:
			return
		case deadline == j.deadlines.next():
			j.expire(j.deadlines.pop().entry)
		default:
			if n := j.orphans.pop().entry; j.labels.state(n) == early {
				j.orphan(n)
			}
		}
	}
}

// Rest does what need not wait for another event, once none has come for a while: it takes
// the labels of the events that are there. If all labels have been added, their time also counts.
func (j *Join) Rest(allLabels bool) error {
	if j.events.next == 0 {
		return j.err
	}
	j.past.note(restStep, allLabels, false)
	j.counts.Clock = max(j.counts.Clock, j.last)
	j.countEvents()
	j.until(math.Nextafter(j.counts.Clock, never), j.counts.Clock)
	if j.cfg.Labels.Input == "" {
		return j.err
	}
	var ahead queue
	for j.future.len() > 0 {
		d := j.future.pop()
		if _, known := j.byID[j.labels.at(d.entry).id()]; known && j.labels.at(d.entry).origin().partition != own {
			j.arrive(d.entry)
		} else {
			ahead.push(d)
		}
	}
	for j.future = ahead; allLabels && j.cfg.Data.LabelTime == "" && j.deadlines.next() < min(j.newestLabel, float64(time.Now().Unix())) && j.counts.Clock > j.covered+j.wait; {
		j.expire(j.deadlines.pop().entry)
	}
	return j.err
}

// Finish ends a file: every label is learned and every wait runs out. The history stays as
// it was at the last event.
func (j *Join) Finish() error {
	if j.past.surveying && j.events.next > 0 {
		j.startHistory()
	}
	j.countEvents()
	j.until(math.Nextafter(j.counts.Clock, never), j.counts.Clock)
	j.past.frozen = true
	j.until(never, never)
	j.events.each(func(n int64, _ entry, _ state) { j.expire(n) })
	for _, label := range slices.Sorted(maps.Values(j.earlyByID)) {
		j.orphan(label)
	}
	return j.Flush()
}

// Cover notes that a backfill has had all the events so far.
func (j *Join) Cover() { j.covered = j.counts.Clock }
