package codec

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/internal/testkit/testenv"
)

// seedArrow adds the public samples only where they exist, so that the seeds
// written here are still run without them.
func seedArrow(f *testing.F) {
	f.Add(floatMessage(3))
	f.Add(floatMessage(3, ipc.WithZstd()))
	f.Add(must(Arrow.Encode(everyKind())))
	for _, pattern := range []string{"producers/sound_*", "gold/cpp-*/*.stream"} {
		for _, path := range must(filepath.Glob(filepath.Join(testenv.Root(), "..", "shared", "arrow", pattern))) {
			if data := must(os.ReadFile(path)); len(data) < 5000 {
				f.Add(data)
			}
		}
	}
}

// checkDecoded checks a batch's shape, and that it survives Arrow.Encode.
func checkDecoded(t *testing.T, b *table.Batch) {
	for i := range b.Columns {
		if c := &b.Columns[i]; c.Len() != b.Rows || b.Column(c.Name) != c {
			t.Fatalf("column %q has %d of %d rows, or is not found by its name", c.Name, c.Len(), b.Rows)
		}
	}
	b = b.Slice(0, min(b.Rows, 50))
	b.Place(b.Rows - 1)
	for i := range b.Columns {
		if strings.HasPrefix(b.Columns[i].Name, "__index_level_") {
			return
		}
	}
	if data, err := Arrow.Encode(b); err == nil {
		again, err := decodeArrow(data, table.Options{})
		expectSame(t, dump(b), again, err)
	}
}

// expectSame is expect for a dump, which may start like a wanted error.
func expectSame(t *testing.T, want string, got []*table.Batch, err error) {
	t.Helper()
	if err != nil || dump(got...) != want {
		t.Fatalf("got %s and error %v, want %s", dump(got...), err, want)
	}
}

func FuzzArrow(f *testing.F) {
	seedArrow(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		batches, err := decodeArrow(data, table.Options{})
		for _, b := range batches {
			checkDecoded(t, b)
		}
		if err == nil && arrowsafe.Plain(data) != nil {
			slow, err := decodeRecords(data, table.Options{})
			expectSame(t, dump(batches...), slow, err)
		}
	})
}

func FuzzJSON(f *testing.F) {
	for text := range jsonCases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		batches, _ := decodeJSON(data, table.Options{})
		for _, b := range batches {
			checkDecoded(t, b)
			again, err := decodeJSON(must(JSON.Encode(b)), table.Options{})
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
		r, err := NewReader(bytes.NewReader(data), "f", table.Options{})
		for n := 0; err == nil && n < 4; n++ { // a few bytes can hold millions of nulls
			var b *table.Batch
			if b, err = r.Next(); err == nil {
				checkDecoded(t, b)
			}
		}
	})
}
