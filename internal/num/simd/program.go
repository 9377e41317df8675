package simd

// A Program is a sequence of calls on fixed matrices, checked and laid out once. On a single
// row that work costs more than the arithmetic.
//
// Each method adds the call of the function with its name, and gives the same bits. On a nil
// Program it makes the call at once, so that the same code can do either.
type Program struct{ calls []call }

type call struct {
	kernel
	operands
	do func() // in place of the kernel
}

// Run makes the calls.
func (p *Program) Run() {
	for i := range p.calls {
		if c := &p.calls[i]; c.do != nil {
			c.do()
		} else {
			run(c.kernel, &c.operands)
		}
	}
}

// Do adds a function of the caller's own. The Program must not be nil.
func (p *Program) Do(do func()) { p.calls = append(p.calls, call{do: do}) }

// Mul adds a [Mul].
func (p *Program) Mul(c, a, b Matrix) { p.rowsByColumns(multiplyKernel, &c, &a, &b) }

// SquaredDistances adds a [SquaredDistances].
func (p *Program) SquaredDistances(c, a, b Matrix) { p.rowsByColumns(squaredKernel, &c, &a, &b) }

// AbsoluteDistances adds an [AbsoluteDistances].
func (p *Program) AbsoluteDistances(c, a, b Matrix) { p.rowsByColumns(absoluteKernel, &c, &a, &b) }

// Exp adds an [Exp].
func (p *Program) Exp(dst, src Matrix, scale float32) {
	co := decay(scale)
	p.elementwise(expKernel, &dst, &dst, &src, &co)
}

// Matern adds a [Matern].
func (p *Program) Matern(dst, src Matrix, scale, c1, c2 float32) {
	k, co := matern(scale, c1, c2)
	p.elementwise(k, &dst, &dst, &src, &co)
}

// Fourth adds a [Fourth].
func (p *Program) Fourth(dst, src Matrix) { p.elementwise(fourthKernel, &dst, &dst, &src, &fourth) }

// SinCos adds a [SinCos].
func (p *Program) SinCos(sin, cos, turns Matrix) {
	p.elementwise(sinCosKernel, &sin, &cos, &turns, &fixed)
}

// oneCall reports whether the assembly should take so many elements at once.
func oneCall(elements int) bool { return active.hasAssembly() && 0 < elements && elements <= callLimit }

func (p *Program) rowsByColumns(k kernel, c, a, b *Matrix) {
	switch {
	case p == nil:
		rowsByColumns(k, false, c, a, b)
	case oneCall(c.Rows * c.Cols * b.Rows):
		checkProduct(c, a, b)
		whole := product{c: c, b: b, a: a.Data, aRow: a.Stride, aInner: 1}
		p.calls = append(p.calls, call{kernel: k, operands: whole.block(0, 0, 0, c.Rows, c.Cols, b.Rows)})
	default:
		c, a, b := *c, *a, *b
		p.Do(func() { rowsByColumns(k, false, &c, &a, &b) })
	}
}

func (p *Program) elementwise(k kernel, c, b, a *Matrix, co *coefficients) {
	if p == nil {
		elementwise(k, c, b, a, co)
		return
	}
	kept := *co
	if !oneCall(a.Rows * a.Cols) {
		c, b, a := *c, *b, *a
		p.Do(func() { elementwise(k, &c, &b, &a, &kept) })
		return
	}
	checkElementwise(c, b, a)
	p.calls = append(p.calls, call{kernel: k, operands: operands{
		c: c.at(0, 0), b: b.at(0, 0), a: a.at(0, 0), cRow: c.rowBytes(), bRow: b.rowBytes(), aRow: a.rowBytes(),
		rows: a.Rows, width: a.Cols * floatBytes, coefficients: &kept,
	}})
}
