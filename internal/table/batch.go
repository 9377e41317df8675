package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Column is a named sequence of cells. Kinds can differ by row, as in JSON.
type Column struct {
	Name string

	nums  []float64 // set when every cell is a Number or Missing (NaN)
	text  []string  // spellings beside nums, or nil
	cells []Cell    // set otherwise
}

// Numbers returns a column that shares v. NaN is a missing value.
func Numbers(name string, v []float64) Column {
	if v == nil {
		v = []float64{}
	}
	return Column{Name: name, nums: v}
}

// Cells returns a column of the given cells. It may share v.
func Cells(name string, v []Cell) Column {
	for i := range v {
		if v[i].Kind > Number {
			return Column{Name: name, cells: v}
		}
	}
	c := Column{Name: name, nums: make([]float64, 0, len(v))}
	for _, cell := range v {
		c.append(cell)
	}
	return c
}

// At returns the cell of row i.
func (c *Column) At(i int) Cell {
	if c.cells != nil {
		return c.cells[i]
	}
	cell := numberCell(c.nums[i])
	if c.text != nil && cell.Kind == Number {
		cell.Str = c.text[i]
	}
	return cell
}

// Floats returns the values, with NaN for missing ones, if every cell is a
// Number or Missing, and nil otherwise. The slice must not be changed.
func (c *Column) Floats() []float64 { return c.nums }

func (c *Column) len() int { return len(c.nums) + len(c.cells) }

// append keeps the compact numeric form for as long as the cells allow it.
func (c *Column) append(cell Cell) {
	if c.cells == nil && cell.Kind > Number {
		cells := make([]Cell, len(c.nums), max(cap(c.nums), len(c.nums)+1))
		for i := range cells {
			cells[i] = c.At(i)
		}
		*c = Column{Name: c.Name, cells: cells}
	}
	if c.cells != nil {
		c.cells = append(c.cells, cell)
		return
	}
	if cell.Str != "" && c.text == nil {
		c.text = make([]string, len(c.nums), max(cap(c.nums), len(c.nums)+1))
	}
	c.nums = append(c.nums, cell.float())
	if c.text != nil {
		c.text = append(c.text, cell.Str)
	}
}

func (c *Column) slice(lo, hi int) Column {
	if c.cells != nil {
		return Cells(c.Name, c.cells[lo:hi:hi])
	}
	s := Column{Name: c.Name, nums: c.nums[lo:hi:hi]}
	if c.text != nil {
		s.text = c.text[lo:hi:hi]
	}
	return s
}

// Batch is a set of equally long columns. It is safe for concurrent reading.
type Batch struct {
	Rows    int
	Columns []Column
	// Sparse is set for JSON, where an absent column stands for missing values
	// and is no error.
	Sparse bool

	index map[string]int // position in Columns by exact name
	lines []int          // each row's line in a text source, or nil
	first int            // rows of the source that come before this batch

	storage *[]float64 // behind all the columns, if it came from the pool
}

var storagePool = sync.Pool{New: func() any { return new([]float64) }}

// pooledFloats returns n numbers of any value.
func pooledFloats(n int) *[]float64 {
	storage := storagePool.Get().(*[]float64)
	*storage = slices.Grow((*storage)[:0], n)[:n]
	return storage
}

// Release lets later messages reuse the batch's memory. It is optional, and
// saves most of the cost of DecodeArrow on plain numbers. Afterwards neither
// the batch, nor its slices, nor what Floats returned may be used.
func (b *Batch) Release() {
	if b.storage != nil {
		storagePool.Put(b.storage)
	}
	*b = Batch{}
}

// NewBatch joins columns of equal length and distinct names.
func NewBatch(columns ...Column) (*Batch, error) {
	rows := 0
	if len(columns) > 0 {
		rows = columns[0].len()
	}
	for i := range columns {
		if n := columns[i].len(); n != rows {
			return nil, fmt.Errorf("column %q has %d rows, but column %q has %d", columns[i].Name, n, columns[0].Name, rows)
		}
	}
	index, err := indexColumns(columns)
	if err != nil {
		return nil, err
	}
	return &Batch{Rows: rows, Columns: columns, index: index}, nil
}

// ambiguous marks a folded name that several columns share.
const ambiguous = -1

// indexColumns maps each name, and each folded name that is not also an exact
// one, to its column. One map serves both because a message is indexed on the
// hot path and most names are their own folded form.
func indexColumns(columns []Column) (map[string]int, error) {
	index := make(map[string]int, len(columns))
	plain := true
	for i := range columns {
		name := columns[i].Name
		if _, twice := index[name]; twice {
			return nil, fmt.Errorf("two columns are named %s: rename or drop one", quote(name))
		}
		index[name] = i
		plain = plain && fold(name) == name
	}
	if plain {
		return index, nil
	}
	for i := range columns {
		key := foldedKey + fold(columns[i].Name)
		if _, twice := index[key]; twice {
			index[key] = ambiguous
		} else {
			index[key] = i
		}
	}
	return index, nil
}

// foldedKey starts the keys of folded names. It is not valid UTF-8.
const foldedKey = "\xff"

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Column returns the column with exactly this name, or else the only one that
// matches when case and padding are ignored, or else nil.
func (b *Batch) Column(name string) *Column {
	i, ok := b.index[name]
	if !ok {
		i, ok = b.index[foldedKey+fold(name)]
	}
	if !ok {
		i, ok = b.index[fold(name)]
	}
	if !ok || i == ambiguous {
		return nil
	}
	return &b.Columns[i]
}

// Bytes is the size of a batch of numbers. Strings and vectors take more.
func (b *Batch) Bytes() int64 { return 8 * int64(b.Rows) * int64(len(b.Columns)) }

// Place names a row by its position in the source, counting from 1: "line 17"
// in text, "row 3" in Arrow data.
func (b *Batch) Place(row int) string {
	if b.lines != nil {
		return "line " + strconv.Itoa(b.lines[row])
	}
	return "row " + strconv.Itoa(b.first+row+1)
}

// Slice returns rows lo to hi-1, sharing b's storage and keeping their places.
func (b *Batch) Slice(lo, hi int) *Batch {
	s := &Batch{Rows: hi - lo, Columns: make([]Column, len(b.Columns)), Sparse: b.Sparse, index: b.index, first: b.first + lo}
	for i := range b.Columns {
		s.Columns[i] = b.Columns[i].slice(lo, hi)
	}
	if b.lines != nil {
		s.lines = b.lines[lo:hi]
	}
	return s
}

// quote shows a value in a message, escaped and cut to a readable length.
func quote(s string) string {
	const longest = 60
	if len(s) > longest {
		return strconv.Quote(strings.ToValidUTF8(s[:longest], "")) + "..."
	}
	return strconv.Quote(s)
}
