package match

import (
	"fmt"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// Waits also end without an event: when the stream is idle, when a file ends, and when memory does.

// Idle does what need not wait for another event, once none has come for a while. It takes the
// labels of the events that are there, and the labels' time ends waits, up to the present.
func (s *Stage) Idle(present float64) {
	if s.events.Next() == 0 {
		return
	}
	s.Clock.confirm(present)
	s.catchUp()
	if !s.spec.LabelTopic {
		return
	}
	s.takeAhead(never)
	if s.labels.own.len == 0 {
		s.until(s.Clock.Now, s.ripe(present))
	}
}

// Lull does the little that a consumer's history would otherwise wait for, once no event has come
// for a moment: the last events count, and so do the labels that are only just ahead of them.
func (s *Stage) Lull() {
	if s.events.Next() == 0 {
		return
	}
	s.catchUp()
	if s.spec.LabelTopic {
		s.takeAhead(s.Clock.Now + s.spec.Slack)
	}
}

// takeAhead takes the labels from before some time that are ahead of the clock, and whose events are there.
func (s *Stage) takeAhead(before float64) {
	var left []ledger.Turn
	for s.labels.future.Next() < before {
		turn := s.labels.future.Pop()
		if s.labels.State(turn.Entry) != waiting {
			continue
		}
		l := s.labels.get(turn.Entry)
		if _, known := s.events.byID.find(l.ID.Hash); known && l.Origin.Partition != event.Own {
			s.arrive(turn.Entry)
		} else {
			left = append(left, turn)
		}
	}
	for _, turn := range left {
		s.labels.future.Push(turn.Time, turn.Entry)
	}
}

// Finish ends a file: every label is taken and every wait runs out.
func (s *Stage) Finish() {
	for _, suspect := range s.Watermark.dropSuspects() {
		s.settle(suspect, never)
	}
	s.catchUp()
	s.emit(event.Ended, 0, s.Clock.Now, nil)
	s.cutOff()
	s.until(never, never)
	for s.events.deadlines.Len() > 0 {
		switch n := s.events.deadlines.Pop().Entry; {
		case s.events.State(n) >= ledger.Closed:
		case s.distrusts():
			doubter{&s.join}.withhold(n)
		default:
			doubter{&s.join}.due(n)
		}
	}
	doubter{&s.join}.judge()
	s.giveUpOrphans(never)
}

// MakeRoom drops the oldest events that wait past their deadline, if too many wait. Without
// such events it returns the reason to stop.
func (s *Stage) MakeRoom() error {
	limit, oldest := s.spec.MaxWaiting, &s.events.deadlines
	for s.spec.Wait == never && oldest.Len() > 0 && s.events.Next()-oldest.First().Entry > limit {
		if n := oldest.Pop().Entry; !s.events.isClosed(n) {
			s.expire(n)
		}
	}
	for s.events.Open() > limit && len(s.Doubt.Events) > 0 {
		if n := s.Doubt.shift(); !s.events.isClosed(n) {
			doubter{&s.join}.withhold(n)
		}
	}
	for s.events.Open() > limit && oldest.Next()+s.wait() < s.Clock.Now {
		if n := oldest.Pop().Entry; s.events.State(n) < ledger.Closed {
			doubter{&s.join}.withhold(n)
		}
	}
	if s.events.Open() <= limit && s.labels.Open() <= limit+lookahead {
		return nil
	}
	const advice = "set worker.dir, or raise that and the memory, or shorten labels.wait"
	return fmt.Errorf("%d events and %d labels are waiting, which is more than labels.max_waiting: %s", s.events.Open(), s.labels.Open(), advice)
}
