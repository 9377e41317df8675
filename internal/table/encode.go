package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

// kindKey is the field metadata that marks strings which stand for another kind.
const kindKey = "etastream.kind"

// bigInteger is how a Number with exact digits is told from the Kinds.
const bigInteger = Other + 1

// arrowFields holds the Arrow form of each Kind and of bigInteger.
var arrowFields = [...]arrow.Field{
	Number:     {Name: "number", Type: arrow.PrimitiveTypes.Float64},
	Bool:       {Name: "boolean", Type: arrow.FixedWidthTypes.Boolean},
	Time:       {Name: "time", Type: &arrow.TimestampType{Unit: arrow.Microsecond}},
	String:     {Name: "string", Type: arrow.BinaryTypes.String},
	Vector:     {Name: "vector", Type: arrow.ListOf(arrow.PrimitiveTypes.Float64)},
	Other:      {Name: "other", Type: arrow.BinaryTypes.String, Metadata: arrow.NewMetadata([]string{kindKey}, []string{Other.String()})},
	bigInteger: {Name: "integer", Type: arrow.BinaryTypes.String, Metadata: arrow.NewMetadata([]string{kindKey}, []string{Number.String()})},
}

func (c Cell) form() Kind {
	if c.Kind == Number && math.Abs(c.Num) >= maxExactInt && isBigInteger(c.Str) {
		return bigInteger
	}
	return c.Kind
}

// EncodeArrow writes one IPC stream from which DecodeArrow gives the same
// cells, but for CSV spellings. A column of several kinds becomes a union.
func EncodeArrow(b *Batch) ([]byte, error) {
	fields, arrays := make([]arrow.Field, len(b.Columns)), make([]arrow.Array, len(b.Columns))
	for i := range b.Columns {
		c := &b.Columns[i]
		for row, cell := range c.cells {
			if cell.Kind == Time && math.Abs(cell.Num) > math.MaxInt64/1e6-1 {
				return nil, fmt.Errorf("%s, column %s: the time is out of range", b.Place(row), quote(c.Name))
			}
		}
		fields[i], arrays[i] = encodeColumn(c)
		fields[i].Name, fields[i].Nullable = c.Name, true
	}
	schema := arrow.NewSchema(fields, nil)
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(schema))
	if err := w.Write(array.NewRecord(schema, arrays, int64(b.Rows))); err != nil {
		return nil, err
	}
	err := w.Close()
	return out.Bytes(), err
}

func encodeColumn(c *Column) (arrow.Field, arrow.Array) {
	var forms []Kind
	codes := make([]byte, c.len()) // a missing value is a null of the first form
	for i := range codes {
		if form := c.At(i).form(); form != Missing {
			if !slices.Contains(forms, form) {
				forms = append(forms, form)
			}
			codes[i] = byte(slices.Index(forms, form))
		}
	}
	if len(forms) == 0 {
		forms = []Kind{Number}
	}
	if len(forms) == 1 {
		return arrowFields[forms[0]], encodeForm(c, forms[0])
	}
	fields, children, ids := make([]arrow.Field, len(forms)), make([]arrow.Array, len(forms)), make([]int8, len(forms))
	for k, form := range forms {
		fields[k], children[k], ids[k] = arrowFields[form], encodeForm(c, form), int8(k)
		fields[k].Nullable = true
	}
	union := arrow.SparseUnionOf(fields, ids)
	return arrow.Field{Type: union}, array.NewSparseUnion(union, len(codes), children, memory.NewBufferBytes(codes), 0)
}

// encodeForm returns the column with nulls for the cells of any other form.
func encodeForm(c *Column, form Kind) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, arrowFields[form].Type)
	builder.Reserve(c.len())
	for i := range c.len() {
		cell := c.At(i)
		if cell.form() != form {
			builder.AppendNull()
			continue
		}
		switch b := builder.(type) {
		case *array.Float64Builder:
			b.Append(cell.Num)
		case *array.BooleanBuilder:
			b.Append(cell.Num != 0)
		case *array.TimestampBuilder:
			b.Append(arrow.Timestamp(timeOf(cell.Num).UnixMicro()))
		case *array.StringBuilder:
			b.Append(cell.Str)
		case *array.ListBuilder:
			b.Append(true)
			b.ValueBuilder().(*array.Float64Builder).AppendValues(cell.Vec, nil)
		}
	}
	return builder.NewArray()
}

// EncodeJSON writes JSON Lines. A time becomes an RFC 3339 string, an infinity
// ±1e999, and a cell of kind Other an empty object.
func EncodeJSON(b *Batch) ([]byte, error) {
	keys := make([][]byte, len(b.Columns))
	for i := range keys {
		key, err := json.Marshal(b.Columns[i].Name)
		if err != nil {
			return nil, err
		}
		keys[i] = append(key, ':')
	}
	var out []byte
	for row := range b.Rows {
		out = append(out, '{')
		for i, key := range keys {
			if i > 0 {
				out = append(out, ',')
			}
			var err error
			if out, err = appendJSON(append(out, key...), b.Columns[i].At(row)); err != nil {
				return nil, err
			}
		}
		out = append(out, "}\n"...)
	}
	return out, nil
}

func appendJSON(out []byte, cell Cell) ([]byte, error) {
	switch cell.form() {
	case Missing, Number:
		return appendJSONNumber(out, cell.float()), nil
	case bigInteger:
		return append(out, cell.Str...), nil
	case Bool:
		return strconv.AppendBool(out, cell.Num != 0), nil
	case Time, String:
		text, err := json.Marshal(cell.Text())
		return append(out, text...), err
	case Vector:
		out = append(out, '[')
		for i, v := range cell.Vec {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSONNumber(out, v)
		}
		return append(out, ']'), nil
	default:
		return append(out, "{}"...), nil
	}
}

func appendJSONNumber(out []byte, v float64) []byte {
	switch {
	case math.IsNaN(v):
		return append(out, "null"...)
	case math.IsInf(v, 1):
		return append(out, "1e999"...)
	case math.IsInf(v, -1):
		return append(out, "-1e999"...)
	case math.Abs(v) > maxExactInt: // plain digits would claim to be exact
		return strconv.AppendFloat(out, v, 'e', -1, 64)
	default:
		return append(out, formatNumber(v)...)
	}
}
