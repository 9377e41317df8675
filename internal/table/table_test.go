package table

import (
	"math"
	"strings"
	"testing"
)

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
	if err == nil || !strings.Contains(err.Error(), `"b" has 0 rows`) {
		t.Errorf("columns of different lengths give the error %v", err)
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
			if v, ok := wallClock(s); ok {
				got = Cell{Kind: Time, Num: v}.Text()
			}
			if got != want {
				t.Errorf("%q gives %q, want %q", s, got, want)
			}
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wallClock(s string) (float64, bool) {
	cell, ok := ParseTime(s, "")
	return cell.Num, ok
}

func TestOneInstantHoweverItIsSpelt(t *testing.T) {
	zone, err := Zone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	const want = "2024-01-31T14:00:00-05:00"
	cells := []Cell{EpochCell(1706727600), EpochCell(1706727600e3), EpochCell(1706727600e6), EpochCell(1706727600e9)}
	for _, s := range []string{
		want, "2024-01-31T19:00:00Z", "2024-01-31 14:00", "2024-02-01 00:30:00+0530", "20240131T200000+01", "31/01/2024 7:00 PM UTC",
		"Wed, 31 Jan 2024 19:00:00 GMT", "Wed Jan 31 2024 20:00:00 GMT+0100", "2024-01-31 11:00:00.000 -08:00", "2024-01-31T20:00+01:00[Europe/Paris]",
	} {
		cell, _ := ParseTime(s, "")
		cells = append(cells, cell)
	}
	for i, cell := range cells {
		if got := cell.In(zone).Text(); got != want {
			t.Errorf("spelling %d gives %s", i, got)
		}
	}
}
