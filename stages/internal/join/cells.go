package join

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/etastream/etastream/internal/table"
)

// An entry ends in its cells. Each is a varint of its column's number and its form, and then its value.
const (
	null = iota
	narrow
	wide
	text
	full
	formBits = 3
)

func appendNumber(dst []byte, column int, v float64) []byte {
	if float64(float32(v)) == v {
		return le.AppendUint32(binary.AppendUvarint(dst, uint64(column<<formBits|narrow)), math.Float32bits(float32(v)))
	}
	return le.AppendUint64(binary.AppendUvarint(dst, uint64(column<<formBits|wide)), math.Float64bits(v))
}

func appendCell(dst []byte, column int, c table.Cell) []byte {
	tag := func(form int) []byte { return binary.AppendUvarint(dst, uint64(column<<formBits|form)) }
	switch {
	case c.Kind == table.Missing:
		return tag(null)
	case c.Kind == table.Number && c.Str == "":
		return appendNumber(dst, column, c.Num)
	case c.Kind == table.String:
		return append(binary.AppendUvarint(tag(text), uint64(len(c.Str))), c.Str...)
	}
	if dst = append(tag(full), byte(c.Kind)<<1); c.Zoned {
		dst[len(dst)-1]++
	}
	dst = binary.AppendUvarint(le.AppendUint64(dst, math.Float64bits(c.Num)), uint64(uint32(c.Offset)))
	dst = binary.AppendUvarint(append(binary.AppendUvarint(dst, uint64(len(c.Str))), c.Str...), uint64(len(c.Vec)))
	for _, v := range c.Vec {
		dst = le.AppendUint64(dst, math.Float64bits(v))
	}
	return dst
}

// cells reads an entry's. Their strings share its bytes, which never change.
type cells []byte

func (r *cells) take(n int) (data []byte) {
	data, *r = (*r)[:n], (*r)[n:]
	return data
}

func (r *cells) count() int {
	n, size := binary.Uvarint(*r)
	r.take(max(size, 1))
	return int(n)
}

func (r *cells) float() float64 { return math.Float64frombits(le.Uint64(r.take(8))) }

func (r *cells) text() string {
	data := r.take(r.count())
	return unsafe.String(unsafe.SliceData(data), len(data))
}

func (r *cells) next() (column int, c table.Cell) {
	tag := r.count()
	switch tag & (1<<formBits - 1) {
	case narrow:
		c.Kind, c.Num = table.Number, float64(math.Float32frombits(le.Uint32(r.take(4))))
	case wide:
		c.Kind, c.Num = table.Number, r.float()
	case text:
		c.Kind, c.Str = table.String, r.text()
	case full:
		kind := r.take(1)[0]
		c = table.Cell{Kind: table.Kind(kind >> 1), Zoned: kind&1 == 1, Num: r.float(), Offset: int32(r.count()), Str: r.text()}
		for n := r.count(); n > 0; n-- {
			c.Vec = append(c.Vec, r.float())
		}
	}
	return tag >> formBits, c
}

// number peeks at the next cell, and returns its size if it is a plain number, or else 0.
func (r cells) number() (column int, v float64, size int) {
	tag, size := int(r[0]), 1
	if tag >= 0x80 {
		if tag, size = tag&0x7f|int(r[1])<<7, 2; r[1] >= 0x80 {
			return 0, 0, 0
		}
	}
	switch tag & (1<<formBits - 1) {
	case narrow:
		return tag >> formBits, float64(math.Float32frombits(le.Uint32(r[size:]))), size + 4
	case wide:
		return tag >> formBits, math.Float64frombits(le.Uint64(r[size:])), size + 8
	}
	return 0, 0, 0
}

// find returns a column's cell, which may be missing.
func (r cells) find(column int) table.Cell {
	for len(r) > 0 {
		if at, c := r.next(); at == column {
			return c
		}
	}
	return table.Cell{}
}

// dictionary numbers the columns, the labels first.
type dictionary struct {
	columns []table.Column // without values
	numbers map[string]int
}

func (d *dictionary) number(name string, nested bool) int {
	n, known := d.numbers[name]
	if !known {
		if n = len(d.columns); d.numbers == nil {
			d.numbers = map[string]int{}
		}
		d.numbers[name], d.columns = n, append(d.columns, table.Column{Name: name, Nested: nested})
	}
	return n
}
