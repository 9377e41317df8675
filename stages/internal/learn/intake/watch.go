package intake

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/columns"
)

// Watch notices when the input's schema changes, and when its rows lack the label. Nothing that is learned depends on it.
type Watch struct {
	// Columns sees only rows that are learned as they come. Events with a time are watched on arrival.
	Columns columns.Watch
	known   func(name string) bool

	unlabelled int64  // rows since the last that had a label
	idle       string // why nothing is being learned
	offsets    encode.OffsetWatch
}

func newWatch(log *slog.Logger) *Watch { return &Watch{offsets: encode.OffsetWatch{Log: log}} }

// Calibrate learns from some rows how often each column has a value.
func (w *Watch) Calibrate(l *encode.Layout, rows encode.Rows) {
	w.known = nil
	for f, field := range l.Fields {
		has := func(i int) bool { return !math.IsNaN(rows.Row(i)[l.Slots[f]]) }
		if encode.Tokenized(field.Kind) {
			has = func(i int) bool { return rows.Tokens[i*rows.Texts+l.Slots[f]] != nil }
		}
		had := 0
		for i := range rows.Len() {
			if has(i) {
				had++
			}
		}
		if field.Feature == 0 {
			w.Columns.Assume(field.Name, float64(had)/float64(max(rows.Len(), 1)))
		}
	}
}

func (w *Watch) clone(log *slog.Logger) *Watch {
	return &Watch{Columns: w.Columns.Clone(), unlabelled: w.unlabelled, idle: w.idle, offsets: encode.OffsetWatch{Log: log}}
}

// Idle says why nothing is being learned, or "".
func (w *Watch) Idle() string {
	if w.unlabelled == 0 {
		return ""
	}
	return w.idle
}

// knows reports whether the config or the warm-up has told of a column.
func (in *Intake) knows(name string) bool {
	if in.Watch.known == nil {
		d := &in.spec.Data
		names := slices.Concat(d.Required(), d.Ignore, in.unused)
		for _, f := range in.Layout.Fields {
			names = append(names, f.Name)
		}
		in.Watch.known = table.Among(names)
	}
	return in.Watch.known(name) || in.spec.derived(name) >= 0
}

// observe looks at a batch, some of whose rows had faults.
func (w *Watch) observe(in *Intake, b *table.Batch, faults encode.Faults, refused bool) {
	w.labels(in, b)
	w.offsets.Check(in.Layout, b)
	if !in.spec.Waited {
		w.Columns.Observe(columns.Sight{Batch: b, Faults: faults, Refused: refused, Skip: in.knows})
	}
}

// labels notices when far more rows have lacked the label than ever did.
func (w *Watch) labels(in *Intake, b *table.Batch) {
	limit := int64(10)
	if in.Rows > 0 {
		limit = 1000 + 50*(in.Rejected[encode.NoLabel]-w.unlabelled)/in.Rows
	}
	if w.unlabelled < limit {
		w.idle = ""
		return
	}
	if w.idle != "" {
		return
	}
	var names []string
	for _, c := range b.Columns[:min(len(b.Columns), 12)] {
		names = append(names, table.Quote(c.Name))
	}
	w.idle = fmt.Sprintf("nothing is being learned, since the latest rows all lack the label %q, and have the columns %s: check data.label, "+
		"and for messages from Debezium or Kafka Connect set kafka.envelope", in.spec.Data.Labels[0], strings.Join(names, ", "))
}
