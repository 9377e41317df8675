package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etastream/etastream/internal/table"
)

// BenchmarkScanners reads the keys and values of a row of 16 numbers and a string.
func BenchmarkScanners(b *testing.B) {
	row := []byte(`{"name": "a city"`)
	for i := range 16 {
		row = fmt.Appendf(row, `, "x%d": %.7f`, i, float64(i)/7)
	}
	row = append(row, '}')
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			s := scanner{data: row}
			if err := s.sequence('}', func() error {
				_, err := s.key()
				_, wrong := s.value(true, false, 1)
				return errors.Join(err, wrong)
			}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("jsontext", func(b *testing.B) {
		d, in := jsontext.NewDecoder(new(bytes.Buffer)), new(bytes.Buffer)
		for b.Loop() {
			*in = *bytes.NewBuffer(row)
			d.Reset(in, jsontext.AllowDuplicateNames(true))
			_, err := d.ReadToken()
			for err == nil && d.PeekKind() != '}' {
				var value jsontext.Value
				if value, err = d.ReadValue(); value.Kind() == '0' {
					table.ParsePlain(view(value))
				}
			}
			if err != nil && !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
		}
	})
}

func TestShortDecimalsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		text := strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(18)-3), 'f', random.IntN(14), 64)
		want, _ := strconv.ParseFloat(text, 64)
		s := scanner{data: []byte(text + ",")}
		if got, err := s.literal(); err != nil || math.Float64bits(got.Num) != math.Float64bits(want) || s.pos != len(text) {
			t.Fatalf("%s gives %v, %v", text, got, err)
		}
	}
}
