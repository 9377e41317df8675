// Package match joins labels to their events, and says in the order of time what becomes of each event.
//
// A label is made up only on evidence that none came: the labels have been read past the event's
// deadline, they are finding their events, and the events around it have their usual share.
// docs/internals/time.md has the rules. What the stage says depends only on the sequence of its calls.
package match

import (
	"log/slog"
	"math"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/event/spill"
)

var never = math.Inf(1)

// Spec is the rules of a join, and where its results go.
type Spec struct {
	Wait       float64   // seconds; +Inf if events wait for ever
	Slack      float64   // seconds by which a time may always differ from its neighbours'
	Default    cells.Row // the labels of an event that gets none; nil to drop it
	MaxWaiting int64
	Labels     []string      // their names
	Disk       *spill.Folder // may be nil

	LabelTopic bool // labels come on a topic of their own
	LabelFile  bool // or in a file of their own
	Updates    bool // a later row with an event's id may bring its label
	OneTopic   bool // the events' topic is the labels' too
	Delay      bool // a label is the seconds from its event to its time
	Voids      bool // a later message may take an event out of learning

	Emit func(*event.Fact)
	// Refuse gets each label of the label topic that matches no event.
	Refuse func(l event.Label, cause error)
}

// holds reports whether an event that has its label waits on for its deadline. Learning labels as
// they come would skew the model, since defaults and long delays come later, and could not be undone by a void.
func (s *Spec) holds() bool { return s.Default != nil || s.Delay || s.Voids && s.Wait < never }

// Stage is not safe for concurrent use.
type Stage struct{ progress }

// New returns one that has seen nothing.
func New(spec Spec, log *slog.Logger) *Stage {
	return &Stage{progress{join{spec: spec, events: newEvents(spec.Disk), labels: newLabels(spec.Disk), state: newState()}, log}}
}

// lookahead is the number of labels that are read before their time, so that their order matters little.
const lookahead = 1 << 16

// WantsLabel reports whether a label of some time should be added before an event of another.
func (s *Stage) WantsLabel(label, event float64) bool {
	return label <= event || s.labels.ahead < lookahead
}

// AddEvent takes one whose time is believable.
func (s *Stage) AddEvent(e *event.Event) {
	if e.Anonymous {
		e.ID = event.ID{Hash: uint64(s.events.Next()), Spelt: uint64(s.events.Next())}
	}
	s.prepare(e.ID.Hash)
	id := s.resolve(e.ID)
	n, repeat := s.events.byID.find(id)
	covered := e.Time < s.Covered || e.Time == s.Covered && (repeat || e.Anonymous)
	switch {
	case repeat && e.Label != nil && s.bringsNews(n, id, e.Label):
		s.addUpdate(id, e)
	case covered && !e.FromFile:
		s.Totals.Backfilled++
	case repeat:
		s.Totals.RepeatedEvents++
	default:
		s.advance(e)
		s.enter(id, e)
	}
}

// resolve returns the hash under which an id is known.
func (s *Stage) resolve(id event.ID) uint64 {
	if id.Spelt == id.Hash {
		return id.Hash
	}
	_, ofEvent := s.events.byID.find(id.Spelt)
	_, ofLabel := s.labels.byID.find(id.Spelt)
	if ofEvent || ofLabel {
		return id.Spelt
	}
	return id.Hash
}

// bringsNews reports whether a repeated event's own label is one that its first row lacked, or another.
func (s *Stage) bringsNews(n int64, id uint64, own *event.Label) bool {
	if s.events.State(n) == voided {
		return false
	}
	if known, labelled := s.labels.byID.find(id); labelled && s.labels.State(known) != unfit {
		return !s.spec.repeats(*own, s.labels.get(known).Label)
	}
	if ahead, labelled := s.labels.own.find(id); labelled {
		return !s.spec.repeats(*own, s.labels.get(ahead).Label)
	}
	return s.events.State(n) != matched || own.Voids()
}

// addUpdate takes the label of a repeated event. Its row still has the event's time, so unless it
// says when the label came, that is now.
func (s *Stage) addUpdate(id uint64, e *event.Event) {
	l := e.Label
	if timed := l.Time > e.Time || s.spec.Delay && !l.Voids(); !timed {
		l.Time = max(s.Clock.Now, e.Time)
	}
	if !l.Voids() {
		s.emit(event.Read, 0, l.Time, l.Cells)
	}
	s.enterLabel(id, l)
}

