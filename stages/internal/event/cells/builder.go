package cells

import "github.com/etastream/etastream/internal/table"

// Builder unpacks rows into a batch, which has the columns that they mention.
type Builder struct {
	batch      *table.Batch
	dictionary *Dictionary
	places     []int // in the batch, from 1, by the column's number; 0 until a row has it
	storage    []float64
}

// NewBuilder returns one for so many rows, with room for some columns of numbers besides theirs.
func NewBuilder(dictionary *Dictionary, rows, numbers int) *Builder {
	const pooledColumns = 256 // beyond which rows are likely to be sparse
	columns := len(dictionary.All())
	b := &Builder{batch: &table.Batch{Rows: rows, Sparse: true, Joined: true}, dictionary: dictionary, places: make([]int, columns)}
	b.storage = b.batch.Storage(rows * (min(columns, pooledColumns) + numbers))
	return b
}

// Numbers adds one of those columns, before any row is put. The caller fills it in.
func (b *Builder) Numbers(name string) []float64 {
	values := b.room()[:b.batch.Rows]
	b.batch.Columns = append(b.batch.Columns, table.Numbers(name, values))
	return values
}

// room returns an empty column's storage, or nil once that is used up.
func (b *Builder) room() []float64 {
	rows := b.batch.Rows
	if len(b.storage) < rows {
		return nil
	}
	numbers := b.storage[:0:rows]
	b.storage = b.storage[rows:]
	return numbers
}

// Put adds cells to a row, which is no earlier than the last. A column keeps the first that it is given.
func (b *Builder) Put(row int, rest Row) {
	for len(rest) > 0 {
		column, v, size := rest.PeekNumber()
		if size > 0 && b.places[column] > 0 && b.batch.Columns[b.places[column]-1].PutNumber(row, v) {
			rest = rest[size:]
			continue
		}
		column, cell := rest.Next()
		if column == b.dictionary.ID {
			continue
		}
		if into := b.column(column); into.Len() <= row {
			into.Put(row, cell)
		}
	}
}

func (b *Builder) column(number int) *table.Column {
	if b.places[number] == 0 {
		known := b.dictionary.All()[number]
		column := table.Numbers(known.Name, b.room())
		column.Nested = known.Nested
		b.batch.Columns = append(b.batch.Columns, column)
		b.places[number] = len(b.batch.Columns)
	}
	return &b.batch.Columns[b.places[number]-1]
}

// Batch ends the building. The batch's strings share the bytes of the rows.
func (b *Builder) Batch() (*table.Batch, error) {
	for c := range b.batch.Columns {
		b.batch.Columns[c].Pad(b.batch.Rows)
	}
	return b.batch, b.batch.Index()
}
