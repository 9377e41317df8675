package files

import (
	"encoding/csv"
	"io"
	"strings"

	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"

	"github.com/etastream/etastream/internal/predict"
)

// csvWriter writes predictions. Its columns are those of the first call.
type csvWriter struct {
	out   *csv.Writer
	names []string
}

func newCSVWriter(w io.Writer) *csvWriter { return &csvWriter{out: csv.NewWriter(w)} }

// inert keeps a spreadsheet from running a user's text as a formula.
func inert(s string) string {
	if _, number := table.ParseNumber(s); !number && len(s) > 1 && strings.ContainsRune("=+-@\t\r", rune(s[0])) {
		return "'" + s
	}
	return s
}

// rows lays out scores as records, after writing the header if it is the first call.
func (w *csvWriter) rows(u *schemas.Update, scores []float64) [][]string {
	columns := map[string]table.Column{}
	first := w.names == nil
	for _, c := range predict.Columns(u, scores) {
		if columns[c.Name] = c; first {
			w.names = append(w.names, c.Name)
		}
	}
	if first {
		_ = w.out.Write(w.names) // errors are sticky, and flush reports them
	}
	records := make([][]string, len(scores)/len(u.Intercept))
	for i := range records {
		records[i] = make([]string, len(w.names))
		for j, name := range w.names {
			c, ok := columns[name]
			if !ok || name == "model_version" && u.Version == 0 {
				continue
			}
			if cell := c.At(i); cell.Kind == table.String {
				records[i][j] = inert(cell.Str)
			} else if cell.Kind != table.Missing {
				records[i][j] = cell.Text()
			}
		}
	}
	return records
}

func (w *csvWriter) flush() error {
	w.out.Flush()
	return w.out.Error()
}
