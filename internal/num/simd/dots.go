package simd

// Block sizes of AddMulT, in elements.
const (
	dotsCols  = 4 // rows of B in one call, the most that dotsKernel takes
	dotsRows  = 48
	dotsInner = 2048
)

// AddMulT sets C += A·Bᵀ.
func AddMulT(c, a, b Matrix) {
	c.check()
	a.checkShape(c.Rows, b.Cols)
	b.checkShape(c.Cols, a.Cols)
	if !active.hasAssembly() {
		addMulTGo(c, a, b)
		return
	}
	o := operands{cRow: c.rowBytes(), aRow: a.rowBytes(), bRow: b.rowBytes()}
	for i := 0; i < c.Rows; i += dotsRows {
		o.rows = min(dotsRows, c.Rows-i)
		for k := 0; k < a.Cols; k += dotsInner {
			o.width = min(dotsInner, a.Cols-k) * floatBytes
			for j := 0; j < c.Cols; j += dotsCols {
				o.c, o.a, o.b = c.at(i, j), a.at(i, k), b.at(j, k)
				o.inner = min(dotsCols, c.Cols-j)
				run(dotsKernel, &o)
			}
		}
	}
}
