package simd

import "unsafe"

// Mul sets C = A·B.
func Mul(c, a, b Matrix) { rowsByColumns(multiplyKernel, false, &c, &a, &b) }

// AddMul sets C += A·B.
func AddMul(c, a, b Matrix) { rowsByColumns(multiplyKernel, true, &c, &a, &b) }

// SquaredDistances sets C[i][j] = Σ_k (A[i][k] − B[k][j])². B holds one landmark
// per column. Taking differences first keeps the distance between close points
// accurate, and between equal points exactly zero.
func SquaredDistances(c, a, b Matrix) { rowsByColumns(squaredKernel, false, &c, &a, &b) }

// AbsoluteDistances sets C[i][j] = Σ_k |A[i][k] − B[k][j]|. B holds one landmark
// per column.
func AbsoluteDistances(c, a, b Matrix) { rowsByColumns(absoluteKernel, false, &c, &a, &b) }

func checkProduct(c, a, b *Matrix) {
	c.check()
	a.checkShape(c.Rows, b.Rows)
	b.checkShape(a.Cols, c.Cols)
}

func rowsByColumns(k kernel, add bool, c, a, b *Matrix) {
	checkProduct(c, a, b)
	p := product{kernel: k, add: add, c: c, b: b, a: a.Data, aRow: a.Stride, aInner: 1}
	p.compute()
}

// AddTMul sets C += Aᵀ·B.
func AddTMul(c, a, b Matrix) {
	c.check()
	a.checkShape(b.Rows, c.Rows)
	b.checkShape(a.Rows, c.Cols)
	p := product{kernel: multiplyKernel, add: true, c: &c, b: &b, a: a.Data, aRow: 1, aInner: a.Stride}
	p.compute()
}

// A product is C[i][j] = Σ_k term(A[i][k], B[k][j]), where the kernel gives the
// term. Every blocking adds the terms in order of k, so all give the same bits.
type product struct {
	kernel       kernel
	add          bool // the sum starts from C, not from zero
	c, b         *Matrix
	a            []float32 // A[i][k] is a[i*aRow+k*aInner]
	aRow, aInner int
}

// Block sizes, in elements. They also keep each assembly call to microseconds.
const (
	directRows  = 48
	directCols  = 512
	directInner = 16

	panelRows  = 15 * lineFloats // an odd number of cache lines, to use every cache set
	panelCols  = 64
	panelInner = 128
)

func (p *product) compute() {
	switch {
	case p.c.empty():
	case p.b.Rows == 0:
		if !p.add {
			p.c.Clear()
		}
	case !active.hasAssembly():
		productGo(p)
	case p.c.Rows <= directRows || p.b.Rows < directInner:
		p.direct()
	case p.aInner > panelRows && p.c.Cols > panelCols:
		p.packedTransposed()
	default:
		p.packed()
	}
}

// block returns the operands for the block of C at (i, j), and the terms from k.
func (p *product) block(i, j, k, rows, cols, inner int) operands {
	add := 0
	if p.add || k > 0 {
		add = 1
	}
	return operands{
		c: p.c.at(i, j), cRow: p.c.rowBytes(),
		b: p.b.at(k, j), bRow: p.b.rowBytes(),
		a:    unsafe.Pointer(&p.a[i*p.aRow+k*p.aInner]),
		aRow: p.aRow * floatBytes, aInner: p.aInner * floatBytes,
		rows:  min(rows, p.c.Rows-i),
		width: min(cols, p.c.Cols-j) * floatBytes,
		inner: min(inner, p.b.Rows-k),
		add:   add,
	}
}

// direct reads B where it lies, a few rows at a time, which prefetchers follow.
func (p *product) direct() {
	for i := 0; i < p.c.Rows; i += directRows {
		for j := 0; j < p.c.Cols; j += directCols {
			for k := 0; k < p.b.Rows; k += directInner {
				o := p.block(i, j, k, directRows, directCols, directInner)
				run(p.kernel, &o)
			}
		}
	}
}

// packed copies B, a panel at a time, into a buffer that stays in the L1 cache.
// In place, rows a power of two apart compete for a few cache sets.
func (p *product) packed() {
	var buffer [panelInner*panelCols + lineFloats]float32
	panel := unsafe.Pointer(&aligned(buffer[:])[0])
	const panelRow = panelCols * floatBytes
	for i := 0; i < p.c.Rows; i += panelRows {
		for k := 0; k < p.b.Rows; k += panelInner {
			for j := 0; j < p.c.Cols; j += panelCols {
				o := p.block(i, j, k, panelRows, panelCols, panelInner)
				run(copyKernel, &operands{c: panel, cRow: panelRow, a: o.b, aRow: o.bRow, rows: o.inner, width: o.width})
				o.b, o.bRow = panel, panelRow
				run(p.kernel, &o)
			}
		}
	}
}

// packedTransposed is packed for a wide Aᵀ, whose every term is in a distant
// cache line. It first copies A, a block at a time, into a buffer for the L2 cache.
func (p *product) packedTransposed() {
	var buffer [panelInner * panelRows]float32
	for i := 0; i < p.c.Rows; i += panelRows {
		c := p.c.RowRange(i, min(i+panelRows, p.c.Rows))
		for k := 0; k < p.b.Rows; k += panelInner {
			b := p.b.RowRange(k, min(k+panelInner, p.b.Rows))
			run(copyKernel, &operands{
				c: unsafe.Pointer(&buffer), cRow: panelRows * floatBytes,
				a: unsafe.Pointer(&p.a[i+k*p.aInner]), aRow: p.aInner * floatBytes,
				rows: b.Rows, width: c.Rows * floatBytes,
			})
			part := product{kernel: p.kernel, add: p.add || k > 0, c: &c, b: &b, a: buffer[:], aRow: 1, aInner: panelRows}
			part.packed()
		}
	}
}
