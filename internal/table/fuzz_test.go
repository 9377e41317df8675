package table

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
	"github.com/etastream/etastream/internal/testkit/testenv"
)

// seedArrow adds the public samples only where they exist, so that the seeds
// written here are still run without them.
func seedArrow(f *testing.F) {
	f.Add(floatMessage(3))
	f.Add(floatMessage(3, ipc.WithZstd()))
	f.Add(must(EncodeArrow(everyKind())))
	for _, pattern := range []string{"producers/sound_*", "gold/cpp-*/*.stream"} {
		for _, path := range must(filepath.Glob(filepath.Join(testenv.Root(), "..", "shared", "arrow", pattern))) {
			if data := must(os.ReadFile(path)); len(data) < 5000 {
				f.Add(data)
			}
		}
	}
}

// checkDecoded checks a batch's shape, and that it survives EncodeArrow.
func checkDecoded(t *testing.T, b *Batch) {
	for i := range b.Columns {
		if c := &b.Columns[i]; c.len() != b.Rows || b.Column(c.Name) != c {
			t.Fatalf("column %q has %d of %d rows, or is not found by its name", c.Name, c.len(), b.Rows)
		}
	}
	b = b.Slice(0, min(b.Rows, 50))
	b.Place(b.Rows - 1)
	for i := range b.Columns {
		if !(Options{}).usesArrow(b.Columns[i].Name) {
			return
		}
	}
	if data, err := EncodeArrow(b); err == nil {
		again, err := DecodeArrow(data, Options{})
		expectSame(t, dump(b), again, err)
	}
}

// expectSame is expect for a dump, which may start like a wanted error.
func expectSame(t *testing.T, want string, got []*Batch, err error) {
	t.Helper()
	if err != nil || dump(got...) != want {
		t.Fatalf("got %s and error %v, want %s", dump(got...), err, want)
	}
}

func FuzzArrow(f *testing.F) {
	seedArrow(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		batches, err := DecodeArrow(data, Options{})
		for _, b := range batches {
			checkDecoded(t, b)
		}
		if err == nil && arrowsafe.Plain(data) != nil {
			slow, err := decodeRecords(data, Options{})
			expectSame(t, dump(batches...), slow, err)
		}
	})
}

func FuzzJSON(f *testing.F) {
	for text := range jsonCases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		batches, _ := DecodeJSON(data, Options{})
		for _, b := range batches {
			checkDecoded(t, b)
			again, err := DecodeJSON(must(EncodeJSON(b)), Options{})
			if err != nil || again[0].Rows != b.Rows {
				t.Fatalf("its own JSON is not read back: %v", err)
			}
		}
	})
}

func FuzzFile(f *testing.F) {
	seedArrow(f)
	for _, text := range savedForms() {
		f.Add([]byte(text))
	}
	for text := range jsonCases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := NewReader(bytes.NewReader(data), "f", Options{})
		for n := 0; err == nil && n < 4; n++ { // a few bytes can hold millions of nulls
			var b *Batch
			if b, err = r.Next(); err == nil {
				checkDecoded(t, b)
			}
		}
	})
}
