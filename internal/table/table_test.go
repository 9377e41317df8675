package table

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
)

// show writes a cell so that its kind is plain and a CSV spelling is left out.
func show(c Cell) string {
	switch c.form() {
	case Missing:
		return "_"
	case String:
		return "'" + c.Str + "'"
	case Other:
		return "<" + c.Str + ">"
	case Number, Bool:
		c.Str = ""
	}
	return c.Text()
}

// dump writes batches as "a: 1 2; b: 'x' _".
func dump(batches ...*Batch) string {
	var names []string
	cells := map[string][]string{}
	for _, b := range batches {
		for i := range b.Columns {
			c := &b.Columns[i]
			if !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
			for row := range b.Rows {
				cells[c.Name] = append(cells[c.Name], show(c.At(row)))
			}
		}
	}
	for i, name := range names {
		names[i] = name + ": " + strings.Join(cells[name], " ")
	}
	return strings.Join(names, "; ")
}

// pipe hides that a reader can seek.
func pipe(data string) io.Reader { return struct{ io.Reader }{strings.NewReader(data)} }

func readAll(in io.Reader, o Options) (batches []*Batch, notes []string, err error) {
	r, err := NewReader(in, "f", o)
	if err != nil {
		return nil, nil, err
	}
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return batches, r.Notes(), nil
		}
		if err != nil {
			return nil, nil, err
		}
		batches = append(batches, b)
	}
}

// expect compares batches with a dump, or an error with what follows a "!".
func expect(t *testing.T, want string, batches []*Batch, err error) {
	t.Helper()
	if cause, refused := strings.CutPrefix(want, "!"); refused {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %.200s and error %v, want an error with %q", dump(batches...), err, cause)
		}
	} else if got := dump(batches...); err != nil || got != want {
		t.Errorf("error %v\n got %.600s\nwant %.600s", err, got, want)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func using(names ...string) Options {
	return Options{Use: func(name string) bool { return slices.Contains(names, name) }}
}

func TestColumnLookup(t *testing.T) {
	b := must(NewBatch(Numbers(" Temp ", nil), Numbers("ab", nil), Numbers("AB", nil), Numbers("x", nil)))
	for name, want := range map[string]string{"temp": " Temp ", "ab": "ab", "AB": "AB", "Ab": "", " X": "x", "y": ""} {
		got := ""
		if c := b.Column(name); c != nil {
			got = c.Name
		}
		if got != want {
			t.Errorf("Column(%q) is %q, want %q", name, got, want)
		}
	}
	if must(NewBatch(Numbers("x", nil))).Column("X") == nil {
		t.Error("X does not find x")
	}
	_, err := NewBatch(Numbers("a", []float64{1}), Numbers("b", nil))
	expect(t, `!"b" has 0 rows`, nil, err)
}

func TestSliceKeepsPlacesAndFindsFloats(t *testing.T) {
	b := must(DecodeJSON([]byte("{\"x\":\"a\"}\n\n{\"x\":2}\n{}"), Options{}))[0]
	s := b.Slice(1, 3)
	floats := s.Column("x").Floats()
	if b.Column("x").Floats() != nil || len(floats) != 2 || floats[0] != 2 || !math.IsNaN(floats[1]) || s.Place(0) != "line 3" || !s.Sparse {
		t.Errorf("got %v at %s", floats, s.Place(0))
	}
	if got := must(NewBatch(Numbers("x", make([]float64, 5)))).Slice(2, 5).Place(1); got != "row 4" {
		t.Errorf("got %s, want row 4", got)
	}
}

func everyKind() *Batch {
	mixed := []Cell{
		{}, {Kind: Number, Num: -1.5}, {Kind: Number, Num: math.Inf(1)}, {Kind: Number, Num: 1e20},
		{Kind: Number, Num: 1 << 53, Str: "9007199254740993"}, {Kind: Bool, Num: 1}, {Kind: Time, Num: 1704450600.25},
		{Kind: String, Str: "é\"\n"}, {Kind: String}, {Kind: Vector, Vec: []float64{1, math.NaN()}}, {Kind: Other, Str: "object"},
	}
	columns := []Column{Cells("mixed", mixed)}
	for i, cell := range mixed {
		alone := make([]Cell, len(mixed))
		alone[i] = cell
		columns = append(columns, Cells(fmt.Sprint("c", i), alone))
	}
	return must(NewBatch(columns...))
}

func TestEncodingKeepsCells(t *testing.T) {
	for _, b := range []*Batch{everyKind(), everyKind().Slice(3, 10)} {
		batches, err := DecodeArrow(must(EncodeArrow(b)), Options{})
		expect(t, dump(b), batches, err)
		const when = "2024-01-05T10:30:00.25Z"
		batches, err = DecodeJSON(must(EncodeJSON(b)), Options{})
		expect(t, strings.ReplaceAll(dump(b), when, "'"+when+"'"), batches, err)
	}
}

func TestParseNumber(t *testing.T) {
	for s, want := range map[string]float64{" 1.5 ": 1.5, "+2": 2, "-.5e1": -5, "1e999": math.Inf(1), "-inf": math.Inf(-1)} {
		if got, ok := ParseNumber(s); !ok || got != want {
			t.Errorf("%q gives %v, %v", s, got, ok)
		}
	}
	for _, s := range []string{"", "NaN", "1,5", "0x1p4", "1_000", "1e", "info"} {
		if got, ok := ParseNumber(s); ok {
			t.Errorf("%q gives %v", s, got)
		}
	}
}

func TestParseTime(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2024-01-31T00:00:00Z": {
			"2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24", "31JAN2024",
			"January 31st, 2024", "Wed, 31 Jan 2024", "2024-Jan-31", "1/31/2024 12:00 AM",
		},
		"2024-01-31T13:05:00Z": {
			"2024-01-31T13:05:00+09:00", "2024-01-31 13:05", "2024-01-31 13:05:00-05", "2024-01-31 13:05:00 UTC", "20240131T130500Z",
			"1/31/2024 1:05 PM", "Wed Jan 31 13:05:00 2024", "Wed, 31 Jan 2024 13:05:00 GMT", "2024-01-31 13:05:00 +0100 CET",
		},
		"1969-12-31T23:59:59.5Z": {"1969-12-31T23:59:59.500", "31/12/69 23:59:59,5"},
		"2024-02-01T00:00:00Z":   {"01.02.2024", "2024-02", "Feb 2024"},
		"":                       {"01/02/2024", "2024-02-30", "1.2.10", "20240131", "10.0.0.1", "2024-01-31 25:00", "May 5 tickets", "555-12-1234"},
	} {
		for _, s := range spellings {
			got := ""
			if v, ok := ParseTime(s); ok {
				got = Cell{Kind: Time, Num: v}.Text()
			}
			if got != want {
				t.Errorf("%q gives %q, want %q", s, got, want)
			}
		}
	}
}
