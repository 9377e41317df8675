package intake

import (
	"cmp"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
)

// newcomer is a column that came after the warm-up, with its first values.
type newcomer struct {
	name   string
	nested bool
	cells  []table.Cell
}

const (
	adoptionValues = 128 // from which a new column's kind is chosen
	maxNewcomers   = 64
	maxAdoptFields = 2048
)

// MayAdopt reports whether a batch has a value in a column that could be adopted.
func (in *Intake) MayAdopt(b *table.Batch) bool {
	return slices.ContainsFunc(in.candidates(b), func(c *table.Column) bool { return lastValue(c, b.Rows) >= 0 })
}

func (in *Intake) candidates(b *table.Batch) []*table.Column {
	if !in.spec.Data.Adopt || len(in.Layout.Fields)+len(in.unused) >= maxAdoptFields {
		return nil
	}
	return in.strangers(b)
}

// collect keeps the new columns' values in up to n rows from first on. It stops with the
// row that completes a column, and returns how many it has taken.
func (in *Intake) collect(b *table.Batch, first, n int) int {
	columns := in.candidates(b)
	for taken := 1; columns != nil && taken <= n; taken++ {
		complete := false
		for _, c := range columns {
			if cell := c.At(first + taken - 1); !encode.IsMissing(cell) {
				complete = in.keep(c, cell) || complete
			}
		}
		if complete {
			return taken
		}
	}
	return n
}

func (in *Intake) keep(c *table.Column, cell table.Cell) (complete bool) {
	i := slices.IndexFunc(in.newcomers, func(n newcomer) bool { return n.name == c.Name })
	if i < 0 {
		if len(in.newcomers) == maxNewcomers { // keys that come once must not keep out the others
			rarest := slices.MinFunc(in.newcomers, func(a, b newcomer) int { return cmp.Or(len(a.cells)-len(b.cells), cmp.Compare(a.name, b.name)) })
			in.newcomers = slices.DeleteFunc(in.newcomers, func(n newcomer) bool { return n.name == rarest.name })
		}
		i, in.newcomers = len(in.newcomers), append(in.newcomers, newcomer{name: c.Name, nested: c.Nested})
	}
	in.newcomers[i].cells = append(in.newcomers[i].cells, cell)
	return len(in.newcomers[i].cells) >= adoptionValues
}

// adopt makes fields of the columns that have had enough values.
func (in *Intake) adopt(widen func(fit func(encode.Rows) encode.Rows)) {
	slices.SortFunc(in.newcomers, func(a, b newcomer) int { return cmp.Compare(a.name, b.name) })
	in.newcomers = slices.DeleteFunc(in.newcomers, func(n newcomer) bool {
		if len(n.cells) < adoptionValues {
			return false
		}
		c := census{name: n.name, nested: n.nested, lacking: true}
		for _, cell := range n.cells {
			c.add(cell)
		}
		in.watch.known = nil
		field, usable := newChooser(in.spec, in.log).field(&c)
		old := in.Layout
		layout, err := encode.NewLayout(append(slices.Clip(old.Fields), field))
		if !usable || err != nil {
			in.unused = append(in.unused, n.name)
			return true
		}
		fit := func(rows encode.Rows) encode.Rows {
			if rows.Len() == 0 {
				return in.NoRows()
			}
			return rows.Widen(old.Width, layout.Width-old.Width, layout.Texts-old.Texts)
		}
		in.Layout, in.Target.first, in.watch.fields = layout, layout.Width, append(in.watch.fields, fieldWatch{})
		in.Pending, in.Guard.held = fit(in.Pending), fit(in.Guard.held)
		in.log.Info("a new column is adopted, and joins the next basis", "column", n.name, "kind", field.Kind)
		widen(fit)
		return true
	})
}
