package schemas_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// The vectors pin the formats, so -update never overwrites one.
var update = flag.Bool("update", false, "write the test vectors that are missing")

const vectorDir = "testdata/format1"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture returns a stored file, which under -update it first makes if need be.
func fixture(t testing.TB, name string, create func() []byte) []byte {
	t.Helper()
	path := filepath.Join(vectorDir, name)
	if _, err := os.Stat(path); err != nil && *update {
		check(t, os.WriteFile(path, create(), 0o644))
	}
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func jsonLines[T any](t testing.TB, values []T) []byte {
	var out bytes.Buffer
	for _, v := range values {
		check(t, json.NewEncoder(&out).Encode(v))
	}
	return out.Bytes()
}

func parseLines[T any](t testing.TB, data []byte) (values []T) {
	for line := range bytes.Lines(data) {
		var v T
		check(t, json.Unmarshal(line, &v))
		values = append(values, v)
	}
	if len(values) == 0 {
		t.Fatal("there are no lines to check")
	}
	return values
}

func open(t testing.TB, data []byte) *predict.Predictor {
	t.Helper()
	file, err := schemas.DecodeFile(data)
	check(t, err)
	p, err := predict.Open(file)
	check(t, err)
	return p
}

// vector is one line of a model's vectors.
type vector struct {
	Input  json.RawMessage `json:"input"`
	Output map[string]any  `json:"output"`
}

func predictLines(t testing.TB, p *predict.Predictor, input []byte, asks predict.Asks) map[string]any {
	options := p.Options(table.Options{})
	batches, err := codec.JSON.Decode(context.Background(), input, options)
	check(t, err)
	check(t, options.ShapeAll(batches))
	result, _, err := p.Ask(batches[0], asks)
	check(t, err)
	output := map[string]any{}
	for _, column := range result.Columns() {
		output[column.Name] = map[table.Kind]any{table.Number: column.At(0).Num, table.String: column.At(0).Str}[column.At(0).Kind]
	}
	return output
}

func near(got, want any) bool { return nearAt(1, got, want) }

// nearAt allows for the rounding of scores that are at least of some size.
func nearAt(size float64, got, want any) bool {
	x, isNumber := got.(float64)
	y, wantNumber := want.(float64)
	return got == want || isNumber && wantNumber && math.Abs(x-y) <= 2e-4*max(1, math.Abs(size), math.Abs(y))
}

func TestVectors(t *testing.T) {
	for name, r := range recipes {
		t.Run(name, func(t *testing.T) {
			p := open(t, storedModel(t, name))
			lines := fixture(t, name+".jsonl", func() []byte {
				var vectors []vector
				for _, input := range r.inputs(t, p.Basis.Fields) {
					vectors = append(vectors, vector{input, predictLines(t, p, input, predict.Asks{})})
				}
				return jsonLines(t, vectors)
			})
			for _, v := range parseLines[vector](t, lines) {
				if got := predictLines(t, p, v.Input, predict.Asks{}); !maps.EqualFunc(got, v.Output, near) {
					t.Errorf("%.300s\n got %v\nwant %v", v.Input, got, v.Output)
				}
			}
		})
	}
}

// A part of the format that no active kernel uses could differ between readers
// unnoticed.
func TestVectorsCoverTheFormat(t *testing.T) {
	var seen []string
	for name := range recipes {
		p := open(t, storedModel(t, name))
		for j, k := range p.Basis.Kernels {
			if p.Update.Eta[j] > 0 {
				seen = append(seen, partsOf(p.Basis.Basis, k)...)
			}
		}
	}
	for _, part := range []string{
		"gaussian nystrom", "gaussian rff", "laplacian nystrom", "laplacian rff", "matern nystrom", "matern rff",
		"polynomial nystrom", "linear nystrom", "linear", "projection", "hashed text", "hashed category",
		"number", "vector", "time", "category", "scaled", "curve", "missing", "equals", "sin", "cos",
	} {
		if !slices.Contains(seen, part) {
			t.Errorf("no vector covers %s", part)
		}
	}
}

func partsOf(b *schemas.Basis, k schemas.Kernel) []string {
	parts := []string{string(k.Map.Kernel.Type)}
	switch {
	case k.Hashed():
		return []string{"hashed " + string(b.Fields[k.Columns[0]].Kind)}
	case len(k.Map.Landmarks) > 0:
		parts[0] += " nystrom"
	case len(k.Map.Frequencies) > 0:
		parts[0] += " rff"
	}
	if len(k.Projection) > 0 {
		parts = append(parts, "projection")
	}
	for i, in := range b.Inputs {
		if k.Columns == nil || slices.Contains(k.Columns, i) {
			parts = append(parts, string(in.Encoding), string(b.Fields[in.Field].Kind))
		}
	}
	return parts
}

// reading is what one value is as each kind of field: null where it is missing,
// and "refused" where its row cannot be scored.
type reading struct {
	Value    json.RawMessage `json:"value"`
	Number   any             `json:"number"`
	Time     any             `json:"time"`
	Category any             `json:"category"`
	Text     any             `json:"text"`
}

func read(t *testing.T, value json.RawMessage) reading {
	batches, err := codec.JSON.Decode(context.Background(), []byte(`{"v":`+string(value)+`}`), table.Options{Text: []string{"v"}})
	check(t, err)
	as := func(kind schemas.Kind) any {
		layout, err := encode.NewLayout([]schemas.Field{{Name: "v", Kind: kind}})
		check(t, err)
		rows, faults, err := layout.Read(batches[0], 0)
		check(t, err)
		switch {
		case len(faults) > 0:
			return "refused"
		case kind == schemas.Text:
			return rows.Tokens[0]
		case math.IsNaN(rows.Values[0]):
			return nil
		}
		return rows.Values[0]
	}
	return reading{value, as(schemas.Number), as(schemas.Time), as(schemas.Category), as(schemas.Text)}
}

func TestCellVectors(t *testing.T) {
	readAll := func(values []json.RawMessage) []byte {
		var readings []reading
		for _, value := range values {
			readings = append(readings, read(t, value))
		}
		return jsonLines(t, readings)
	}
	for _, want := range parseLines[reading](t, fixture(t, "cells.jsonl", func() []byte { return readAll(oddValues(t)) })) {
		if got := parseLines[reading](t, readAll([]json.RawMessage{want.Value}))[0]; !reflect.DeepEqual(got, want) {
			t.Errorf("%.100s\n got %v\nwant %v", want.Value, got, want)
		}
	}
}
