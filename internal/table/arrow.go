package table

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
)

const (
	// maxDecoded bounds the memory of one message's batches, or of one batch
	// of a file. Nulls, runs, dictionaries and absent JSON keys all let a few
	// bytes stand for many cells.
	maxDecoded = 512 << 20
	cellSize   = int(unsafe.Sizeof(Cell{}))
	columnSize = int(unsafe.Sizeof(Column{}))
)

var errTooLarge = fmt.Errorf("the rows need more than %d MiB once decoded, which is the limit: use smaller batches", maxDecoded>>20)

// DecodeArrow reads one Kafka message, all of it or nothing. A schema alone
// and empty batches give no Batch. The result does not alias data.
func DecodeArrow(data []byte, o Options) ([]*Batch, error) {
	if batches, ok := decodePlain(arrowsafe.Plain(data), o); ok {
		return batches, nil
	}
	return decodeRecords(data, o)
}

func decodeRecords(data []byte, o Options) ([]*Batch, error) {
	var batches []*Batch
	c := converter{options: o}
	_, err := arrowsafe.Read(data, func(rec arrow.Record) error {
		if rec.NumRows() == 0 {
			return nil
		}
		b, err := c.batch(rec, 0, int(rec.NumRows()))
		batches = append(batches, b)
		return err
	})
	if err != nil {
		return nil, err
	}
	o.settleDates(batches...)
	return batches, nil
}

// usesArrow leaves out the row index that pandas saves with a data frame.
func (o Options) usesArrow(name string) bool {
	level, isIndex := strings.CutPrefix(name, "__index_level_")
	level, closed := strings.CutSuffix(level, "__")
	return (!isIndex || !closed || !allDigits(level)) && o.uses(name)
}

// decodePlain is the hot path. It gives what decodeRecords would, or false.
func decodePlain(plain []arrowsafe.PlainColumn, o Options) ([]*Batch, bool) {
	if plain == nil {
		return nil, false
	}
	used := make([]arrowsafe.PlainColumn, 0, len(plain))
	for _, c := range plain {
		if !utf8.ValidString(c.Name) {
			return nil, false
		}
		if o.usesArrow(c.Name) {
			used = append(used, c)
		}
	}
	var batches []*Batch
	first := 0
	for k, values := range plain[0].Batches {
		rows := len(values) / 8
		if t := plain[0].Type; t == arrow.FLOAT32 || t == arrow.INT32 {
			rows = len(values) / 4
		}
		if rows == 0 {
			continue
		}
		columns, storage := make([]Column, len(used)), pooledFloats(rows*len(used))
		for i, c := range used {
			columns[i] = Column{Name: c.Name, nums: (*storage)[i*rows : (i+1)*rows : (i+1)*rows]}
			if !widen(columns[i].nums, c.Batches[k], c.Type) {
				return nil, false
			}
		}
		index, err := indexColumns(columns)
		if err != nil {
			return nil, false
		}
		batches = append(batches, &Batch{Rows: rows, Columns: columns, index: index, first: first, storage: storage})
		first += rows
	}
	return batches, true
}

// widen converts little-endian values, and reports whether that was exact.
func widen(dst []float64, src []byte, typ arrow.Type) bool {
	le := binary.LittleEndian
	switch typ {
	case arrow.FLOAT32:
		for ; len(dst) >= 4 && len(src) >= 16; dst, src = dst[4:], src[16:] {
			dst[0] = float64(math.Float32frombits(le.Uint32(src)))
			dst[1] = float64(math.Float32frombits(le.Uint32(src[4:])))
			dst[2] = float64(math.Float32frombits(le.Uint32(src[8:])))
			dst[3] = float64(math.Float32frombits(le.Uint32(src[12:])))
		}
		for i := range dst {
			dst[i] = float64(math.Float32frombits(le.Uint32(src[4*i:])))
		}
	case arrow.FLOAT64:
		for i := range dst {
			dst[i] = math.Float64frombits(le.Uint64(src[8*i:]))
		}
	case arrow.INT32:
		for i := range dst {
			dst[i] = float64(int32(le.Uint32(src[4*i:])))
		}
	default:
		for i := range dst {
			v := int64(le.Uint64(src[8*i:]))
			if v > maxExactInt || v < -maxExactInt {
				return false
			}
			dst[i] = float64(v)
		}
	}
	return true
}

