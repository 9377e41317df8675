// Package ledger keeps what waits: entries in the order in which they came, and queues of them by time.
package ledger

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
)

// Ledger numbers its entries from 0. A full segment never changes but for its states, so it
// is stored once, as it lies in memory. The zero value is empty, and has no disk.
type Ledger struct {
	segments []*segment // from number first on; nil where one has been dropped
	first    int64
	next     int64
	open     int64
	disk     *disk // nil if all stays in memory
}

// SegmentRows is the number of entries that are stored, and dropped, together.
const SegmentRows = 4096

// State is where an entry stands. Its owner gives it a meaning, and starts it at 0.
type State = byte

// Closed is the least state of an entry that waits for nothing more.
const Closed State = 3

var le = binary.LittleEndian

// Next returns the number that the next entry will get.
func (l *Ledger) Next() int64 { return l.next }

// Restart drops all entries, and goes on at the start of a segment.
func (l *Ledger) Restart(segment int64) {
	l.DropBefore(math.MaxInt64)
	l.first, l.next = segment, segment*SegmentRows
}

// Open returns how many entries are not closed.
func (l *Ledger) Open() int64 { return l.open }

// AtBoundary reports whether the next entry starts a segment, which is the time to Prune.
func (l *Ledger) AtBoundary() bool { return l.next%SegmentRows == 0 }

func (l *Ledger) segment(n int64) *segment { return l.segments[n/SegmentRows-l.first] }

// At returns an entry that has not been dropped. Its bytes never change.
// If it is on a disk that has lost it, At panics with a [spill.Fault].
func (l *Ledger) At(n int64) []byte {
	g := l.segment(n)
	if g.run != nil {
		return l.disk.at(g.run, n)
	}
	return g.at(int(n % SegmentRows))
}

// State returns Closed for an entry that has been dropped.
func (l *Ledger) State(n int64) State {
	if n/SegmentRows < l.first || l.segment(n) == nil {
		return Closed
	}
	return l.segment(n).states[n%SegmentRows]
}

// Move changes the state of an entry that has not been dropped.
func (l *Ledger) Move(n int64, to State) {
	g := l.segment(n)
	change := 0
	if g.states[n%SegmentRows] < Closed {
		change--
	}
	if to < Closed {
		change++
	}
	g.states[n%SegmentRows] = to
	g.open += change
	l.open += int64(change)
}

// Add copies an entry in, and returns its number.
func (l *Ledger) Add(entry []byte) int64 {
	if l.AtBoundary() {
		l.grow()
	}
	g := l.segment(l.next)
	g.name = ""
	g.note(len(g.data), len(g.data)+4+len(entry))
	g.states = append(g.states, 0)
	g.data = le.AppendUint32(g.data, uint32(len(entry)))
	g.data = append(g.data, entry...)
	g.open++
	l.open++
	l.next++
	return l.next - 1
}

// grow adds a segment with room for a little more than the last one took.
func (l *Ledger) grow() {
	l.spill()
	size := 0
	if n := len(l.segments); n > 0 && l.segments[n-1] != nil {
		size = len(l.segments[n-1].data) * 33 / 32
	}
	l.segments = append(l.segments, &segment{
		data:   make([]byte, 0, size),
		starts: make([]uint32, 0, SegmentRows),
		states: make([]State, 0, SegmentRows),
	})
}

// All yields the entries that have not been dropped, in order.
func (l *Ledger) All() iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for k, g := range l.segments {
			for i := 0; g != nil && i < len(g.states); i++ {
				if n := l.firstOf(k) + int64(i); !yield(n, l.At(n)) {
					return
				}
			}
		}
	}
}

func (l *Ledger) firstOf(k int) int64 { return (l.first + int64(k)) * SegmentRows }

// Prune drops the full segments whose entries are all closed. If drop is set, it is asked
// about each, newest first, by the number of its first entry.
func (l *Ledger) Prune(drop func(first int64) bool) {
	for k := len(l.segments) - 1; k >= 0; k-- {
		g := l.segments[k]
		finished := g != nil && g.open == 0 && len(g.states) == SegmentRows
		if finished && (drop == nil || drop(l.firstOf(k))) {
			g.run.Drop()
			l.segments[k] = nil
		}
	}
	for len(l.segments) > 0 && l.segments[0] == nil {
		l.segments = l.segments[1:]
		l.first++
	}
}

// First returns a number below which all entries have been dropped.
func (l *Ledger) First() int64 { return l.firstOf(0) }

// DropBefore drops the segments that end before an entry, whether their entries are closed or not.
func (l *Ledger) DropBefore(n int64) {
	for len(l.segments) > 0 && l.firstOf(1) <= n {
		if g := l.segments[0]; g != nil {
			l.open -= int64(g.open)
			g.run.Drop()
		}
		l.segments[0] = nil
		l.segments = l.segments[1:]
		l.first++
	}
}

// Convert makes an empty ledger have the numbers and states of one without a disk. Its entries are what convert appends.
func (l *Ledger) Convert(from *Ledger, convert func(dst, entry []byte) []byte) {
	*l = Ledger{segments: slices.Clone(from.segments), first: from.first, next: from.next, open: from.open, disk: l.disk}
	l.Rewrite(0, func(dst []byte, _ int64, entry []byte) []byte { return convert(dst, entry) })
}

// Rewrite replaces the entries from a number on by what convert appends. Their old bytes stay as they are.
func (l *Ledger) Rewrite(from int64, convert func(dst []byte, n int64, entry []byte) []byte) {
	for k, old := range l.segments {
		if old == nil || l.firstOf(k+1) <= from {
			continue
		}
		g := &segment{data: make([]byte, 0, len(old.data)), states: slices.Clone(old.states), open: old.open}
		for i := range old.states {
			start := len(g.data)
			g.data = le.AppendUint32(g.data, 0)
			if n := l.firstOf(k) + int64(i); n >= from {
				g.data = convert(g.data, n, l.At(n))
			} else {
				g.data = append(g.data, l.At(n)...)
			}
			le.PutUint32(g.data[start:], uint32(len(g.data)-start-4))
			g.note(start, len(g.data))
		}
		old.run.Drop()
		l.segments[k] = g
	}
	l.spill()
}
