package intake

import (
	"errors"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
)

// warmup holds the first rows as they came, until there are enough to choose the
// fields, the task and the first basis from.
type warmup struct {
	Names []string // of the candidate features, in order of appearance
	// Those that are paths, and those that some table lacked.
	Nested, Lacking []string
	Rows            []rawRow
	// While the label has only one value, a full buffer drops its oldest row for
	// each new one. Once a second value shows, Wait more rows replace the rest.
	Varied bool
	Wait   int

	batch   *table.Batch // whose columns are looked up in columns
	columns []*table.Column
	unnamed []*table.Column // the batch's other candidates, which no row so far has had
}

// rawRow keeps plain numbers apart, since a cell is seven times their size.
type rawRow struct {
	Place   string
	Labels  []table.Cell
	Weight  float64
	Numbers []float64 // by name; NaN where missing or in Cells
	Cells   map[int]table.Cell
}

func (r *rawRow) at(column int) table.Cell {
	if column < len(r.Numbers) && !math.IsNaN(r.Numbers[column]) {
		return table.Cell{Kind: table.Number, Num: r.Numbers[column]}
	}
	return r.Cells[column]
}

// clone shares the rows through views, which copy when appended to.
func (w *warmup) clone() *warmup {
	return &warmup{
		Names: slices.Clip(w.Names), Nested: slices.Clip(w.Nested), Lacking: slices.Clip(w.Lacking), Rows: slices.Clip(w.Rows),
		Varied: w.Varied, Wait: w.Wait,
	}
}

func (w *warmup) full(data *config.Data) bool {
	return w.Varied && w.Wait == 0 && len(w.Rows) >= data.Warmup
}

// bind finds the candidate features for a batch's row. A column counts from the first row
// that has it, however the rows are batched.
func (w *warmup) bind(spec *Spec, b *table.Batch, row int) {
	if w.batch != b {
		w.lookUp(spec, b)
	}
	w.unnamed = slices.DeleteFunc(w.unnamed, func(c *table.Column) bool {
		if !b.Has(c, row) || len(w.Names) >= encode.MaxSlots {
			return false
		}
		w.Names = append(w.Names, c.Name)
		w.columns = append(w.columns, c)
		if len(w.Rows) > 0 && !b.Sparse {
			w.Lacking = append(w.Lacking, c.Name)
		}
		w.note(c.Name, c)
		return true
	})
}

func (w *warmup) lookUp(spec *Spec, b *table.Batch) {
	data := &spec.Data
	w.batch, w.columns, w.unnamed = b, nil, nil
	if w.Names == nil {
		w.Names = slices.Clone(data.Features)
	}
	known := table.Among(slices.Concat(w.Names, data.Labels, data.Ignore, []string{data.Weight}))
	for i := range b.Columns {
		if c := &b.Columns[i]; !known(c.Name) && (data.Features == nil || c.Nested && data.UnderFeature(c.Name) || spec.derived(c.Name) >= 0) {
			w.unnamed = append(w.unnamed, c)
		}
	}
	for _, name := range w.Names {
		c := b.Column(name)
		w.columns = append(w.columns, c)
		if c == nil && !b.Sparse && !slices.Contains(w.Lacking, name) {
			w.Lacking = append(w.Lacking, name)
		}
		w.note(name, c)
	}
}

func (w *warmup) note(name string, c *table.Column) {
	if c != nil && c.Nested && !slices.Contains(w.Nested, name) {
		w.Nested = append(w.Nested, name)
	}
}

