package match

import (
	"fmt"
	"math"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// timer makes a label of the time from an event to the first message about it. Quick outcomes are
// known before slow ones, so events are learned in their own order, and not in that of their labels.
type timer struct{ *join }

// timing is what a timer stores.
type timing struct {
	Latest   float64 // of the times that have ended a delay
	Negative tally
}

// seconds goes by the rows' own times alone: their places in the stream are too rough to be learned.
// Where the label has only a date, it is whole days if the event has too, and otherwise runs to
// the middle of what is left of that day.
func (t timer) seconds(n int64, l label) float64 {
	const hour, ticks = 3600, 1e6 // a time since 1970 is exact to less than a microsecond
	longest := l.Time - t.events.head(n).time
	if longest < 0 || !l.OnlyDate() {
		return math.Round(longest*ticks) / ticks
	}
	shortest := math.Round(longest - event.Day)
	if odd := math.Abs(math.Remainder(shortest, event.Day)); odd == 0 || odd == hour && shortest > 0 { // as when summer time begins
		return shortest
	}
	return math.Round((max(shortest, 0) + longest) / 2)
}

// cells returns the label that is learned. It is valid until the next call.
func (t timer) cells(n int64, l label) cells.Row {
	t.delayCells = t.delayCells[:0].AppendNumber(0, t.seconds(n, l))
	return t.delayCells
}

// admit refuses a label whose time gives no delay within the wait. An event that is waiting
// remembers it, and so does not get the default.
func (t timer) admit(n, number int64) bool {
	l := t.labels.get(number)
	seconds := t.seconds(n, l)
	t.Timing.Negative.note(seconds < 0)
	switch {
	case seconds < 0:
		const text = "the label's time is %v before its event's, which gives no delay: check that labels.time and data.time are on one clock"
		t.refuse(number, closed, fmt.Errorf(text, duration(-seconds)))
	case l.Time > t.events.head(n).time+t.wait():
		t.Totals.Late++
		t.refuse(number, closed, fmt.Errorf("the label's delay is %v, and labels.wait is %v", duration(seconds), duration(t.spec.Wait)))
	default:
		t.Timing.Latest = max(t.Timing.Latest, l.Time)
		t.forgetUnfit(n)
		return true
	}
	if t.events.State(n) == waiting {
		t.forgetUnfit(n)
		t.labels.Move(number, unfit)
		t.labels.byID.set(l.ID.Hash, number)
	}
	return false
}

// unfit returns the label that a waiting event was refused, if there is one.
func (t timer) unfit(n int64) (number int64, found bool) {
	number, found = t.labels.byID.find(t.events.head(n).id)
	return number, found && t.labels.State(number) == unfit
}

func (t timer) forgetUnfit(n int64) {
	if number, found := t.unfit(n); found {
		t.labels.discard(number)
	}
}

// hadUnfit reports whether a label came for an event, and could not be used.
func (t timer) hadUnfit(n int64) bool {
	_, found := t.unfit(n)
	return found
}

// releaseInOrder lets go of the oldest events as far as all have their labels, since no slower one
// can then be missing among them.
func (t timer) releaseInOrder() {
	for oldest := &t.events.deadlines; oldest.Len() > 0 && t.events.State(oldest.First().Entry) != waiting; {
		if n := oldest.Pop().Entry; t.events.State(n) < ledger.Closed {
			doubter(t).due(n)
		}
	}
}
