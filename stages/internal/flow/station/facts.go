package station

import (
	"encoding/binary"
	"math"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
)

// A fact is sent as its kind, its event's number, its time, the clock and its cells. An event
// that came adds its offset, its features as they will be held, and its row for the live model.

var le = binary.LittleEndian

// AppendFact adds one to a parcel's.
func AppendFact(dst []byte, f *event.Fact) []byte {
	dst = append(dst, byte(f.Kind))
	dst = le.AppendUint64(dst, uint64(f.Event))
	dst = le.AppendUint64(dst, math.Float64bits(f.Time))
	dst = le.AppendUint64(dst, math.Float64bits(f.Clock))
	dst = le.AppendUint32(dst, uint32(len(f.Cells)))
	dst = append(dst, f.Cells...)
	if f.Kind != event.Came {
		return dst
	}
	dst = le.AppendUint64(dst, uint64(f.Offset))
	dst = le.AppendUint32(dst, uint32(len(f.Features)))
	for _, v := range f.Features {
		dst = le.AppendUint32(dst, math.Float32bits(float32(v)))
	}
	dst = le.AppendUint32(dst, uint32(len(f.Served)))
	for _, v := range f.Served {
		dst = le.AppendUint64(dst, math.Float64bits(v))
	}
	return dst
}

// unpacker turns shares into facts. Those are valid until the next share.
type unpacker struct {
	columns *cells.Dictionary
	facts   []event.Fact
	numbers []float64
	batch   *event.Batch
	rest    []byte
}

// unpack gives the events their rows in one batch. It panics on facts that run past their end.
func (u *unpacker) unpack(s *Share) ([]event.Fact, error) {
	if u.batch != nil {
		u.batch.Release()
	}
	u.facts, u.numbers, u.batch = u.facts[:0], u.numbers[:0], nil
	events := 0
	for u.rest = s.Facts; len(u.rest) > 0; {
		f := u.fact()
		u.facts = append(u.facts, f)
		if f.Kind == event.Came {
			events++
		}
	}
	b, batch, row := cells.NewBuilder(u.columns, events, 0), &event.Batch{}, 0
	for i := range u.facts {
		if f := &u.facts[i]; f.Kind == event.Came {
			b.Put(row, f.Cells)
			f.Row = event.Row{Batch: batch, Index: row}
			row++
		}
	}
	if s.Answers {
		batch.Answers = make([]event.Answer, events)
	}
	var err error
	batch.Batch, err = b.Batch()
	u.batch = batch
	return u.facts, err
}

func (u *unpacker) fact() (f event.Fact) {
	f.Kind = event.Kind(u.take(1)[0])
	f.Event = int64(le.Uint64(u.take(8)))
	f.Time = math.Float64frombits(le.Uint64(u.take(8)))
	f.Clock = math.Float64frombits(le.Uint64(u.take(8)))
	f.Cells = u.list(1)
	if f.Kind != event.Came {
		return f
	}
	f.Offset = int64(le.Uint64(u.take(8)))
	first := len(u.numbers)
	for data := u.list(4); len(data) > 0; data = data[4:] {
		u.numbers = append(u.numbers, float64(math.Float32frombits(le.Uint32(data))))
	}
	f.Features = u.numbers[first:]
	first = len(u.numbers)
	for data := u.list(8); len(data) > 0; data = data[8:] {
		u.numbers = append(u.numbers, math.Float64frombits(le.Uint64(data)))
	}
	if len(u.numbers) > first {
		f.Served = u.numbers[first:]
	}
	return f
}

func (u *unpacker) take(n int) []byte {
	data := u.rest[:n:n]
	u.rest = u.rest[n:]
	return data
}

// list takes a count, and as many items of some size.
func (u *unpacker) list(size int) []byte { return u.take(size * int(le.Uint32(u.take(4)))) }
