package hold

import (
	"encoding/binary"
	"math"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// An entry is the event's offset, the length of its forecast, the forecast as float64s,
// the features as float32s, and the cells.

var le = binary.LittleEndian

func appendHead(dst []byte, offset int64, forecastLength int) []byte {
	dst = le.AppendUint64(dst, uint64(offset))
	return le.AppendUint16(dst, uint16(forecastLength))
}

func appendEntry(dst []byte, f *event.Fact) []byte {
	dst = appendHead(dst, f.Offset, len(f.Forecast))
	for _, v := range f.Forecast {
		dst = le.AppendUint64(dst, math.Float64bits(v))
	}
	for _, v := range f.Features {
		dst = le.AppendUint32(dst, math.Float32bits(float32(v)))
	}
	return append(dst, f.Cells...)
}

// row is an entry in its pieces.
type row struct {
	offset             int64
	places             []int // of the present features among its own
	forecast, features []byte
	inputs             cells.Row
}

// split takes an entry's number in the ledger that the editions are of.
func split(entry []byte, n int64, editions ledger.Editions[string]) row {
	count, places := editions.Of(n)
	forecast := 10 + 8*int(le.Uint16(entry[8:]))
	features := forecast + 4*count
	return row{
		offset:   int64(le.Uint64(entry)),
		forecast: entry[10:forecast],
		features: entry[forecast:features],
		places:   places,
		inputs:   entry[features:],
	}
}

// feature returns one of the present ones, or NaN if the row came before that.
func (r *row) feature(f int) float32 {
	if r.places[f] < 0 {
		return float32(math.NaN())
	}
	return math.Float32frombits(le.Uint32(r.features[4*r.places[f]:]))
}

// appendTo makes it an entry of the present edition, whose features a function gives.
func (r *row) appendTo(dst []byte, feature func(f int) float32) []byte {
	dst = appendHead(dst, r.offset, len(r.forecast)/8)
	dst = append(dst, r.forecast...)
	for f := range r.places {
		dst = le.AppendUint32(dst, math.Float32bits(feature(f)))
	}
	return append(dst, r.inputs...)
}
