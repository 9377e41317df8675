package arrowsafe

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
)

// checker verifies that arrays point only at data that they hold. Recovering
// from panics is not enough: Arrow pads its buffers, so a slightly wrong offset
// or length reads padding and gives a wrong value without any panic.
type checker struct {
	// Batches share their dictionaries, which need checking only once.
	current, previous map[arrow.ArrayData]bool
}

func (c *checker) record(rec arrow.Record) error {
	c.previous, c.current = c.current, nil
	for i, column := range rec.Columns() {
		if int64(column.Len()) != rec.NumRows() {
			return damaged("column %.60q has %d rows in a batch of %d", rec.ColumnName(i), column.Len(), rec.NumRows())
		}
		if err := c.array(column); err != nil {
			return damaged("column %.60q: %w", rec.ColumnName(i), err)
		}
	}
	return nil
}

var (
	errShort   = errors.New("a buffer is too short for its rows")
	errOffsets = errors.New("its offsets are out of order or out of range")
)

func (c *checker) array(arr arrow.Array) error {
	if arr.Len() == 0 || arr.DataType().ID() == arrow.NULL {
		return nil
	}
	if err := checkBuffers(arr.Data()); err != nil {
		return err
	}
	for _, child := range arr.Data().Children() {
		if err := c.array(array.MakeFromData(child)); err != nil {
			return err
		}
	}
	switch a := arr.(type) {
	case array.ExtensionArray:
		return c.array(a.Storage())
	case *array.Dictionary:
		return c.dictionary(a)
	case *array.String, *array.Binary:
		return checkOffsets(arrow.Int32Traits.CastFromBytes(buffer(a.Data(), 1)), a.Len(), len(buffer(a.Data(), 2)))
	case *array.LargeString, *array.LargeBinary:
		return checkOffsets(arrow.Int64Traits.CastFromBytes(buffer(a.Data(), 1)), a.Len(), len(buffer(a.Data(), 2)))
	case array.ViewLike:
		return checkViews(a)
	case array.ListLike:
		return checkList(a)
	case *array.RunEndEncoded:
		return checkRuns(a)
	case array.Union:
		return checkUnion(a)
	case *array.Struct:
		for _, child := range a.Data().Children() {
			if child.Len() < a.Len() {
				return errShort
			}
		}
	}
	return nil
}

func buffer(data arrow.ArrayData, i int) []byte {
	if buffers := data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// checkBuffers checks the bitmap and the lengths of fixed-width buffers.
func checkBuffers(data arrow.ArrayData) error {
	n := data.Len()
	for i, spec := range data.DataType().Layout().Buffers {
		have := len(buffer(data, i))
		switch {
		case spec.Kind == arrow.KindBitmap && i == 0:
			if data.NullN() <= 0 {
				continue
			}
			if have < (n+7)/8 || n-bitutil.CountSetBits(buffer(data, 0), 0, n) != data.NullN() {
				return errors.New("its null count does not match its validity bitmap")
			}
		case spec.Kind == arrow.KindBitmap && have < (n+7)/8,
			spec.Kind == arrow.KindFixedWidth && !isUnion(data) && (spec.ByteWidth < 0 || have < n*spec.ByteWidth):
			return errShort
		}
	}
	return nil
}

// isUnion marks the one type whose Layout does not line up with its buffers.
func isUnion(data arrow.ArrayData) bool { return arrow.IsUnion(data.DataType().ID()) }

func checkOffsets[T int32 | int64](offsets []T, n, size int) error {
	if len(offsets) <= n {
		return errShort
	}
	var last T
	for _, offset := range offsets[:n+1] {
		if offset < last {
			return errOffsets
		}
		last = offset
	}
	if int64(last) > int64(size) {
		return errOffsets
	}
	return nil
}

func (c *checker) dictionary(a *array.Dictionary) error {
	values := a.Data().Dictionary()
	if !c.previous[values] && !c.current[values] {
		if err := c.array(a.Dictionary()); err != nil {
			return err
		}
	}
	if c.current == nil {
		c.current = map[arrow.ArrayData]bool{}
	}
	c.current[values] = true
	for i := range a.Len() {
		if index := a.GetValueIndex(i); (index < 0 || index >= values.Len()) && a.IsValid(i) {
			return fmt.Errorf("index %d is outside its dictionary of %d values", index, values.Len())
		}
	}
	return nil
}

func checkViews(a array.ViewLike) error {
	for i := range a.Len() {
		view := a.ValueHeader(i)
		if a.IsNull(i) || (view.Len() >= 0 && view.IsInline()) {
			continue
		}
		index, offset := int(view.BufferIndex()), int(view.BufferOffset())
		if view.Len() < 0 || index < 0 || offset < 0 || offset+view.Len() > len(buffer(a.Data(), 2+index)) {
			return errOffsets
		}
	}
	return nil
}

func checkList(a array.ListLike) error {
	size := a.ListValues().Len()
	switch a.DataType().ID() {
	case arrow.LIST, arrow.MAP:
		return checkOffsets(arrow.Int32Traits.CastFromBytes(buffer(a.Data(), 1)), a.Len(), size)
	case arrow.LARGE_LIST:
		return checkOffsets(arrow.Int64Traits.CastFromBytes(buffer(a.Data(), 1)), a.Len(), size)
	}
	for i := range a.Len() {
		if lo, hi := a.ValueOffsets(i); (lo < 0 || hi < lo || hi > int64(size)) && a.IsValid(i) {
			return errOffsets
		}
	}
	return nil
}

func checkRuns(a *array.RunEndEncoded) error {
	if a.Values().Len() < a.RunEndsArr().Len() {
		return errShort
	}
	var ok bool
	switch ends := a.RunEndsArr().(type) {
	case *array.Int16:
		ok = runsCover(ends.Int16Values(), a.Len())
	case *array.Int32:
		ok = runsCover(ends.Int32Values(), a.Len())
	case *array.Int64:
		ok = runsCover(ends.Int64Values(), a.Len())
	}
	if !ok {
		return errors.New("its run ends are out of order or stop short")
	}
	return nil
}

func runsCover[T int16 | int32 | int64](ends []T, n int) bool {
	var last T
	for _, end := range ends {
		if end <= last {
			return false
		}
		last = end
	}
	return int64(last) >= int64(n)
}

func checkUnion(a array.Union) error {
	dense, isDense := a.(*array.DenseUnion)
	if len(buffer(a.Data(), 1)) < a.Len() || (isDense && len(buffer(a.Data(), 2)) < 4*a.Len()) {
		return errShort
	}
	for i := range a.Len() {
		if a.TypeCode(i) < 0 || a.ChildID(i) < 0 {
			return fmt.Errorf("its union has no type %d", a.TypeCode(i))
		}
		row := i
		if isDense {
			row = int(dense.ValueOffset(i))
		}
		if row < 0 || row >= a.Field(a.ChildID(i)).Len() {
			return errOffsets
		}
	}
	return nil
}
