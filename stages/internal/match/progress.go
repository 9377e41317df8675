package match

import (
	"log/slog"
	"math"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// progress takes the labels and the deadlines as time goes by.
type progress struct {
	join
	log *slog.Logger
}

// advance does all that is due before an event.
func (p *progress) advance(e *event.Event) {
	before, sameTime := p.Clock.Now, e.Time == p.Clock.last()
	if p.Clock.take(e.Time, e.Place.Vouched, p.spec.Slack) {
		p.rewind(before)
	}
	now := p.Clock.Now
	switch {
	case e.WithLabels:
		p.Watermark.Filed = now
	case p.spec.OneTopic && !e.FromFile:
		p.Passage.noteEvent(e.Origin.Partition, min(e.Time, now))
	}
	p.Began = min(p.Began, now)
	if !sameTime {
		p.emit(event.Advanced, 0, now, nil)
	}
	p.until(min(e.Time, now), p.ripe(now))
	p.expect()
	if p.events.AtBoundary() {
		p.events.forget(p.memory(), func(_ int64, e head) { p.Forgotten = max(p.Forgotten, min(e.time, e.place)) })
	}
}

// labelsRead returns the time up to which they have been.
func (p *progress) labelsRead() float64 {
	if !p.spec.LabelTopic && !p.spec.LabelFile {
		return never
	}
	return watermarkOf(&p.join)
}

// ripe returns the time before which deadlines may be taken, given the present one.
func (p *progress) ripe(now float64) float64 {
	if now < p.Watermark.Opens {
		return min(now, p.Watermark.Filed)
	}
	return min(now, p.labelsRead())
}

// memory returns the time before which nothing more is expected of an event that is closed.
func (p *progress) memory() float64 {
	if p.spec.Wait == never {
		return p.Clock.Now
	}
	return min(p.Clock.Now, p.labelsRead()) - p.wait()
}

func (p *progress) forgetLabels() {
	p.labels.forget(p.memory(), func(n int64, l head) {
		if p.labels.State(n) == orphaned {
			p.Forgotten = max(p.Forgotten, l.place)
		}
	})
}

// rewind follows the clock back. The events that were made to wait from the wrong time wait from now.
func (p *progress) rewind(from float64) {
	p.log.Warn("the clock goes back, since most events have been earlier for long: check data.time and the producers' clocks",
		"from", event.Spell(from), "to", event.Spell(p.Clock.Now))
	p.Forgotten = -never
	p.Watermark.Opens -= from - p.Clock.Now
	p.Rewound = rewound{Event: p.events.Next(), Time: p.Clock.Now}
	p.queueDeadlines()
	p.emit(event.Rewound, 0, p.Clock.Now, nil)
}

// until takes the labels before one time and the deadlines before another, in their order.
func (p *progress) until(labels, deadlines float64) {
	for {
		label, deadline := p.labels.future.Next(), p.events.deadlines.Next()+p.wait()
		due := deadline < deadlines && !p.distrusts()
		if label < labels && (label <= deadline || !due) {
			p.takeLabel()
		} else if !due || !p.takeDeadline(deadlines) {
			break
		}
	}
	if p.spec.Delay && !p.spec.Voids && !p.distrusts() {
		timer{&p.join}.releaseInOrder()
	}
	p.releaseSettled(deadlines)
	p.giveUpOrphans(p.Clock.Now)
}

// distrusts reports whether no default may be made, since the labels have stopped coming or matching.
func (p *progress) distrusts() bool { return p.spec.Default != nil && p.inDrought() }

func (p *progress) takeLabels(before float64) {
	for p.labels.future.Next() < before {
		p.takeLabel()
	}
}

// takeLabel takes the next by its place. Where its own time is later and will do, it waits for that.
func (p *progress) takeLabel() {
	turn := p.labels.future.Pop()
	p.prepareNextLabel()
	if p.labels.State(turn.Entry) != waiting {
		return
	}
	if l := p.labels.head(turn.Entry); turn.Time < l.time {
		if n, known := p.events.byID.find(l.id); known && p.inTime(n, l.time) {
			p.labels.future.Push(l.time, turn.Entry)
			return
		}
	}
	p.arrive(turn.Entry)
}

// prepareNextLabel starts its look-ups while the one before it is taken.
func (p *progress) prepareNextLabel() {
	if p.labels.future.Len() == 0 {
		return
	}
	if next := p.labels.future.First().Entry; p.labels.State(next) == waiting {
		p.prepare(p.labels.head(next).id)
	}
}

// takeDeadline takes the next, given the time that has been reached, and reports whether it could.
// An event that was ahead of the clock waits from its own time if the clock has got there since.
// If the clock has passed the deadline without that, its time was wrong.
func (p *progress) takeDeadline(reached float64) bool {
	turn := p.events.deadlines.First()
	if p.events.State(turn.Entry) >= ledger.Closed {
		p.events.deadlines.Pop()
		return true
	}
	own := p.events.head(turn.Entry).time
	switch ahead := own > turn.Time; {
	case ahead && own <= max(reached, p.Clock.Now):
		p.events.deadlines.Pop()
		p.events.deadlines.Push(own, turn.Entry)
	case ahead && turn.Time+p.wait() >= p.Clock.Now:
		return false
	default:
		p.events.deadlines.Pop()
		doubter{&p.join}.due(turn.Entry)
	}
	return true
}

// releaseSettled lets go of the labels that have waited long enough for a correction.
func (p *progress) releaseSettled(before float64) {
	for p.labels.settling.Next()+p.Corrections.wait() < before {
		turn := p.labels.settling.Pop()
		if p.labels.State(turn.Entry) == held {
			p.release(p.events.byID.get(p.labels.head(turn.Entry).id), turn.Time+p.Corrections.wait())
		}
	}
}

func (p *progress) giveUpOrphans(now float64) {
	for p.labels.orphans.Len() > 0 && (p.labels.orphans.Next()+p.wait() < now || now == never) {
		if orphan := p.labels.orphans.Pop().Entry; p.labels.State(orphan) == early {
			p.refuse(orphan, orphaned, errNoEvent)
		}
	}
}

// catchUp does what is due up to and at the clock's time.
func (p *progress) catchUp() {
	now := p.Clock.Now
	p.emit(event.Advanced, 0, now, nil)
	p.until(math.Nextafter(now, never), p.ripe(now))
}

// prepare starts the look-ups of an id, so that their misses of the cache overlap.
func (p *progress) prepare(id uint64) {
	p.events.byID.prepare(id)
	p.labels.byID.prepare(id)
	p.labels.own.prepare(id)
}
