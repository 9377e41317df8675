package cells

import (
	"slices"
	"sync/atomic"

	"github.com/etastream/etastream/internal/table"
)

// Column is one that packed rows may have.
type Column struct {
	Name   string
	Nested bool
}

// Columns lists them by their numbers.
type Columns []Column

// Find returns the number of a column, whatever its case and padding, or -1.
func (all Columns) Find(name string) int {
	name = table.Fold(name)
	return slices.IndexFunc(all, func(c Column) bool { return table.Fold(c.Name) == name })
}

// Dictionary numbers the columns: the labels, then a label's id, and then the events' as they come.
// One goroutine may add to it while others read it.
type Dictionary struct {
	// ID is the number of a label's id, which is kept only for the rejects topic.
	ID int

	columns atomic.Pointer[Columns]
	numbers map[string]int
}

// NewDictionary returns one that has no column of an event yet.
func NewDictionary(labels []string) *Dictionary {
	d := &Dictionary{numbers: map[string]int{}}
	d.columns.Store(new(Columns))
	for _, name := range labels {
		d.Number(Column{Name: name})
	}
	d.ID = d.Number(Column{Name: "\x00id"})
	return d
}

// All returns the columns so far.
func (d *Dictionary) All() Columns { return slices.Clip(*d.columns.Load()) }

// Number returns that of a column, which it adds if it is new.
func (d *Dictionary) Number(c Column) int {
	n, known := d.numbers[c.Name]
	if !known {
		more := append(*d.columns.Load(), c)
		n = len(more) - 1
		d.numbers[c.Name] = n
		d.columns.Store(&more)
	}
	return n
}

// Follow adds the columns that another dictionary of the same labels has beyond its own.
func (d *Dictionary) Follow(other Columns) {
	for _, c := range other[min(len(d.All()), len(other)):] {
		d.Number(c)
	}
}
