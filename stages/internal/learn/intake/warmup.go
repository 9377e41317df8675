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
	Rows  []rawRow
	// While the label has only one value, a full buffer drops its oldest row for
	// each new one. Once a second value shows, Wait more rows replace the rest.
	Varied bool
	Wait   int

	batch   *table.Batch // whose columns are looked up in columns
	columns []*table.Column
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

func (w *warmup) full(data *config.Data) bool {
	return w.Varied && w.Wait == 0 && len(w.Rows) >= data.Warmup
}

// bind finds a batch's candidate features.
func (w *warmup) bind(data *config.Data, b *table.Batch) {
	if w.batch == b {
		return
	}
	w.batch, w.columns = b, nil
	if data.Features != nil {
		w.Names = data.Features
	}
	known := table.Among(slices.Concat(w.Names, data.Labels, data.Ignore, []string{data.Weight}))
	for i := range b.Columns {
		if name := b.Columns[i].Name; data.Features == nil && !known(name) && len(w.Names) < encode.MaxSlots {
			w.Names = append(w.Names, name)
		}
	}
	for _, name := range w.Names {
		w.columns = append(w.columns, b.Column(name))
	}
}

func (w *warmup) add(data *config.Data, b *table.Batch, i int, source string) *encode.Fault {
	at := func(name string) table.Cell {
		if column := b.Column(name); column != nil {
			return column.At(i)
		}
		return table.Cell{}
	}
	row := rawRow{Place: source + " " + b.Place(i), Weight: 1}
	for _, name := range data.Labels {
		cell := at(name)
		if fault := checkLabel(data, name, cell); fault != nil {
			return fault
		}
		row.Labels = append(row.Labels, cell)
	}
	if data.Weight != "" {
		var fault *encode.Fault
		if row.Weight, fault = readWeight(data.Weight, at(data.Weight)); fault != nil {
			return fault
		}
	}
	w.bind(data, b)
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
	fields, sources, err := w.chooseFields(in.spec, in.log)
	if err != nil {
		return encode.Rows{}, err
	}
	layout, err := encode.NewLayout(fields)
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
		if w.Rows = kept; force {
			return in.Settle(true, late)
		}
		return encode.Rows{}, nil
	}
	goal.first = layout.Width
	in.warmup, in.Layout, in.Target = nil, layout, goal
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
		asked := in.spec.Data.Task != config.Auto || in.spec.Data.Classes != nil || in.spec.Loss != config.Auto
		if _, numeral := table.ParseNumber(classes[0]); numeral && !asked && len(classes) > 2 {
			in.log.Warn("the label's numbers come as strings and are taken as classes; to predict their value, set data.task to regression")
		}
	}
	in.log.Info("warm-up done", attrs...)
}