// converter copies records out of Arrow's memory.
type converter struct {
	options Options
	rows    int   // converted so far
	spent   int   // bytes, against maxDecoded
	err     error // the first fault in a cell
}

func (c *converter) fail(err error) Cell {
	if c.err == nil {
		c.err = err
	}
	return Cell{}
}

// afford reports whether n more items of the given size may be allocated.
func (c *converter) afford(n, size int) bool {
	if n > (maxDecoded-c.spent)/size {
		c.fail(errTooLarge)
		return false
	}
	c.spent += n * size
	return true
}

// batch converts rows lo to hi-1.
func (c *converter) batch(rec arrow.Record, lo, hi int) (*Batch, error) {
	b := &Batch{Rows: hi - lo, first: c.rows, Columns: make([]Column, 0, rec.NumCols())}
	var floats []float64 // room for the columns that are copied whole
	for i, arr := range rec.Columns() {
		field := rec.Schema().Field(i)
		if !c.options.usesArrow(field.Name) {
			continue
		}
		if !utf8.ValidString(field.Name) {
			return nil, fmt.Errorf("the column name %s is not UTF-8", quote(field.Name))
		}
		column := Column{Name: field.Name}
		if !plainFloats(arr) {
			column = c.column(field, arr, lo, hi)
		} else if c.afford(1, columnSize) && c.afford(b.Rows, 8) {
			if b.storage == nil {
				b.storage = pooledFloats(b.Rows * c.countFloats(rec, b.Rows))
				floats = *b.storage
			}
			column.nums, floats = floats[:b.Rows:b.Rows], floats[b.Rows:]
			copyFloats(column.nums, arr, lo)
		}
		if c.err != nil {
			return nil, fmt.Errorf("%s, column %s: %w", b.Place(max(column.len()-1, 0)), quote(field.Name), c.err)
		}
		b.Columns = append(b.Columns, column)
	}
	c.rows += b.Rows
	var err error
	b.index, err = indexColumns(b.Columns)
	return b, err
}

// plainFloats reports whether an array's values can be copied as they are.
func plainFloats(arr arrow.Array) bool {
	id := arr.DataType().ID()
	return (id == arrow.FLOAT32 || id == arrow.FLOAT64) && arr.NullN() == 0
}

// countFloats counts a record's plain columns that are used, as far as the budget
// would ever reach.
func (c *converter) countFloats(rec arrow.Record, rows int) (n int) {
	for i, arr := range rec.Columns() {
		if plainFloats(arr) && c.options.usesArrow(rec.ColumnName(i)) {
			n++
		}
	}
	return min(n, maxDecoded/(8*rows))
}

func copyFloats(dst []float64, arr arrow.Array, first int) {
	switch a := arr.(type) {
	case *array.Float32:
		widen(dst, arrow.Float32Traits.CastToBytes(a.Float32Values()[first:]), arrow.FLOAT32)
	case *array.Float64:
		copy(dst, a.Float64Values()[first:])
	}
}

// column stops at the first cell that sets c.err.
func (c *converter) column(field arrow.Field, arr arrow.Array, lo, hi int) Column {
	column := Column{Name: field.Name}
	if !c.afford(1, columnSize) || !c.afford(hi-lo, storedSize(arr.DataType())) {
		return column
	}
	column.nums = make([]float64, 0, hi-lo)
	at := c.fieldCells(field, arr, hi-lo)
	for i := lo; i < hi && c.err == nil; i++ {
		column.append(at(i))
	}
	return column
}

// storedSize is the most that a Column spends on a cell of this type, apart
// from the contents of strings and vectors.
func storedSize(t arrow.DataType) int {
	switch id := t.ID(); {
	case id == arrow.INT64 || id == arrow.UINT64 || arrow.IsDecimal(id):
		return 8 + 16 // with a spelling
	case id == arrow.NULL || arrow.IsInteger(id) || arrow.IsFloating(id):
		return 8
	default:
		return 8 + cellSize
	}
}
