package learn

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
	known := encode.Among(slices.Concat(w.Names, data.Labels, data.Ignore, []string{data.Weight}))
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

// endWarmup settles the fields and the task and trains the first model. Rows that
// do not fit are rejected, and unless forced the warm-up then goes on to replace
// them, so that it ends as it would have without them.
func (l *Learner) endWarmup(force bool) error {
	w := l.Warmup
	if len(w.Rows) == 0 {
		return ErrNoRows
	}
	fields, sources, err := w.chooseFields(l.cfg, l.log)
	if err != nil {
		return err
	}
	layout, err := encode.NewLayout(fields)
	if err != nil {
		return err
	}
	goal, err := chooseTarget(l.cfg, w.Rows)
	if err != nil {
		return err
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
			faults.Add(0, goal.read(&slots[j], l.cfg.Data.Labels[j], cell))
		}
		slots[len(raw.Labels)] = raw.Weight
		if faults == nil {
			kept = append(kept, raw)
			continue
		}
		l.Rows--
		l.Rejected[faults[0].Reason]++
		if l.OnLateFault != nil {
			l.OnLateFault(raw.Place, faults[0])
		}
	}
	if len(kept) < len(w.Rows) {
		if w.Rows = kept; force {
			return l.endWarmup(true)
		}
		return nil
	}
	goal.standardize(rows, layout.Width)
	l.Warmup, l.Fields, l.layout, l.Target = nil, fields, layout, goal
	l.announce()
	if err := l.checkExact(); err != nil {
		return err
	}
	return l.start(rows)
}

// start builds the first team and trains it on the warm-up rows.
func (l *Learner) start(rows encode.Rows) (err error) {
	l.Window = newWindow(rows, l.cfg)
	if l.kept != nil {
		l.kept.Append(rows)
	}
	l.Scoreboard = newScoreboard(&l.Target)
	l.Target.observe(rows.Slots(l.layout.Width, rows.Width))
	l.Review = review{Interval: int64(rows.Len()), Due: l.Rows + int64(rows.Len()), Tried: rows.Len()}
	l.Age = int64(rows.Len())
	if l.Champion, err = l.newTeam(rows); err != nil {
		return err
	}
	if l.exact && l.cfg.MKL.Lambda > 0 && rows.Len() < l.cfg.Data.Warmup {
		return nil // the file has ended, and Exact needs only the basis
	}
	// Racers are first judged on the last quarter, so that even a stream that ends
	// here gets a λ that was chosen on unseen rows.
	from := 0
	if size := rows.Len() / 16; len(l.Champion.Racers) > 1 && size > 0 {
		from = rows.Len() - 4*size
		l.Window.add(rows.Slice(0, from), 1)
		l.prime(l.Champion, from)
		for ; from < rows.Len(); from += size {
			fresh := rows.Slice(from, from+size)
			l.train(l.Champion, fresh, func(result) { l.Window.add(fresh, 1) })
			l.rehearse(l.Champion, 4, 2*minBatch, from+size)
		}
	}
	l.Window.add(rows.Slice(from, rows.Len()), 1)
	l.prime(l.Champion, rows.Len())
	return nil
}

func (l *Learner) announce() {
	attrs := []any{"rows", l.Rows, "features", len(l.Fields), "loss", l.Target.Loss}
	switch classes := l.Target.Classes; len(classes) {
	case 0:
		attrs = append(attrs, "task", config.Regression)
	case 2:
		attrs = append(attrs, "task", config.Classification, "negative", classes[0], "positive", classes[1])
	default:
		attrs = append(attrs, "task", config.Classification, "classes", len(classes))
		asked := l.cfg.Data.Task != config.Auto || l.cfg.Data.Classes != nil || l.cfg.MKL.Loss != config.Auto
		if _, numeral := table.ParseNumber(classes[0]); numeral && !asked && len(classes) > 2 {
			l.log.Warn("the label's numbers come as strings and are taken as classes; to predict their value, set data.task to regression")
		}
	}
	l.log.Info("warm-up done", attrs...)
}
