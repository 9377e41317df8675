package hold

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// Due is rows as they came, with their labels and their history's features.
type Due struct {
	*table.Batch
	rows []labelled
}

type labelled struct {
	row
	fact *event.Fact // that says it is due
}

// Handed returns the rows that some facts say are due, or nil if there are none. It asks for each one's
// entry, as [Stage.Hand] has given it under those features.
func Handed(facts []event.Fact, entry func(event int64) []byte, features []string, columns *cells.Dictionary) (*Due, error) {
	d, present := &Due{}, ledger.Editions[string]{{Items: features}}
	for i := range facts {
		if f := &facts[i]; f.Kind == event.Due {
			d.rows = append(d.rows, labelled{split(entry(f.Event), 0, present), f})
		}
	}
	return d.layOut(features, columns)
}

// Forecast copies out a row's, and reports whether it has one of that length.
func (d *Due) Forecast(dst []float64, row int) bool {
	forecast := d.rows[row].forecast
	if len(forecast) != 8*len(dst) {
		return false
	}
	for k := range dst {
		dst[k] = math.Float64frombits(le.Uint64(forecast[8*k:]))
	}
	return true
}

// layOut makes the batch. It returns nil if there is no row.
func (d *Due) layOut(features []string, columns *cells.Dictionary) (_ *Due, err error) {
	if len(d.rows) == 0 {
		return nil, nil
	}
	b := cells.NewBuilder(columns, len(d.rows), len(features))
	derived := make([][]float64, len(features))
	for f, name := range features {
		derived[f] = b.Numbers(name)
	}
	serial, offsets := slices.Index(features, schemas.Serial), make([]int, len(d.rows))
	for i := range d.rows {
		r := &d.rows[i]
		offsets[i] = int(r.offset)
		for f, column := range derived {
			column[i] = float64(r.feature(f))
		}
		if serial >= 0 {
			derived[serial][i] = float64(r.fact.Event)
		}
		b.Put(i, r.inputs)
		b.Put(i, r.fact.Cells)
	}
	d.Batch, err = b.Batch()
	d.Lines, d.Unit = offsets, "at"
	return d, err
}