// start returns the time from which an event waits. That is its own, unless the stream is not there.
func (s *Stage) start(e *event.Event) float64 {
	now, long := s.Clock.Now, s.spec.Wait/2
	switch {
	case e.Place.Around-e.Time > long:
		return e.Place.Around
	case e.Time > now, now-e.Time > long:
		return now
	}
	return e.Time
}

func (s *Stage) enter(id uint64, e *event.Event) {
	from := s.start(e)
	voids := e.Label != nil && e.Label.Voids()
	if e.Label != nil && !voids {
		from = s.timeOwnLabel(e, from)
		s.emit(event.Read, 0, e.Label.Time, e.Label.Cells)
	}
	n := s.events.add(id, e.Time, from)
	s.fact = event.Fact{Kind: event.Came, Event: n, Time: e.Time, Clock: s.Clock.Now, Cells: e.Cells, Offset: e.Origin.Offset, Row: e.Row}
	s.spec.Emit(&s.fact)

	labelCanCome := s.spec.Wait < never || s.spec.LabelFile || s.spec.Updates
	switch {
	case voids:
		voider{&s.join}.close(n, from)
	case e.Label == nil && s.spec.Default != nil && e.Time <= s.Forgotten:
		doubter{&s.join}.withhold(n) // its label may have come and gone
	case e.Label == nil && !labelCanCome:
		s.expire(n)
	case s.spec.Wait < never || e.Label == nil:
		s.events.deadlines.Push(from, n)
	}
	s.collect(n, id)
	if e.Label != nil && !voids {
		s.enterLabel(id, e.Label)
	}
}

// timeOwnLabel sets when a label in its event's row became known, and returns the time from
// which the event must then wait.
func (s *Stage) timeOwnLabel(e *event.Event, from float64) float64 {
	l, earliest := e.Label, min(e.Time, from)
	switch {
	case s.spec.Delay: // its time is its value
	case math.IsNaN(l.Time) && s.spec.Wait < never:
		l.Time = from + s.spec.Wait
	case math.IsNaN(l.Time):
		l.Time = earliest + s.Totals.Delays.longest()
	case l.Time == e.Time:
		l.Time = earliest
	default:
		l.Time = max(l.Time, earliest)
	}
	if l.Time > from+s.spec.Wait {
		return max(from, e.Time)
	}
	return from
}

// longestWrite is the seconds that a producer may take to reach all partitions with its first labels.
const longestWrite = 3600

// AddLabel takes one whose time is believable.
func (s *Stage) AddLabel(l *event.Label) {
	if l.Voids() {
		s.boundGap(l)
		s.enterLabel(s.resolve(l.ID), l)
		return
	}
	s.emit(event.Read, 0, l.Time, l.Cells)
	if s.spec.OneTopic && l.Time > s.LabelsCovered {
		s.Passage.noteLabel(l, s.Clock.Now)
	}
	if len(s.Watermark.Partitions) == 0 {
		s.Watermark.Opens = s.Clock.Now + min(s.spec.Wait/2, longestWrite)
	}
	settled, place := s.Watermark.take(l, s.labels.Next(), s.spec.Slack)
	s.boundGap(l)
	for _, suspect := range settled {
		s.settle(suspect, place)
	}
	s.enterLabel(s.resolve(l.ID), l)
}

// settle takes a label whose time was ahead of its partition, now that later ones have told
// how far the partition is. If its own time proves too late, it counts at that one.
func (s *Stage) settle(label int64, reached float64) {
	if s.labels.State(label) != waiting {
		return
	}
	l := s.labels.get(label)
	if l.Time > reached {
		s.labels.move(label, closed)
		s.labels.add(l.ID.Hash, &l.Label, reached)
	} else {
		s.labels.future.Push(l.Time, label)
	}
}

func (s *Stage) enterLabel(id uint64, l *event.Label) {
	s.noteDated(l.Dated)
	if s.labels.AtBoundary() {
		s.forgetLabels()
	}
	if l.Voids() {
		voider{&s.join}.add(id, l)
	} else {
		s.OnlyVoids = false
		s.labels.add(id, l, l.Time)
	}
	if s.events.Next() > 0 {
		s.takeLabels(s.Clock.Now)
	}
}
