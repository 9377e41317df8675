package simd

import (
	"fmt"
	"math/bits"
	"unsafe"
)

const (
	floatBytes = 4
	lineFloats = 64 / floatBytes // in a cache line
)

// Matrix is a row-major view of float32 values: element (i, j) is
// Data[i*Stride+j]. Rows must not overlap. Copies and ranges share Data.
type Matrix struct {
	Rows, Cols, Stride int
	Data               []float32
}

// New returns a zeroed, contiguous matrix that starts on a cache line.
func New(rows, cols int) Matrix {
	if rows < 0 || cols < 0 {
		panic(fmt.Sprintf("simd: negative shape %d×%d", rows, cols))
	}
	n := rows * cols
	return Wrap(rows, cols, aligned(alloc(n + lineFloats - 1))[:n:n])
}

// alloc is kept out of line so that its result is on the heap: a stack moves
// when it grows, which could undo an alignment.
//
//go:noinline
func alloc(n int) []float32 { return make([]float32, n) }

// aligned drops the values of s that precede its first cache line boundary.
func aligned(s []float32) []float32 {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(s)))
	return s[-address/floatBytes%lineFloats:]
}

// Wrap views the start of data as a contiguous matrix.
func Wrap(rows, cols int, data []float32) Matrix {
	m := Matrix{rows, cols, cols, data}
	m.check()
	return m
}

// Row returns row i, sharing its memory.
func (m Matrix) Row(i int) []float32 {
	if uint(i) >= uint(m.Rows) {
		panic("simd: row out of range")
	}
	if m.Cols == 0 {
		return nil
	}
	return m.Data[i*m.Stride:][:m.Cols:m.Cols]
}

// RowRange returns a view of the rows from lo up to, but excluding, hi.
func (m Matrix) RowRange(lo, hi int) Matrix {
	if lo < 0 || hi < lo || hi > m.Rows {
		panic("simd: row range out of bounds")
	}
	return Matrix{hi - lo, m.Cols, m.Stride, m.Data[min(lo*m.Stride, len(m.Data)):]}
}

// ColRange returns a view of the columns from lo up to, but excluding, hi.
func (m Matrix) ColRange(lo, hi int) Matrix {
	if lo < 0 || hi < lo || hi > m.Cols {
		panic("simd: column range out of bounds")
	}
	return Matrix{m.Rows, hi - lo, m.Stride, m.Data[min(lo, len(m.Data)):]}
}

// Clear sets every element to zero.
func (m Matrix) Clear() {
	m.check()
	for i := range m.Rows {
		clear(m.Row(i))
	}
}

// Transposed returns a new matrix whose rows are the columns of m.
func (m Matrix) Transposed() Matrix {
	m.check()
	t := New(m.Cols, m.Rows)
	// A band of rows at a time fills whole cache lines of t.
	for lo := 0; lo < m.Rows; lo += lineFloats {
		hi := min(lo+lineFloats, m.Rows)
		for j := range m.Cols {
			row := t.Row(j)
			for i := lo; i < hi; i++ {
				row[i] = m.Data[i*m.Stride+j]
			}
		}
	}
	return t
}

func (m *Matrix) empty() bool { return m.Rows == 0 || m.Cols == 0 }

// check panics unless Data holds every row. The assembly relies on it.
func (m *Matrix) check() {
	overflow, lastRow := bits.Mul(uint(m.Rows-1), uint(m.Stride))
	fits := overflow == 0 && m.Cols <= len(m.Data) && lastRow <= uint(len(m.Data)-m.Cols)
	overlaps := m.Rows > 1 && m.Stride < m.Cols
	if min(m.Rows, m.Cols, m.Stride) < 0 || overlaps || !fits && !m.empty() {
		panic(fmt.Sprintf("simd: %d values do not hold a %d×%d matrix with stride %d",
			len(m.Data), m.Rows, m.Cols, m.Stride))
	}
}

// checkShape is check for a matrix whose shape the other operands dictate.
func (m *Matrix) checkShape(rows, cols int) {
	m.check()
	if m.Rows != rows || m.Cols != cols {
		panic(fmt.Sprintf("simd: operand is %d×%d, want %d×%d", m.Rows, m.Cols, rows, cols))
	}
}
