package main

// A strip is a register blocking: so many rows of C, by each number of vectors
// in turn.
type strip struct {
	rows    int
	vectors []int
}

// A term adds to sum what a and b contribute. It may use scratch.
type term func(e *emitter, sum, a, b, scratch vec)

func multiplyKernel(e *emitter) {
	strips := []strip{{4, []int{4}}, {3, []int{4}}, {2, []int{4}}, {1, []int{8, 4}}}
	if e.vectors() < 32 {
		strips = strips[1:]
	}
	product(e, strips, func(e *emitter, sum, a, b, _ vec) { e.addProduct(single, sum, a, b) })
}

func squaredKernel(e *emitter) {
	product(e, distanceStrips(e), func(e *emitter, sum, a, b, d vec) {
		e.apply(subtract, d, a, b)
		e.addProduct(single, sum, d, d)
	})
}

func absoluteKernel(e *emitter) {
	product(e, distanceStrips(e), func(e *emitter, sum, a, b, d vec) {
		e.absDifference(d, a, b)
		e.apply(add, sum, sum, d)
	})
}

func distanceStrips(e *emitter) []strip {
	return []strip{{4, []int{e.vectors() / 8}}, {1, []int{4}}}
}

// The registers of product.
const (
	rowsLeft  gpr = iota
	bytesLeft     // of the strip's rows
	column        // bytes from the start of a row to the tile
	aStrip
	cStrip
	aNext
	bNext
	counter // counts k, and walks the rows of C outside that loop
	aInner
	bRow
	aRow
	aRow3
)

// product emits C[i][j] (+)= Σ_k term(A[i][k], B[k][j]). Each element has one
// accumulator, which takes the terms in order, so no blocking changes a bit.
func product(e *emitter, strips []strip, t term) {
	e.get(rowsLeft, "rows")
	e.get(aStrip, "a")
	e.get(cStrip, "c")
	e.get(aInner, "aInner")
	e.get(bRow, "bRow")
	stride{aRow, aRow3}.load(e, "aRow")
	for _, s := range strips {
		e.while("strip", rowsLeft, s.rows, func() {
			e.clear(column)
			e.sweep(s.vectors, func(vectors int, masked bool) {
				tile{e, s.rows, vectors, masked}.emit(t)
			})
			for range s.rows {
				e.addField(aStrip, "aRow")
				e.addField(cStrip, "cRow")
			}
		})
	}
}

// A tile is the part of C that is held in registers.
type tile struct {
	e             *emitter
	rows, vectors int
	masked        bool
}

func (t tile) accumulator(i, j int) vec { return vec(i*t.vectors + j) }

func (t tile) emit(term term) {
	e := t.e
	t.start()
	e.sum(aNext, at(aStrip))
	e.sum(bNext, at(column))
	e.addField(bNext, "b")
	e.get(counter, "inner")
	free := vec(t.rows * t.vectors)
	scratch := free + vec(min(t.rows, t.vectors)+1)
	e.repeat("inner", counter, func() {
		outer(free, t.rows, t.vectors,
			func(v vec, i int) { e.broadcast(single, v, stride{aRow, aRow3}.row(aNext, i)) },
			func(v vec, j int) { e.load(v, at(bNext).plus(j*e.width()), t.masked) },
			func(i, j int, a, b vec) { term(e, t.accumulator(i, j), a, b, scratch) })
		e.sum(aNext, address{base: aNext, index: aInner, scale: 1})
		e.sum(bNext, address{base: bNext, index: bRow, scale: 1})
	})
	t.walk(func(v vec, a address) { e.store(a, v, t.masked) })
	e.advance(column, t.vectors*e.width())
}

// start fills the accumulators from C or with zeros.
func (t tile) start() {
	e := t.e
	fresh, ready := e.next("fresh"), e.next("ready")
	e.get(counter, "add")
	e.jumpIfLess(counter, 1, fresh)
	t.walk(func(v vec, a address) { e.load(v, a, t.masked) })
	e.jump(ready)
	e.label(fresh)
	for v := range vec(t.rows * t.vectors) {
		e.zero(v)
	}
	e.label(ready)
}

// walk visits each accumulator with its place in C.
func (t tile) walk(visit func(vec, address)) {
	t.e.sum(counter, address{base: cStrip, index: column, scale: 1})
	for i := range t.rows {
		if i > 0 {
			t.e.addField(counter, "cRow")
		}
		for j := range t.vectors {
			visit(t.accumulator(i, j), at(counter).plus(j*t.e.width()))
		}
	}
}
