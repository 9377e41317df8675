package main

// axpyKernel emits c += alpha·a, with alpha at b.
func axpyKernel(p precision) func(*emitter) {
	return func(e *emitter) {
		const alpha, x, y vec = 0, 1, 2
		e.get(bNext, "b")
		e.broadcast(p, alpha, at(bNext))
		e.get(aNext, "a")
		e.get(cStrip, "c")
		e.sweep([]int{4, 1}, func(vectors int, masked bool) {
			for j := range vectors {
				e.load(x, at(aNext).plus(j*e.width()), masked)
				e.load(y, at(cStrip).plus(j*e.width()), masked)
				e.addProduct(p, y, alpha, x)
				e.store(at(cStrip).plus(j*e.width()), y, masked)
			}
			e.advance(aNext, vectors*e.width())
			e.advance(cStrip, vectors*e.width())
		})
	}
}

// dotKernel emits code that writes 16 bytes of partial sums of a·b to c.
func dotKernel(p precision) func(*emitter) {
	return func(e *emitter) {
		const sums = 4
		const x, y vec = sums, sums + 1
		for v := range vec(sums) {
			e.zero(v)
		}
		e.get(aNext, "a")
		e.get(bNext, "b")
		e.sweep([]int{sums}, func(vectors int, masked bool) {
			for j := range vectors {
				e.load(x, at(aNext).plus(j*e.width()), masked)
				e.load(y, at(bNext).plus(j*e.width()), masked)
				e.addProduct(p, vec(j), x, y)
			}
			e.advance(aNext, vectors*e.width())
			e.advance(bNext, vectors*e.width())
		})
		e.addVectors(p, 0, 1)
		e.addVectors(p, 2, 3)
		e.addVectors(p, 0, 2)
		e.get(cStrip, "c")
		e.storeFolded(p, at(cStrip), 0)
	}
}

// peakKernel emits rounds of twelve independent multiply-adds, on registers alone.
func peakKernel(e *emitter) {
	const chains vec = 12
	for v := range chains + 1 {
		e.zero(v)
	}
	e.get(counter, "inner")
	e.repeat("round", counter, func() {
		for v := range chains {
			e.addProduct(single, v, chains, chains)
		}
	})
}