func (w *warmup) add(spec *Spec, b *table.Batch, i int, source string) *encode.Fault {
	data := &spec.Data
	at := func(name string) table.Cell {
		if column := b.Column(name); column != nil {
			return column.At(i)
		}
		return table.Cell{}
	}
	row := rawRow{Place: source + " " + b.Place(i), Weight: 1}
	for _, name := range data.Labels {
		cell := at(name)
		if fault := checkLabel(spec, name, cell); fault != nil {
			return fault
		}
		row.Labels = append(row.Labels, cell)
	}
	if data.Weight != "" {
		weight, fault := readWeight(data.Weight, at(data.Weight))
		if fault != nil {
			return fault
		}
		row.Weight = weight
	}
	for _, name := range data.Needed {
		if cell := at(name); encode.IsMissing(cell) && (encode.ClassKey(cell) == "" || !slices.Contains(data.Categorical, name)) {
			return encode.Lacking(name)
		}
	}
	w.bind(spec, b, i)
	row.Numbers = slices.Repeat([]float64{math.NaN()}, len(w.Names))
	for c, column := range w.columns {
		if column == nil {
			continue
		}
		cell := column.At(i)
		if fault := encode.CheckRange(column.Name, append(slices.Clip(cell.Vec), cell.Num)...); fault != nil {
			return fault
		}
		if cell.Kind == table.Number && math.Abs(cell.Num) < 1<<53 {
			row.Numbers[c] = cell.Num
		} else if cell.Kind != table.Missing {
			if row.Cells == nil {
				row.Cells = map[int]table.Cell{}
			}
			row.Cells[c] = cell
		}
	}
	w.push(row, data.Warmup)
	return nil
}

func (w *warmup) push(row rawRow, size int) {
	if !w.Varied && len(w.Rows) > 0 {
		w.Varied = !slices.EqualFunc(row.Labels, w.Rows[0].Labels, func(a, b table.Cell) bool { return encode.ClassKey(a) == encode.ClassKey(b) })
		if w.Varied && len(w.Rows) >= size {
			w.Wait = size
		}
	}
	if len(w.Rows) >= size && (!w.Varied || w.Wait > 0) {
		w.Rows = w.Rows[1:]
		w.Wait = max(w.Wait-1, 0)
	}
	w.Rows = append(w.Rows, row)
}

// ErrNoRows means that there is nothing to make a model from.
var ErrNoRows = errors.New("no usable rows")

// Settle chooses the fields and the task, and returns the warm-up's rows. Rows that
// do not fit are rejected, and unless forced the warm-up then goes on to replace
// them, so that it ends as it would have without them.
func (in *Intake) Settle(force bool, late func(place string, fault *encode.Fault)) (encode.Rows, error) {
	w := in.warmup
	if len(w.Rows) == 0 {
		return encode.Rows{}, ErrNoRows
	}
	chosen, sources, err := w.chooseFields(in.spec, in.log)
	if err != nil {
		return encode.Rows{}, err
	}
	layout, err := encode.NewLayout(chosen.Fields)
	if err != nil {
		return encode.Rows{}, err
	}
	goal, err := chooseTarget(in.spec, w.Rows)
	if err != nil {
		return encode.Rows{}, err
	}
	rows := layout.NewRows(len(w.Rows), goal.slots())
	var kept []rawRow
	for _, raw := range w.Rows {
		var faults encode.Faults
		for f, source := range sources {
			faults.Add(0, layout.Set(rows, len(kept), f, raw.at(source)))
		}
		slots := rows.Row(len(kept))[layout.Width:]
		for j, cell := range raw.Labels {
			faults.Add(0, goal.read(&slots[j], in.spec.Data.Labels[j], cell))
		}
		slots[len(raw.Labels)] = raw.Weight
		if faults == nil {
			kept = append(kept, raw)
			continue
		}
		in.Rows--
		in.Rejected[faults[0].Reason]++
		if late != nil {
			late(raw.Place, faults[0])
		}
	}
	if len(kept) < len(w.Rows) {
		w.Rows = kept
		if force {
			return in.Settle(true, late)
		}
		return encode.Rows{}, nil
	}
	goal.first = layout.Width
	in.warmup, in.Layout, in.Target = nil, layout, goal
	for source, name := range w.Names {
		if !slices.Contains(sources, source) {
			in.unused = append(in.unused, name)
		}
	}
	in.Watch.Calibrate(layout, rows)
	in.announce()
	return rows, nil
}

func (in *Intake) announce() {
	attrs := []any{"rows", in.Rows, "features", len(in.Layout.Fields), "loss", in.Target.LossName}
	switch classes := in.Target.Classes; len(classes) {
	case 0:
		attrs = append(attrs, "task", config.Regression)
	case 2:
		attrs = append(attrs, "task", config.Classification, "negative", classes[0], "positive", classes[1])
	default:
		attrs = append(attrs, "task", config.Classification, "classes", len(classes))
	}
	in.log.Info("warm-up done", attrs...)
}
