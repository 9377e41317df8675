package codec

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/internal/testkit/testenv"
)

type geo struct {
	City string `parquet:"city" avro:"city"`
}

type user struct {
	Age *int64 `parquet:"age" avro:"age"`
	Geo geo    `parquet:"geo" avro:"geo"`
}

type order struct {
	Price float64            `parquet:"price" avro:"price"`
	User  user               `parquet:"user" avro:"user"`
	Tags  []string           `parquet:"tags,list" avro:"tags"`
	Fees  map[string]float64 `parquet:"fees" avro:"fees"`
}

var orders = []order{{1.5, user{new(int64(30)), geo{"Oslo"}}, []string{"a", "b"}, map[string]float64{"card": 2}}, {2, user{nil, geo{"Rome"}}, []string{"c"}, nil}}

const ordersJSON = `[{"price": 1.5, "user": {"age": 30, "geo": {"city": "Oslo"}}, "tags": ["a", "b"], "fees": {"card": 2}},
	{"price": 2, "user": {"age": null, "geo": {"city": "Rome"}}, "tags": ["c"], "fees": {}}]`

// ordersAs returns the same rows in each format that can nest.
func ordersAs() map[string]string {
	var inParquet, inAvro, inArrow bytes.Buffer
	must(0, parquet.Write(&inParquet, orders))
	container := must(ocf.NewWriter(&inAvro, avro.MustSchemaFor[order]()))
	for _, o := range orders {
		must(0, container.Encode(o))
	}
	must(0, container.Close())
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float64
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "price", Type: number},
		{Name: "user", Type: arrow.StructOf(arrow.Field{Name: "age", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, arrow.Field{Name: "geo", Type: arrow.StructOf(arrow.Field{Name: "city", Type: text})})},
		{Name: "tags", Type: arrow.ListOf(text)},
		{Name: "fees", Type: arrow.MapOf(text, number)},
	}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(strings.NewReplacer(`{"card": 2}`, `[{"key": "card", "value": 2}]`, "{}", "[]").Replace(ordersJSON)))
	stream := ipc.NewWriter(&inArrow, ipc.WithSchema(schema))
	must(0, stream.Write(must(record, err)))
	must(0, stream.Close())
	return map[string]string{"json": ordersJSON, "parquet": inParquet.String(), "avro": inAvro.String(), "arrow": inArrow.String()}
}

func TestNestedRowsAreTheSameInEveryFormat(t *testing.T) {
	const all = `price: 1.5 2; user.age: 30 _; user.geo.city: 'Oslo' 'Rome'; tags: ["a" "b"] ["c"]; fees.card: 2 _`
	named := using("price", "user.geo.city", "fees.card").Naming("user.geo.city", "fees.card")
	named.Flatten = new(false)
	for format, data := range ordersAs() {
		t.Run(format, func(t *testing.T) {
			for want, o := range map[string]table.Options{
				all: {Flatten: new(true)},
				"price: 1.5 2; user.geo.city: 'Oslo' 'Rome'; fees.card: 2 _": named,
				`price: 1.5 2; user.age: 30 _; fees.card: 2 _`: {
					Flatten: new(true), Ignored: table.Among([]string{"user.geo"}), Use: func(name string) bool { return name != "user.geo" && name != "tags" },
				},
			} {
				batches, _, err := readAll(strings.NewReader(data), o)
				expect(t, want, batches, err)
			}
			batches, _, err := readAll(pipe(data), table.Options{})
			if flat := dump(must(batches, err)...) == all; flat != (format == "parquet" || format == "avro") {
				t.Errorf("by default it gives %s", dump(batches...))
			}
			for _, packed := range compressed(data) {
				batches, _, err = readAll(pipe(packed), table.Options{Flatten: new(true)})
				expect(t, all, batches, err)
				batches, _, err = readAll(pipe(packed[:len(packed)-5]), table.Options{})
				expect(t, "!cut short", batches, err)
			}
		})
	}
}

func compressed(data string) []string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write([]byte(data)))
	must(0, w.Close())
	return []string{zipped.String(), string(must(zstd.NewWriter(nil)).EncodeAll([]byte(data), nil))}
}

func TestAColumnWithDotsInItsNameWins(t *testing.T) {
	batches, err := decodeJSON([]byte(`{"a.b": 1, "a": {"b": 2}} {"a": {"b": 2}, "a.b": 1} {"a": {"b": 3}}`), table.Options{Flatten: new(true)})
	expect(t, "a.b: 1 1 3", batches, err)
}

func TestDamagedFilesNeverPanicOrSwell(t *testing.T) {
	random, files := rand.New(rand.NewPCG(1, 2)), ordersAs()
	names := []string{"avro", "parquet"}
	t.Run("public", func(t *testing.T) {
		for _, path := range must(filepath.Glob(testenv.Shared(t, "formats") + "/*/*.*")) {
			if data := must(os.ReadFile(path)); len(data) < 8000 {
				files[path], names = string(data), append(names, path)
			}
		}
	})
	for _, name := range names {
		refused := 0
		for try := range 60 {
			data := []byte(files[name])
			if at := random.IntN(len(data)); try%6 == 0 {
				data = data[:max(at, 8)]
			} else {
				copy(data[at:], [][]byte{{byte(random.Uint32())}, {0xff, 0xff, 0xff, 0x7f}}[try%2])
			}
			var err error
			if size := allocated(func() { _, _, err = readAll(bytes.NewReader(data), table.Options{}) }); size > 2*table.MaxDecoded {
				t.Errorf("%s, try %d: %d MiB are allocated, for the error %v", name, try, size>>20, err)
			}
			if err != nil {
				refused++
			}
		}
		if refused == 0 {
			t.Errorf("no damage to %s is noticed", name)
		}
	}
}

func TestAParquetBombIsRefused(t *testing.T) {
	var file bytes.Buffer
	type row struct{ Blob []byte }
	must(0, parquet.Write(&file, []row{{make([]byte, 270<<20)}}, parquet.Compression(&parquet.Zstd), parquet.SkipPageBounds("Blob"), parquet.SkipPageStatistics("Blob")))
	if size := allocated(func() {
		batches, _, err := readAll(bytes.NewReader(file.Bytes()), table.Options{})
		expect(t, "!above the limit", batches, err)
	}); size > 16<<20 {
		t.Errorf("%d MiB are allocated", size>>20)
	}
}

func TestAParquetFileOfManyPagesAndGroups(t *testing.T) {
	type row struct {
		X    *float64
		Code int64 `parquet:",dict"`
		V    []int32
	}
	var rows []row
	var lines, file bytes.Buffer
	for i := range 20_000 {
		r, x := row{Code: int64(i % 7), V: make([]int32, i%3)}, "null"
		if i%5 > 0 && i < 19_000 {
			r.X, x = new(float64(i)), fmt.Sprint(i)
		}
		if i == 15_000 {
			r.Code = 1<<53 + 1
		}
		rows = append(rows, r)
		fmt.Fprintf(&lines, `{"X": %s, "Code": %d, "V": %s}`, x, r.Code, strings.ReplaceAll(fmt.Sprint(r.V), " ", ","))
	}
	must(0, parquet.Write(&file, rows, parquet.PageBufferSize(3000), parquet.MaxRowsPerRowGroup(7001)))
	batches, _, err := readAll(bytes.NewReader(file.Bytes()), table.Options{})
	expect(t, dump(must(decodeJSON(lines.Bytes(), table.Options{}))...), batches, err)
}
