package codec

import (
	"context"
	"errors"
	"fmt"
	"maps"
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

// TestEveryFormat is the contract of a Decoder.
func TestEveryFormat(t *testing.T) {
	names := []table.Cell{{Kind: table.String, Str: "é"}, {}, {Kind: table.String, Str: "c"}}
	rows := must(table.NewBatch(table.Numbers("x", []float64{1.5, 2, math.NaN()}), table.Cells("name", names)))
	for name, format := range formats {
		t.Run(name, func(t *testing.T) {
			message := must(format.Encode(rows))
			if Named(name) != format || Detect(message) != format {
				t.Error("it is not picked by its name, or by its content")
			}
			batches, err := format.Decode(t.Context(), message, using("name"))
			expect(t, "name: 'é' _ 'c'", batches, err)

			bad := [][]byte{{}, []byte("hello world"), message[:len(message)/2]}
			for other := range maps.Values(formats) {
				if other != format {
					bad = append(bad, must(other.Encode(rows)))
				}
			}
			for _, data := range bad {
				if batches, err := format.Decode(t.Context(), data, table.Options{}); batches != nil || err == nil || errors.Is(err, ErrUnavailable) {
					t.Errorf("%.30q is not rejected whole: %d batches, and the error %v", data, len(batches), err)
				}
			}

			batches, err = format.Decode(t.Context(), message, table.Options{})
			clear(message) // the batches must not alias it
			expect(t, dump(rows), batches, err)
		})
	}
}

// flaky is a decoder that is unavailable at first.
type flaky struct{ failures int }

func (f *flaky) Decode(ctx context.Context, message []byte, o table.Options) ([]*table.Batch, error) {
	if f.failures--; f.failures >= 0 {
		return nil, fmt.Errorf("no answer: %w", ErrUnavailable)
	}
	return JSON.Decode(ctx, message, o)
}

func TestAPassingFailureRejectsNothing(t *testing.T) {
	batches, err := Await(t.Context(), &flaky{2}, []byte(`{"a": 1}`), table.Options{})
	expect(t, "a: 1", batches, err)
	batches, err = Await(t.Context(), &flaky{2}, []byte(`{"a": `), table.Options{})
	expect(t, "!cut short", batches, err)
	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := Await(ended, &flaky{1000}, []byte("{}"), table.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("the wait ends with %v", err)
	}
}
