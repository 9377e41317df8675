package arrowsafe

import (
	"errors"
	"io"

	"github.com/apache/arrow/go/v15/arrow"
)

// PlainColumn is a column of numbers without nulls.
type PlainColumn struct {
	Name string
	Type arrow.Type // FLOAT32, FLOAT64, INT32 or INT64
	// Batches holds each batch's little-endian values. They alias the message.
	Batches [][]byte
}

// Plain is a shortcut past Arrow's reader, whose copies and allocations cost
// several times more than converting the values. It takes a message that is
// one sound, uncompressed stream of PlainColumns. For anything else it returns
// nil, and Read gives the values or the cause.
func Plain(data []byte) []PlainColumn {
	if len(data) > MaxBytes {
		return nil
	}
	in := sliceInput{data}
	src := streamSource{in: &in, limit: MaxBytes}
	f, err := src.next()
	if err != nil || f.kind != kindSchema {
		return nil
	}
	columns := plainSchema(f.header)
	b := budget{limits: messageLimits}
	for columns != nil {
		f, err = src.next()
		if errors.Is(err, io.EOF) || (err == nil && f.kind == 0 && len(in.rest) == 0) {
			return columns
		}
		if err != nil || f.kind != kindBatch || checkBatch(f, shape{nodes: int64(len(columns))}, &b) != nil || !addBatch(columns, f) {
			break
		}
	}
	return nil
}

func plainSchema(schema object) []PlainColumn {
	s, err := checkSchema(schema)
	fields := schema.vector(schemaFields, 4)
	if err != nil || fields.n == 0 || s.batch.nodes != fields.n || s.dictionaries != nil || schema.scalar(schemaEndianness, 2) != 0 {
		return nil
	}
	columns := make([]PlainColumn, fields.n)
	first := make([][]byte, fields.n) // room for each column's first batch
	for i := range columns {
		field := fields.object(int64(i))
		typ := plainType(field)
		if typ == arrow.NULL || field.bad || field.vector(fieldMetadata, 4).n > 0 {
			return nil
		}
		columns[i] = PlainColumn{string(field.bytes(fieldName)), typ, first[i : i : i+1]}
	}
	return columns
}

func plainType(field object) arrow.Type {
	kind, params := field.scalar(fieldKind, 1), field.child(fieldType)
	signed := kind == typeInt && params.scalar(intSigned, 1) != 0
	switch {
	case kind == typeFloat && params.scalar(floatPrecision, 2) == precisionSingle:
		return arrow.FLOAT32
	case kind == typeFloat && params.scalar(floatPrecision, 2) == precisionDouble:
		return arrow.FLOAT64
	case signed && params.scalar(intWidth, 4) == 32:
		return arrow.INT32
	case signed && params.scalar(intWidth, 4) == 64:
		return arrow.INT64
	}
	return arrow.NULL
}

func addBatch(columns []PlainColumn, f frame) bool {
	rows := f.header.scalar(batchRows, 8)
	nodes, buffers := f.header.vector(batchNodes, pairSize), f.header.vector(batchBuffers, pairSize)
	if buffers.n != 2*nodes.n {
		return false
	}
	for i := range columns {
		c := &columns[i]
		size := rows * 8
		if c.Type == arrow.FLOAT32 || c.Type == arrow.INT32 {
			size = rows * 4
		}
		length, nulls := nodes.pair(int64(i))
		values, err := bufferAt(buffers, int64(2*i+1), f.body)
		if err != nil || length != rows || nulls != 0 || int64(len(values)) < size {
			return false
		}
		c.Batches = append(c.Batches, values[:size])
	}
	return true
}
