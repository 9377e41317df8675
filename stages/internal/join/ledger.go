package join

import (
	"encoding/binary"
	"math"
	"slices"
)

// ledger holds events or labels in the order in which they came. Full segments never change
// but for their states, so each is stored once, as it lies in memory.
type ledger struct {
	segments []*segment // from number first on; nil where one has been dropped
	first    int64
	next     int64 // the number of the next entry
	open     int64 // entries that are not closed
}

type segment struct {
	name   string // of its part in a checkpoint
	data   []byte // each entry's length, and then the entry
	starts []uint32
	states []state
	open   int
	latest float64 // of its entries' times
}

const segmentRows = 4096

// state is where an entry stands. The numbers are stored.
type state = byte

const (
	waiting state = iota // an event for its label, or a label for its time
	held                 // an event and its label, for the event's deadline
	early                // a label for its event
	matched
	closed // in any other way
)

// entry starts with an id, a time, and the partition and offset that it came from.
type entry []byte

const headBytes = 28

var le = binary.LittleEndian

func (e entry) id() uint64    { return le.Uint64(e) }
func (e entry) time() float64 { return math.Float64frombits(le.Uint64(e[8:])) }
func (e entry) origin() origin {
	return origin{int(int32(le.Uint32(e[16:]))), int64(le.Uint64(e[20:]))}
}

// origin is a partition and an offset, or a line of a file.
type origin struct {
	partition int
	offset    int64
}

// own is the partition of a label that came in its event's row.
const own = -1

func appendHead(dst []byte, id uint64, time float64, from origin) []byte {
	dst = le.AppendUint64(le.AppendUint64(dst, id), math.Float64bits(time))
	return le.AppendUint64(le.AppendUint32(dst, uint32(from.partition)), uint64(from.offset))
}

func (l *ledger) segment(n int64) *segment { return l.segments[n/segmentRows-l.first] }

func (l *ledger) at(n int64) entry { return l.segment(n).at(int(n % segmentRows)) }

func (g *segment) at(i int) entry {
	data := g.data[g.starts[i]:]
	return data[4:][:le.Uint32(data)]
}

// state also answers for an entry that has been dropped.
func (l *ledger) state(n int64) state {
	if n/segmentRows < l.first || l.segment(n) == nil {
		return closed
	}
	return l.segment(n).states[n%segmentRows]
}

// move changes the state of an open entry.
func (l *ledger) move(n int64, to state) {
	g := l.segment(n)
	if g.states[n%segmentRows] = to; to >= matched {
		g.open--
		l.open--
	}
}

func (l *ledger) add(e entry) int64 {
	if l.next%segmentRows == 0 {
		size := 0
		if n := len(l.segments); n > 0 && l.segments[n-1] != nil {
			size = len(l.segments[n-1].data) * 33 / 32
		}
		l.segments = append(l.segments, &segment{data: make([]byte, 0, size), starts: make([]uint32, 0, segmentRows), states: make([]state, 0, segmentRows), latest: -never})
	}
	g := l.segment(l.next)
	g.starts, g.states, g.latest = append(g.starts, uint32(len(g.data))), append(g.states, waiting), max(g.latest, e.time())
	g.data, g.name = append(le.AppendUint32(g.data, uint32(len(e))), e...), ""
	g.open++
	l.open++
	l.next++
	return l.next - 1
}

// each visits the entries in order.
func (l *ledger) each(visit func(n int64, e entry, s state)) {
	for k, g := range l.segments {
		for i := 0; g != nil && i < len(g.starts); i++ {
			visit((l.first+int64(k))*segmentRows+int64(i), g.at(i), g.states[i])
		}
	}
}

// prune drops the segments that are all closed and older than a time, but for so many of the
// newest such. It must be called only where the next entry starts a segment.
func (l *ledger) prune(before float64, spared int, forget func(n int64, e entry)) {
	for k, g := range slices.Backward(l.segments) {
		if g == nil || g.open > 0 || g.latest >= before {
			continue
		} else if spared--; spared >= 0 {
			continue
		}
		for i := 0; forget != nil && i < segmentRows; i++ {
			forget((l.first+int64(k))*segmentRows+int64(i), g.at(i))
		}
		l.segments[k] = nil
	}
	for len(l.segments) > 0 && l.segments[0] == nil {
		l.segments, l.first = l.segments[1:], l.first+1
	}
}
