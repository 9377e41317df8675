package main

// Offsets into the coefficients struct of package simd, in float32 values.
const (
	coefScale = iota
	coefLinear
	coefQuadratic
	coefFloor
	coefRounder
	coefExp
	coefSin = coefExp + polynomialTerms
	coefCos = coefSin + polynomialTerms

	polynomialTerms = 6
)

// The registers of the elementwise kernels that product does not name.
const (
	bStrip       = aInner
	coefficients = counter
)

// A group is several vectors that go through the same steps side by side, which
// hides the latency of each step. A variable has one register for each.
type group struct {
	e       *emitter
	vectors int
	masked  bool
}

type variable int

func (g group) each(f func(reg func(variable) vec)) {
	for j := range g.vectors {
		f(func(v variable) vec { return vec(1 + int(v)*g.vectors + j) })
	}
}

// constant broadcasts a coefficient, which lasts until the next call. Loading
// them as needed leaves the registers to the variables.
func (g group) constant(index int) vec {
	g.e.broadcast(single, 0, at(coefficients).plus(index*int(single)))
	return 0
}

func (g group) memory(row gpr, v variable, access func(vec, address)) {
	a := address{base: row, index: column, scale: 1}
	g.each(func(reg func(variable) vec) {
		access(reg(v), a)
		a = a.plus(g.e.width())
	})
}

func (g group) load(v variable) {
	g.memory(aStrip, v, func(r vec, a address) { g.e.load(r, a, g.masked) })
}

func (g group) store(row gpr, v variable) {
	g.memory(row, v, func(r vec, a address) { g.e.store(a, r, g.masked) })
}

func (g group) apply(op operation, d, x, y variable) {
	g.each(func(reg func(variable) vec) { g.e.apply(op, reg(d), reg(x), reg(y)) })
}

func (g group) applyConstant(op operation, d, x variable, index int) {
	c := g.constant(index)
	g.each(func(reg func(variable) vec) { g.e.apply(op, reg(d), reg(x), c) })
}

// polynomial sets d = Σ coefficient[first+i]·xⁱ, for i < terms.
func (g group) polynomial(d, x variable, first, terms int) {
	top := g.constant(first + terms - 1)
	g.each(func(reg func(variable) vec) { g.e.move(reg(d), top) })
	for i := terms - 2; i >= 0; i-- {
		c := g.constant(first + i)
		g.each(func(reg func(variable) vec) { g.e.horner(reg(d), reg(x), c) })
	}
}

// elementwise emits a loop that reads A and writes C, and perhaps B.
func elementwise(e *emitter, variables int, body func(group)) {
	e.get(aStrip, "a")
	e.get(bStrip, "b")
	e.get(cStrip, "c")
	e.get(coefficients, "coefficients")
	e.get(rowsLeft, "rows")
	most := min(4, (e.vectors()-1)/variables)
	e.repeat("row", rowsLeft, func() {
		e.clear(column)
		e.sweep([]int{most}, func(vectors int, masked bool) {
			body(group{e, vectors, masked})
			e.advance(column, vectors*e.width())
		})
		e.addField(aStrip, "aRow")
		e.addField(bStrip, "bRow")
		e.addField(cStrip, "cRow")
	})
}

func copyKernel(e *emitter) {
	elementwise(e, 1, func(g group) {
		g.load(0)
		g.store(cStrip, 0)
	})
}

// exponent loads x = max(scale·A, floor), or the same of √A.
func (g group) exponent(x variable, root bool) {
	g.load(x)
	if root {
		g.each(func(reg func(variable) vec) { g.e.sqrt(reg(x)) })
	}
	g.applyConstant(multiply, x, x, coefScale)
	g.applyConstant(maximum, x, x, coefFloor)
}

// exp2 sets d = 2ˣ, and destroys x and n.
func (g group) exp2(d, x, n variable) {
	rounder := g.constant(coefRounder)
	g.each(func(reg func(variable) vec) { g.e.apply(add, reg(n), reg(x), rounder) })
	g.each(func(reg func(variable) vec) { g.e.apply(subtract, reg(d), reg(n), rounder) })
	g.apply(subtract, x, x, d)
	g.polynomial(d, x, coefExp, polynomialTerms)
	g.each(func(reg func(variable) vec) { g.e.addExponent(reg(d), reg(n)) })
}

func expKernel(root bool) func(*emitter) {
	return func(e *emitter) {
		const x, n, y variable = 0, 1, 2
		elementwise(e, 3, func(g group) {
			g.exponent(x, root)
			g.exp2(y, x, n)
			g.store(cStrip, y)
		})
	}
}

func maternKernel(e *emitter) {
	const x, n, y, q variable = 0, 1, 2, 3
	elementwise(e, 4, func(g group) {
		g.exponent(x, true)
		g.polynomial(q, x, coefLinear, 2)
		g.apply(multiply, q, q, x)
		g.exp2(y, x, n)
		g.each(func(reg func(variable) vec) { e.addProduct(single, reg(y), reg(y), reg(q)) })
		g.store(cStrip, y)
	})
}

func fourthKernel(e *emitter) {
	elementwise(e, 1, func(g group) {
		g.load(0)
		g.applyConstant(maximum, 0, 0, coefFloor)
		g.apply(multiply, 0, 0, 0)
		g.apply(multiply, 0, 0, 0)
		g.store(cStrip, 0)
	})
}

// sinCosKernel writes sines to C and cosines to B.
func sinCosKernel(e *emitter) {
	const r, square, y variable = 0, 1, 2
	elementwise(e, 3, func(g group) {
		g.load(r)
		g.each(func(reg func(variable) vec) { e.round(reg(y), reg(r)) })
		g.apply(subtract, r, r, y)
		g.apply(multiply, square, r, r)
		g.polynomial(y, square, coefSin, polynomialTerms)
		g.apply(multiply, r, r, y)
		g.polynomial(y, square, coefCos, polynomialTerms)
		g.store(cStrip, r)
		g.store(bStrip, y)
	})
}
