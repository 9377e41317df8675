package codec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/table"
)

var jsonCases = map[string]string{
	`{"b":1,"a":"x"}`: "b: 1; a: 'x'",
	"\ufeff{\"a\":1}\r\n\r\n{\"b\":true,\"a\":\"1\"}": "a: 1 '1'; b: _ true",
	"[\n {\n \"a\": null\n },\n {\"a\": 2}\n]\n":      "a: _ 2",
	`[]`:                                "",
	`{"a":NaN,"b":-Infinity,"c":1e999}`: "a: _; b: -Inf; c: +Inf",
	`{"a":[1,null],"b":["x"],"c":{"d":[{}]},"e":[]}`:        "a: [1, NaN]; b: <array>; c: <object>; e: []",
	`{"\u00e9":"\ud83d\ude00\\","id":12345678901234567891}`: `é: '😀\'; id: 12345678901234567891`,

	"{\"a\":1}\n{\"a\":1,\"a\":2}":    `!line 2: the key "a" appears twice`,
	"{\"a\":1}\r{\"a\":tru}":          `!line 2: key "a": invalid JSON: expected a value at "tru}"`,
	"{\"a\":1}\n{\"a\":12":            `!line 2: key "a": the JSON is cut short`,
	`[{"a":1}`:                        "!cut short",
	`{"a":1} 5`:                       "!expected an object",
	`[[1,2]]`:                         "!expected an object",
	`{'a':1}`:                         "!a key in double quotes",
	`{"a":1 "b":2}`:                   "!expected a comma",
	"{\"a\":\"\xe9\"}":                "!not UTF-8",
	`{"a":` + strings.Repeat("[", 99): "!nested more than",
}

func TestJSON(t *testing.T) {
	for text, want := range jsonCases {
		t.Run(text, func(t *testing.T) {
			batches, err := decodeJSON([]byte(text), table.Options{})
			expect(t, want, batches, err)
			batches, _, err = readAll(pipe(text), table.Options{})
			expect(t, want, batches, err)
		})
	}
}

func TestJSONSkipsUnusedKeys(t *testing.T) {
	batches, err := decodeJSON([]byte("{\"x\":{\"a\":5},\"x\":\"\xff\",\"a\":1}{\"y\":2}"), using("a"))
	expect(t, "a: 1 _", batches, err)
}

func TestJSONFileLargerThanTheWindow(t *testing.T) {
	const rows = 20_000
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, "{\"i\":%d,\"s\":\"%s\"}\r\n", i, strings.Repeat("x", i%50))
	}
	batches, _, err := readAll(pipe(text.String()), table.Options{})
	n := 0
	for _, b := range batches {
		for i := range b.Rows {
			if b.Columns[0].At(i).Num != float64(n) || len(b.Columns[1].At(i).Str) != n%50 || b.Place(i) != fmt.Sprint("line ", n+1) {
				t.Fatalf("row %d at %s is %s", n, b.Place(i), dump(b.Slice(i, i+1)))
			}
			n++
		}
	}
	if err != nil || n != rows || len(batches) < 2 {
		t.Errorf("%d rows in %d batches, error %v", n, len(batches), err)
	}
}

func TestJSONOfManyAbsentKeysIsRefused(t *testing.T) {
	var text strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&text, `"k%d":1,`, i)
	}
	_, err := decodeJSON([]byte("{"+text.String()+`"z":1}`+strings.Repeat("{}", 100_000)), table.Options{})
	expect(t, "!once decoded", nil, err)
}

func BenchmarkJSON(b *testing.B) {
	const rows = 20_000
	benchmarkFile(b, strings.Repeat(string(must(JSON.Encode(must(decodeArrow(floatMessage(1), table.Options{}))[0]))), rows), rows)
}
