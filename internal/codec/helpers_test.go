package codec

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/table"
)

// show writes a cell so that its kind is plain and a CSV spelling is left out.
func show(c table.Cell) string {
	if c.IsBig() {
		return c.Str
	}
	switch c.Kind {
	case table.Missing:
		return "_"
	case table.String:
		return "'" + c.Str + "'"
	case table.Other:
		return "<" + c.Str + ">"
	case table.Number, table.Bool:
		c.Str = ""
	}
	return c.Text()
}

// dump writes batches as "a: 1 2; b: 'x' _".
func dump(batches ...*table.Batch) string {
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

func readAll(in io.Reader, o table.Options) (batches []*table.Batch, notes []string, err error) {
	r, err := NewReader(in, "f", o)
	if err != nil {
		return nil, nil, err
	}
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			for _, note := range r.Notes() {
				notes = append(notes, note.Text)
			}
			return batches, notes, nil
		}
		if err != nil {
			return nil, nil, err
		}
		batches = append(batches, b)
	}
}

// expect compares batches with a dump, or an error with what follows a "!".
func expect(t *testing.T, want string, batches []*table.Batch, err error) {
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

func using(names ...string) table.Options {
	return table.Options{Use: func(name string) bool { return slices.Contains(names, name) }}
}

func decodeArrow(data []byte, o table.Options) ([]*table.Batch, error) {
	return Arrow.Decode(context.Background(), data, o)
}

func decodeJSON(data []byte, o table.Options) ([]*table.Batch, error) {
	return JSON.Decode(context.Background(), data, o)
}

// decodeRecords reads an Arrow message as a file, which never takes the fast path.
func decodeRecords(data []byte, o table.Options) ([]*table.Batch, error) {
	batches, _, err := readAll(bytes.NewReader(data), o)
	return batches, err
}
