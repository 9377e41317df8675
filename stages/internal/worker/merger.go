package worker

import (
	"math"
	"time"

	"github.com/etastream/etastream/stages/internal/join"
	"github.com/etastream/etastream/stages/internal/source"
	"github.com/etastream/etastream/stages/internal/store"
	"github.com/etastream/etastream/stages/internal/train"
)

// merger gives a join the rows of all partitions, in the order of their times. It never passes
// a partition that has a backlog, so a replay does not depend on which broker answers first.
type merger struct {
	source         *source.Source
	join           *join.Join
	events, labels []*lane
	wait           float64 // seconds that an event waits
	rests          bool    // whether the join may be told that events have stopped

	lastEvent  time.Time
	unrested   bool
	lastLabel  time.Time
	labelsFrom float64 // the time of the last label
}

type lane struct {
	train.Joiner
	index int // in the source
	idle  bool
}

// silence is how long a topic must be quiet before the other goes on without it.
const silence = time.Second

func newMerger(s *source.Source, partitions []int, j *join.Join, t *train.Trainer, wait time.Duration, rests bool) *merger {
	m := &merger{source: s, join: j, wait: wait.Seconds(), rests: rests, lastEvent: time.Now(), unrested: true}
	for i, p := range partitions {
		if l := (&lane{Joiner: train.Joiner{Trainer: t, Join: j}, index: i}); p < store.LabelPartitions {
			m.events = append(m.events, l)
		} else {
			m.labels = append(m.labels, l)
		}
	}
	return m
}

// look finds a lane's next row, and reports whether it has passed any message on the way.
func (m *merger) look(l *lane) (moved bool, err error) {
	for !l.Busy() && !l.Rejects.Full() && l.Rejects.TooMany() == nil {
		head, idle, err := m.source.Head(l.index)
		if l.idle = idle; head == nil || err != nil {
			return moved, err
		}
		if moved = true; head.Begun || l.Begin(head) {
			m.source.Drop(l.index)
		}
	}
	l.idle = false
	return moved, nil
}

// earliest returns the lane whose row comes first, or nil. Known is false if one has yet to deliver.
func earliest(lanes []*lane) (first *lane, at float64, known bool) {
	at, known = math.Inf(1), true
	for _, l := range lanes {
		known = known && (l.Busy() || l.idle)
		if t := l.Time(); t < at {
			first, at = l, t
		}
	}
	return first, at, known
}

// step gives rows until some lane needs another message, and reports whether anything has moved.
func (m *merger) step() (moved bool, err error) {
	for _, lanes := range [][]*lane{m.events, m.labels} {
		for _, l := range lanes {
			passed, err := m.look(l)
			if moved = moved || passed; err != nil {
				return moved, err
			}
		}
	}
	now := time.Now()
	for range 1024 {
		event, at, eventsKnown := earliest(m.events)
		label, labelAt, labelsKnown := earliest(m.labels)
		horizon := at
		if event == nil && !m.eventsEnded() {
			horizon = math.Inf(-1)
		}
		next := event
		switch {
		case !eventsKnown || !labelsKnown:
			return moved, nil
		case label != nil && m.join.WantsLabel(labelAt, horizon):
			next, m.lastLabel, m.labelsFrom = label, now, max(labelAt, m.labelsFrom)
		case event == nil:
			rested, err := m.rest(label == nil)
			return moved || rested, err
		case label == nil && now.Sub(m.lastLabel) < silence && at > m.labelsFrom+m.wait/2 && !m.source.Ended(m.labels[0].index):
			return moved, nil // labels are still being written, and have fallen behind
		default:
			m.lastEvent = now
		}
		if moved, m.unrested, err = true, true, next.Give(); err != nil || !next.Busy() {
			return true, err
		}
	}
	return moved, nil
}

func (m *merger) eventsEnded() bool {
	for _, l := range m.events {
		if !m.source.Ended(l.index) {
			return false
		}
	}
	return true
}

func (m *merger) rest(allLabels bool) (bool, error) {
	if !m.rests || !m.unrested || time.Since(m.lastEvent) < silence && !m.source.Finished() {
		return false, nil
	}
	m.unrested = false
	before := m.join.Counts()
	err := m.join.Rest(allLabels)
	after := m.join.Counts()
	return after.Waiting != before.Waiting || after.Pending != before.Pending || m.join.Unsaved(), err
}

// flush leaves the positions, the join and the learner in step.
func (m *merger) flush() error {
	for _, lanes := range [][]*lane{m.events, m.labels} {
		for _, l := range lanes {
			l.Book()
		}
	}
	return m.join.Flush()
}
