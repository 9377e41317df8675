package ledger

import (
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event/spill"
)

// Stored is a ledger in a checkpoint.
type Stored struct {
	First, Next int64
	Segments    []string // the names of parts, or "" for one that was dropped
	States      []byte   // a byte for each entry, under S2 compression
}

// part is a segment's entries, as they were at a save.
type part struct {
	name *string // nil for a segment that was dropped
	data []byte
	run  *spill.Run
}

// Save returns a function that writes the ledger as it is now, as parts of some kind.
// That may be called while the ledger goes on.
func (l *Ledger) Save(kind string) func(*checkpoint.Writer) Stored {
	var states [][]byte
	parts := make([]part, len(l.segments))
	for k, g := range l.segments {
		if g == nil {
			continue
		}
		states = append(states, g.states)
		parts[k] = part{&g.name, g.data, g.run}
		if len(g.states) < SegmentRows {
			parts[k].name = new(string) // since the ledger goes on appending to it
		}
	}
	first, next, copied := l.first, l.next, slices.Concat(states...)
	return func(w *checkpoint.Writer) Stored {
		stored := Stored{First: first, Next: next, Segments: make([]string, len(parts)), States: s2.Encode(nil, copied)}
		for k, p := range parts {
			switch {
			case p.name == nil:
				continue
			case p.run != nil:
				w.Stream(p.name, kind, p.run.All)
			default:
				w.PutBytes(p.name, kind, p.data)
			}
			stored.Segments[k] = *p.name
		}
		return stored
	}
}

// Load makes a ledger the one that was saved. It reads only the parts that it does not have already.
// It panics on an entry that runs past its part's end.
func (l *Ledger) Load(stored Stored, read checkpoint.Reader) error {
	r, err := NewReader(stored, read)
	if err != nil {
		return err
	}
	for _, g := range l.segments {
		switch {
		case g == nil:
		case g.name != "" && r.had[g.name] == nil && slices.Contains(stored.Segments, g.name):
			r.had[g.name] = g
		default:
			g.run.Drop()
		}
	}
	*l = Ledger{first: stored.First, next: stored.Next, disk: l.disk}
	for k := range stored.Segments {
		g, err := r.segment(k)
		if err != nil {
			return err
		}
		l.segments = append(l.segments, g)
		if g != nil {
			l.open += int64(g.open)
			l.spill()
		}
	}
	return nil
}

// Reader goes through a stored ledger, with one segment in memory at a time.
type Reader struct {
	stored Stored
	read   checkpoint.Reader
	states [][]State           // by segment
	had    map[string]*segment // that need not be read, by name

	last       *segment
	lastNumber int
}

// NewReader reads no part yet.
func NewReader(stored Stored, read checkpoint.Reader) (*Reader, error) {
	states, err := s2.Decode(nil, stored.States)
	if err != nil {
		return nil, err
	}
	r := &Reader{stored: stored, read: read, had: map[string]*segment{}, lastNumber: -1}
	for k, name := range stored.Segments {
		var rows int64
		if name != "" {
			rows = min(stored.Next-(stored.First+int64(k))*SegmentRows, SegmentRows)
		}
		if rows < 0 || rows > int64(len(states)) {
			return nil, checkpoint.ErrDamaged
		}
		r.states = append(r.states, states[:rows])
		states = states[rows:]
	}
	return r, nil
}

// Open returns an entry, or nil if it is closed. They are best asked for in order.
func (r *Reader) Open(n int64) (entry []byte, err error) {
	k, i := int(n/SegmentRows-r.stored.First), int(n%SegmentRows)
	if k < 0 || k >= len(r.states) || i >= len(r.states[k]) || r.states[k][i] >= Closed {
		return nil, nil
	}
	if k != r.lastNumber {
		r.last, err = r.segment(k)
		if err != nil {
			return nil, err
		}
		r.lastNumber = k
	}
	return r.last.at(i), nil
}

// segment returns nil for one that was dropped.
func (r *Reader) segment(k int) (*segment, error) {
	name := r.stored.Segments[k]
	if name == "" {
		return nil, nil
	}
	g := r.had[name]
	delete(r.had, name)
	if g == nil {
		data, err := r.read(name)
		if err != nil {
			return nil, err
		}
		g = &segment{name: name, data: data}
		for at := 0; at < len(data); {
			end := at + 4 + len(entryOf(data[at:len(data):len(data)]))
			g.note(at, end)
			at = end
		}
	}
	if g.run == nil && len(g.starts) != len(r.states[k]) {
		return nil, checkpoint.ErrDamaged
	}
	g.states, g.open = slices.Clone(r.states[k]), 0
	for _, state := range g.states {
		if state < Closed {
			g.open++
		}
	}
	return g, nil
}
