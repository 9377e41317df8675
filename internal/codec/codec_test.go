package codec

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/table"
)

func everyKind() *table.Batch {
	mixed := []table.Cell{
		{}, {Kind: table.Number, Num: -1.5}, {Kind: table.Number, Num: math.Inf(1)}, {Kind: table.Number, Num: 1e20},
		{Kind: table.Number, Num: 1 << 53, Str: "9007199254740993"}, {Kind: table.Bool, Num: 1}, {Kind: table.Time, Num: 1704450600.25},
		{Kind: table.String, Str: "é\"\n"}, {Kind: table.String}, {Kind: table.Vector, Vec: []float64{1, math.NaN()}}, {Kind: table.Other, Str: "object"},
	}
	columns := []table.Column{table.Cells("mixed", mixed)}
	for i, cell := range mixed {
		alone := make([]table.Cell, len(mixed))
		alone[i] = cell
		columns = append(columns, table.Cells(fmt.Sprint("c", i), alone))
	}
	return must(table.NewBatch(columns...))
}

func TestEncodingKeepsCells(t *testing.T) {
	for _, b := range []*table.Batch{everyKind(), everyKind().Slice(3, 10)} {
		batches, err := decodeArrow(must(Arrow.Encode(b)), table.Options{})
		expect(t, dump(b), batches, err)
		const when = "2024-01-05T10:30:00.25Z"
		batches, err = decodeJSON(must(JSON.Encode(b)), table.Options{})
		expect(t, strings.ReplaceAll(dump(b), when, "'"+when+"'"), batches, err)
	}
}

func TestSliceKeepsPlacesAndFindsFloats(t *testing.T) {
	b := must(decodeJSON([]byte("{\"x\":\"a\"}\n\n{\"x\":2}\n{}"), table.Options{}))[0]
	s := b.Slice(1, 3)
	floats := s.Column("x").Floats()
	if b.Column("x").Floats() != nil || len(floats) != 2 || floats[0] != 2 || !math.IsNaN(floats[1]) || s.Place(0) != "line 3" || !s.Sparse {
		t.Errorf("got %v at %s", floats, s.Place(0))
	}
	if got := must(table.NewBatch(table.Numbers("x", make([]float64, 5)))).Slice(2, 5).Place(1); got != "row 4" {
		t.Errorf("got %s, want row 4", got)
	}
}
