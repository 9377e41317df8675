package match

import (
	"errors"
	"slices"
)

// doubt follows the stretches of events without a label, in the order of their deadlines. One that
// is unusually long waits for the next label, and is then either defaulted or dropped whole.
type doubt struct {
	Events []int64 // that wait so, or have been voided since
	Closed int64   // of the present stretch, and no longer waiting
	// Carry is what the earlier stretches lacked, less a credit for each label.
	Carry float64

	// A stream whose positives come in bursts has long stretches again and again. Those are usual.
	Spells []spell
	Spell  spell // the present one
	Calm   int   // labels since its last long stretch
}

// spell is some long stretches that came close together.
type spell struct {
	Expected float64 // in the longest
	Events   int64
	Until    int64 // the event at which it is forgotten
}

// limit returns the expected labels at which a stretch is dropped: twice those of the second
// longest spell, so that a third like two others is usual.
func (d *doubt) limit() float64 {
	if len(d.Spells) < 2 {
		return dozens
	}
	return max(dozens, 2*d.Spells[1].Expected)
}

func (d *doubt) shift() int64 {
	n := d.Events[0]
	d.Events = d.Events[1:]
	d.Closed++
	return n
}

// end closes a stretch at an event, and reports whether it is dropped.
func (d *doubt) end(n, events int64, expected float64) (dry bool) {
	limit := d.limit()
	sum := d.Carry + expected
	d.Carry = max(min(sum, 3*credit*limit)-credit*limit, 0)
	d.Calm++
	if sum >= dozens/2 {
		d.Spell.Expected = max(d.Spell.Expected, expected)
		d.Spell.Events += events
		d.Calm = 0
	}
	if d.Calm == dozens/2 && d.Spell.Events > 0 {
		d.remember(n)
	}
	if len(d.Spells) > 0 {
		d.Spells = slices.DeleteFunc(d.Spells, func(s spell) bool { return s.Until < n })
	}
	return sum >= limit
}

func (d *doubt) remember(n int64) {
	const lifetimes, kept = 16, 8
	d.Spell.Until = n + lifetimes*d.Spell.Events
	at := slices.IndexFunc(d.Spells, func(s spell) bool { return s.Expected < d.Spell.Expected })
	if at < 0 {
		at = len(d.Spells)
	}
	d.Spells = slices.Insert(d.Spells, at, d.Spell)
	d.Spells = d.Spells[:min(len(d.Spells), kept)]
	d.Spell = spell{}
}

// doubter decides which events that are due have lost their labels, and which never had one.
type doubter struct{ *join }

// lacking returns the labels that the present stretch should have had.
func (j doubter) lacking() float64 {
	return j.Doubt.Carry + j.expected(float64(j.Doubt.Closed)+float64(len(j.Doubt.Events)))
}

func (j doubter) everMatched() bool { return j.Totals.Matched+j.held > 0 }

// due takes an event whose deadline has passed.
func (j doubter) due(n int64) {
	d := &j.Doubt
	switch {
	case (j.spec.Default != nil || j.spec.Delay) && j.waitedInGap(n):
		j.withhold(n)
	case j.spec.Default == nil:
		j.expire(n)
	case j.events.State(n) == held, j.events.State(n) == forgone:
		j.judge()
		if d.Carry >= d.limit()/2 { // it may be a stray, and goes with the stretch that follows
			d.Events = append(d.Events, n)
		} else {
			j.expire(n)
		}
	case len(d.Events) > 0, !j.everMatched(), j.lacking() >= d.limit()/4:
		d.Events = append(d.Events, n)
	default:
		d.Closed++
		j.expire(n)
	}
}

// judge ends the present stretch. Events that have had their label meanwhile cut it into shorter ones.
func (j doubter) judge() {
	d := &j.Doubt
	d.Events = slices.DeleteFunc(d.Events, j.events.isClosed)
	for first := true; first || len(d.Events) > 0; first = false {
		end := min(1, len(d.Events))
		for end < len(d.Events) && j.events.State(d.Events[end]) != held {
			end++
		}
		stretch, length := d.Events[:end], d.Closed+int64(end)
		dry := d.end(j.events.Next(), length, j.expected(float64(length))) || !j.everMatched()
		d.Events, d.Closed = d.Events[end:], 0
		for _, n := range stretch {
			if dry {
				j.withhold(n)
			} else {
				j.expire(n)
			}
		}
	}
}

var errWithheld = errors.New("the events around this label's may have lost their labels, so none of them is learned")

// withhold drops an event whose label may have been lost. One that has its label goes with
// its neighbours, or the positives would be learned alone.
func (j doubter) withhold(n int64) {
	if j.events.State(n) == held {
		j.refuse(j.takeBack(n), closed, errWithheld)
	}
	j.Totals.Withheld++
	j.drop(n, j.Clock.Now)
}
