package intake

import (
	"cmp"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/columns"
)

// newcomer is a column that came after the warm-up, with its first values.
type newcomer struct {
	name   string
	nested bool
	cells  []table.Cell
}

// newcomers are those that have too few values yet.
type newcomers []newcomer

const (
	adoptionValues = 128 // from which a new column's kind is chosen
	maxNewcomers   = 64
	maxAdoptFields = 2048
)

// MayAdopt reports whether a batch has a value in a column that could be adopted.
func (in *Intake) MayAdopt(b *table.Batch) bool {
	return slices.ContainsFunc(in.candidates(b), func(c *table.Column) bool { return columns.LastValue(c, b.Rows) >= 0 })
}

func (in *Intake) candidates(b *table.Batch) (strangers []*table.Column) {
	if !in.spec.Data.Adopt || len(in.Layout.Fields)+len(in.unused) >= maxAdoptFields {
		return nil
	}
	for i := range b.Columns {
		if c := &b.Columns[i]; !in.knows(c.Name) {
			strangers = append(strangers, c)
		}
	}
	return strangers
}

// collect keeps the columns' values in up to n rows from first on. It stops with the
// row that completes a column, and returns how many it has taken.
func (ns *newcomers) collect(columns []*table.Column, first, n int) int {
	for taken := 1; columns != nil && taken <= n; taken++ {
		most := 0
		for _, c := range columns {
			if cell := c.At(first + taken - 1); !encode.IsMissing(cell) {
				own := ns.entry(c)
				own.cells = append(own.cells, cell)
				most = max(most, len(own.cells))
			}
		}
		if most >= adoptionValues {
			return taken
		}
	}
	return n
}

// entry returns a column's, which it adds if need be.
func (ns *newcomers) entry(c *table.Column) *newcomer {
	if i := slices.IndexFunc(*ns, func(n newcomer) bool { return n.name == c.Name }); i >= 0 {
		return &(*ns)[i]
	}
	if len(*ns) == maxNewcomers { // keys that come once must not keep out the others
		rarest := slices.MinFunc(*ns, func(a, b newcomer) int { return cmp.Or(len(a.cells)-len(b.cells), cmp.Compare(a.name, b.name)) })
		*ns = slices.DeleteFunc(*ns, func(n newcomer) bool { return n.name == rarest.name })
	}
	*ns = append(*ns, newcomer{name: c.Name, nested: c.Nested})
	return &(*ns)[len(*ns)-1]
}

// takeComplete removes those that have had enough values, and returns them by name.
func (ns *newcomers) takeComplete() (complete []newcomer) {
	slices.SortFunc(*ns, func(a, b newcomer) int { return cmp.Compare(a.name, b.name) })
	waiting := (*ns)[:0]
	for _, n := range *ns {
		if len(n.cells) >= adoptionValues {
			complete = append(complete, n)
		} else {
			waiting = append(waiting, n)
		}
	}
	*ns = waiting
	return complete
}

// adopt makes a field of a column that has had enough values, if it is usable.
func (in *Intake) adopt(n newcomer, widen func(fit func(encode.Rows) encode.Rows)) {
	c := census{name: n.name, nested: n.nested, lacking: true}
	for _, cell := range n.cells {
		c.add(cell)
	}
	in.Watch.known = nil
	field, usable := newChooser(in.spec, in.log).field(&c)
	old := in.Layout
	layout, err := encode.NewLayout(append(slices.Clip(old.Fields), field))
	if !usable || err != nil {
		in.unused = append(in.unused, n.name)
		return
	}
	fit := func(rows encode.Rows) encode.Rows {
		if rows.Len() == 0 {
			return in.NoRows()
		}
		return rows.Widen(old.Width, layout.Width-old.Width, layout.Texts-old.Texts)
	}
	in.Layout, in.Target.first = layout, layout.Width
	in.Pending, in.Guard.held = fit(in.Pending), fit(in.Guard.held)
	in.log.Info("a new column is adopted, and joins the next basis", "column", n.name, "kind", field.Kind)
	widen(fit)
}
