package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
