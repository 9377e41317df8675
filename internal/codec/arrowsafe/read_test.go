package arrowsafe

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample() arrow.Record {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "s", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "v", Type: arrow.ListOf(arrow.PrimitiveTypes.Float32), Nullable: true},
		{Name: "d", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, Nullable: true},
	}, nil)
	rec, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"s":"a","v":[1,2],"d":"x"},{"s":null,"v":[3],"d":"y"}]`))
	return must(rec, err)
}

func stream(rec arrow.Record, batches int, options ...ipc.Option) []byte {
	var out bytes.Buffer
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(rec.Schema()))...)
	for range batches {
		must(0, w.Write(rec))
	}
	must(0, w.Close())
	return out.Bytes()
}

func file(t *testing.T, rec arrow.Record) []byte {
	out := must(os.Create(filepath.Join(t.TempDir(), "f")))
	w := must(ipc.NewFileWriter(out, ipc.WithSchema(rec.Schema())))
	must(0, errors.Join(w.Write(rec), w.Close(), out.Close()))
	return must(os.ReadFile(out.Name()))
}

func countRows(data []byte) (rows int64, err error) {
	_, err = Read(data, func(rec arrow.Record) error {
		rows += rec.NumRows()
		return nil
	})
	return rows, err
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want one with %q", err, cause)
	}
}

func TestEveryFormatGivesTheRecord(t *testing.T) {
	want := sample()
	for _, data := range [][]byte{stream(want, 1), stream(want, 1, ipc.WithZstd()), stream(want, 1, ipc.WithLZ4()), file(t, want)} {
		equal := 0
		schema, err := Read(data, func(rec arrow.Record) error {
			if array.RecordEqual(rec, want) {
				equal++
			}
			return nil
		})
		if err != nil || equal != 1 || !schema.Equal(want.Schema()) {
			t.Errorf("%d equal records, error %v", equal, err)
		}
	}
}

func TestConcatenation(t *testing.T) {
	s := stream(sample(), 1)
	if rows, err := countRows(slices.Concat(s, stream(sample(), 0), s[:len(s)-8], s)); rows != 6 || err != nil {
		t.Errorf("%d rows, error %v", rows, err)
	}
	_, err := countRows(append(s, "more text"...))
	wantError(t, err, "not an IPC message")
	_, err = countRows(bytes.Repeat(file(t, sample()), 2))
	wantError(t, err, "cannot be concatenated")
}

// A stream may end after any whole message, but a cut within one must show.
func TestEveryCut(t *testing.T) {
	data := stream(sample(), 2)
	var accepted []int64
	for n := range data {
		if rows, err := countRows(data[:n]); err == nil {
			accepted = append(accepted, rows)
		}
	}
	if want := []int64{0, 0, 2, 4}; !slices.Equal(accepted, want) { // schema, dictionary and two batches
		t.Errorf("cuts were accepted with %v rows, want %v", accepted, want)
	}
	data = file(t, sample())
	for n := range data {
		if _, err := countRows(data[:n]); err == nil {
			t.Errorf("a file cut to %d bytes was accepted", n)
		}
	}
}

// touch reads every value. fmt would not do, as it recovers from panics.
func touch(rec arrow.Record) {
	for _, column := range rec.Columns() {
		_ = column.String()
	}
}

// Whatever one byte becomes, the data is refused or is safe to use unguarded.
func TestEveryByteDamaged(t *testing.T) {
	for _, sound := range [][]byte{stream(sample(), 1), file(t, sample())} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i := range sound {
			for _, v := range []byte{0, sound[i] + 1, 0x7f, 0xff} {
				data := bytes.Clone(sound)
				data[i] = v
				_, _ = Read(data, func(rec arrow.Record) error {
					if err := Guard(func() error { touch(rec); return nil }); err != nil {
						t.Errorf("byte %d set to %d: %v", i, v, err)
					}
					return nil
				})
			}
		}
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; n > 256<<20 {
			t.Errorf("allocated %d bytes", n)
		}
	}
}

func TestImpossibleCompressionRatio(t *testing.T) {
	data := stream(sample(), 1, ipc.WithZstd())
	le.PutUint64(data[bytes.Index(data, []byte("\x28\xb5\x2f\xfd"))-8:], MaxBytes/2)
	_, err := countRows(data)
	wantError(t, err, "cannot hold")
}

func TestFaultsInVisit(t *testing.T) {
	data := stream(sample(), 1)
	_, err := Read(data, func(arrow.Record) error { panic("out of range") })
	wantError(t, err, "damaged Arrow data: out of range")
	if _, err = Read(data, func(arrow.Record) error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the visit's error", err)
	}
}

func oneColumn(arr arrow.Array) arrow.Record {
	return array.NewRecord(arrow.NewSchema([]arrow.Field{{Name: "x", Type: arr.DataType()}}, nil), []arrow.Array{arr}, -1)
}

func TestRowLimitIsPerMessageButPerBatchInAStream(t *testing.T) {
	data := stream(oneColumn(array.NewNull(MaxRows)), 40)
	_, err := countRows(data)
	wantError(t, err, "rows, above the limit")
	r, batches := NewStreamReader(bytes.NewReader(data)), 0
	for _, err = r.Next(); err == nil; _, err = r.Next() {
		batches++
	}
	if batches != 40 || !errors.Is(err, io.EOF) {
		t.Errorf("%d batches, then %v", batches, err)
	}
}

func TestSchemaLimits(t *testing.T) {
	var deep arrow.DataType = arrow.Null
	for range maxDepth + 1 {
		deep = arrow.ListOf(deep)
	}
	for cause, fields := range map[string][]arrow.Field{
		"nested more than": {{Name: "x", Type: deep}},
		"columns":          slices.Repeat([]arrow.Field{{Type: arrow.Null}}, MaxColumns+1),
	} {
		var out bytes.Buffer
		must(0, ipc.NewWriter(&out, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
		_, err := countRows(out.Bytes())
		wantError(t, err, cause)
	}
}
