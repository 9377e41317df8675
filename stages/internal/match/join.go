package match

import (
	"errors"
	"fmt"
	"time"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// join is where each event and label stands, and the steps that change that.
type join struct {
	spec   Spec
	events events
	labels labels
	state

	// These count the events that are held with a label, and with one that is not the default.
	held, heldPositives int64
	fact                event.Fact
	delayCells          cells.Row
}

// emit lends the fact, which so costs no allocation.
func (j *join) emit(kind event.Kind, n int64, time float64, labels cells.Row) {
	j.fact = event.Fact{Kind: kind, Event: n, Time: time, Clock: j.Clock.Now, Cells: labels}
	j.spec.Emit(&j.fact)
}

// wait is a day longer while labels have only dates, since one of the deadline's day may be in time.
func (j *join) wait() float64 {
	if j.Dated > 0 {
		return j.spec.Wait + event.Day
	}
	return j.spec.Wait
}

// inTime reports whether a label of some time counts for an event.
func (j *join) inTime(n int64, t float64) bool {
	e := j.events.head(n)
	return t <= max(e.time, e.place)+j.wait()
}

// value returns what an event is learned with, given its label.
func (j *join) value(n int64, l label) cells.Row {
	if j.spec.Delay {
		return timer{j}.cells(n, l)
	}
	return l.Cells
}

// arrive takes a label whose time has come.
func (j *join) arrive(number int64) {
	l := j.labels.get(number)
	n, known := j.events.byID.find(l.ID.Hash)
	switch {
	case backfilled(j, l), !known && l.Time <= j.Covered:
		j.Totals.Backfilled++
		j.labels.move(number, closed)
	case known && j.events.State(n) == voided, !known && voider{j}.awaits(l.ID.Hash):
		voider{j}.overrule(number, l)
	case l.Voids() && known:
		voider{j}.arrive(n, number, l)
	case l.Voids():
		voider{j}.await(number, l)
	case known:
		j.meet(n, number, l)
	default:
		j.await(number, l)
	}
}

// meet takes a label whose event has come.
func (j *join) meet(n, number int64, l label) {
	state, inTime := j.events.State(n), j.inTime(n, l.place)
	first, labelled := j.labels.byID.find(l.ID.Hash)
	switch repeats := !labelled || j.spec.repeats(l.Label, j.labels.get(first).Label); {
	case state == waiting && inTime:
		j.noteArrival(l, hit)
		j.take(n, number)
	case !inTime && state < ledger.Closed && j.Watermark.suspects(l.Origin.Partition, number): // its time may yet prove wrong
	case state == waiting, state == closed:
		j.noteArrival(l, late)
		j.refuseLate(number, n)
	case state == matched && j.events.head(n).time <= j.Covered:
		j.Totals.Backfilled++
		j.labels.move(number, closed)
	case repeats, number < j.Forgot.Labels:
		j.Totals.RepeatedLabels++
		j.labels.move(number, closed)
	case inTime:
		j.correct(n, first, number)
	default:
		j.refuseLate(number, n)
	}
}

// await keeps a label whose event has not come.
func (j *join) await(number int64, l label) {
	first, repeat := j.labels.byID.find(l.ID.Hash)
	switch {
	case !repeat:
		j.noteArrival(l, stranger)
	case j.spec.repeats(l.Label, j.labels.get(first).Label):
		j.Totals.RepeatedLabels++
		j.labels.move(number, closed)
		return
	case !j.spec.Delay && j.labels.get(first).place > l.place:
		j.Totals.Corrected++
		j.labels.move(number, closed)
		return
	case j.labels.State(first) == early:
		j.Totals.Corrected++
		j.labels.move(first, closed)
	}
	j.labels.keepEarly(number, l)
}

// collect gives a new event the label that came before it, if one did.
func (j *join) collect(n int64, id uint64) {
	number, came := j.labels.byID.find(id)
	if !came {
		return
	}
	state := j.labels.State(number)
	if state != early && state != orphaned { // it is of an earlier event of this id, which is forgotten
		j.labels.byID.remove(id, number)
		return
	}
	l := j.labels.get(number)
	usable := j.events.State(n) == waiting && j.inTime(n, l.place)
	if usable && state == orphaned {
		j.Totals.Unmatched--
		j.Totals.Recovered++
	}
	switch {
	case j.events.State(n) == voided:
		voider{j}.overrule(number, l)
	case usable && l.Voids():
		voider{j}.take(n, number)
	case usable:
		j.noteArrival(l, found)
		j.take(n, number)
	case state == early:
		j.refuseLate(number, n)
	}
}

// take gives a waiting event its first label.
func (j *join) take(n, number int64) {
	if number < j.Forgot.Labels || j.Forgot.has(n) {
		j.forgo(n, number)
		return
	}
	if j.spec.Delay && !(timer{j}).admit(n, number) {
		return
	}
	j.Totals.Delays.note(j.delay(n, j.labels.get(number)))
	j.Corrections.noteLabel()
	j.hold(n, number)
	if !j.spec.holds() && j.Corrections.wait() == 0 {
		j.release(n, j.knownAt(n, j.labels.get(number)))
	}
}

// knownAt is a label's own time, unless that is too late and its place in its partition is not.
func (j *join) knownAt(n int64, l label) float64 {
	if j.inTime(n, l.Time) {
		return l.Time
	}
	return l.place
}

// delay is by the event's own time, unless only its place makes sense of the label.
func (j *join) delay(n int64, l label) float64 {
	e, known := j.events.head(n), j.knownAt(n, l)
	if own := known - e.time; own >= 0 && own <= j.wait() {
		return own
	}
	return known - e.place
}

func (j *join) hold(n, number int64) {
	l := j.labels.get(number)
	j.events.Move(n, held)
	j.labels.move(number, held)
	j.labels.byID.set(l.ID.Hash, number)
	j.countHeld(l, +1)
	if !j.spec.holds() && j.Corrections.wait() > 0 {
		j.labels.settling.Push(l.place, number)
	}
	j.emit(event.Known, n, j.knownAt(n, l), j.value(n, l))
}

func (j *join) countHeld(l label, change int64) {
	j.held += change
	if j.spec.positive(l) {
		j.heldPositives += change
	}
}

// correct takes another value for an event that has a label. The latest by its time counts,
// except that a delay ends at the earliest.
// A place alone proves no label earlier, since one that was wrongly suspected has an early place.
func (j *join) correct(n, first, second int64) {
	old, l := j.labels.get(first), j.labels.get(second)
	if j.spec.Delay && !(timer{j}).admit(n, second) {
		return
	}
	j.Totals.Corrected++
	if !j.spec.Delay {
		j.Totals.Delays.note(j.delay(n, l)) // the wait has to cover it too
	}
	if !j.spec.Delay && l.place < old.place && j.knownAt(n, l) < j.knownAt(n, old) {
		j.labels.move(second, closed)
		return
	}
	j.Corrections.note(l.place - old.place)
	j.labels.move(first, closed)
	if j.events.State(n) == matched { // too soon, so from now on labels wait for their corrections
		j.labels.move(second, matched)
		j.labels.byID.set(l.ID.Hash, second)
		return
	}
	j.countHeld(old, -1)
	j.emit(event.Retracted, n, max(j.knownAt(n, old), j.events.head(n).place), j.value(n, old))
	j.hold(n, second)
}

// unhold closes a held event's label, and returns it.
func (j *join) unhold(n int64, to ledger.State) (number int64, l label) {
	number = j.labels.byID.get(j.events.head(n).id)
	l = j.labels.get(number)
	j.countHeld(l, -1)
	j.labels.move(number, to)
	return number, l
}

// release has a held event learned with its label.
func (j *join) release(n int64, now float64) {
	if j.Forgot.going() {
		j.takeBack(n)
		j.drop(n, now)
		return
	}
	_, l := j.unhold(n, matched)
	j.Forgot.Thinning = j.Forgot.Thinning && !j.spec.positive(l)
	j.Totals.Matched++
	j.Rate.note(j.spec.positive(l))
	j.events.Move(n, matched)
	j.emit(event.Due, n, now, j.value(n, l))
}

// expire ends the wait of an event that has not been closed.
func (j *join) expire(n int64) {
	e := j.events.head(n)
	deadline := e.place + j.wait()
	if e.time <= j.Clock.Now {
		deadline = max(e.time, e.place) + j.wait()
	}
	switch state := j.events.State(n); {
	case state == held:
		j.release(n, deadline)
	case state == forgone:
		j.Forgot.Thinning = true
		j.drop(n, deadline)
	case j.Forgot.going() || j.Forgot.Thinning || j.Forgot.has(n):
		j.drop(n, deadline)
	case j.spec.Delay && timer{j}.hadUnfit(n):
		j.drop(n, deadline)
	case j.spec.Default == nil:
		j.Rate.note(false)
		j.drop(n, deadline)
	default:
		j.makeUp(n, deadline)
	}
}

// makeUp has an event learned with the default.
func (j *join) makeUp(n int64, deadline float64) {
	j.Rate.note(false)
	j.events.Move(n, closed)
	j.Totals.Defaulted++
	j.emit(event.Known, n, deadline, j.spec.Default)
	j.emit(event.Due, n, deadline, j.spec.Default)
}

var errNoEvent = errors.New("no event has this label's id, or its event is long past labels.wait")

func (j *join) refuseLate(number, n int64) {
	l := j.labels.get(number)
	delay := j.delay(n, l)
	j.Totals.Late++
	if !l.Voids() {
		j.Totals.Delays.note(delay)
	}
	const text = "the label came after its event had stopped waiting: its delay is %v, and labels.wait is %v"
	j.refuse(number, closed, fmt.Errorf(text, duration(delay), duration(j.spec.Wait)))
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * 1e9) }

func (j *join) refuse(number int64, to ledger.State, cause error) {
	j.Totals.Unmatched++
	j.labels.move(number, to)
	if l := j.labels.get(number); l.Origin.Partition >= 0 {
		j.spec.Refuse(l.Label, cause)
	}
}
