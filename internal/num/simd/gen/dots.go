package main

// The registers of dotsKernel that product does not name.
const (
	bRows = column
	bRow3 = counter
)

// dotsKernel emits C += A·Bᵀ, for a B of one to four rows.
//
// Where B has few rows, each dot product is split among several accumulators to
// hide the latency of the additions. The split depends on B alone, so a row of C
// does not depend on the rows beside it.
func dotsKernel(e *emitter) {
	e.get(aStrip, "a")
	e.get(cStrip, "c")
	e.get(rowsLeft, "rows")
	e.get(bRows, "inner")
	stride{aRow, aRow3}.load(e, "aRow")
	stride{bRow, bRow3}.load(e, "bRow")
	for cols := 4; cols > 0; cols-- {
		split := 4 / cols
		most := min(4, (e.vectors()-4)/(cols*split))
		e.while("columns", bRows, cols, func() {
			for _, rows := range []int{most, 1} {
				e.while("rows", rowsLeft, rows, dotTile{e, rows, cols, split}.emit)
			}
		})
	}
}

// A dotTile is rows×cols dot products of split accumulators each.
type dotTile struct {
	e                 *emitter
	rows, cols, split int
}

func (t dotTile) accumulator(i, j, part int) vec { return vec((i*t.cols+j)*t.split + part) }

func (t dotTile) free() vec { return vec(t.rows * t.cols * t.split) }

func (t dotTile) emit() {
	e := t.e
	for v := range t.free() {
		e.zero(v)
	}
	e.sum(aNext, at(aStrip))
	e.get(bNext, "b")
	e.sweep([]int{t.split}, t.step)
	for i := range t.rows {
		sums := make([]vec, t.cols)
		for j := range sums {
			sums[j] = t.accumulator(i, j, 0)
			for part := 1; part < t.split; part++ {
				e.addVectors(single, sums[j], t.accumulator(i, j, part))
			}
		}
		e.addSums(at(cStrip), sums)
		e.addField(aStrip, "aRow")
		e.addField(cStrip, "cRow")
	}
}

func (t dotTile) step(parts int, masked bool) {
	e := t.e
	rows, cols := t.rows, t.cols
	for part := range parts {
		offset := part * e.width()
		loadA := func(v vec, i int) { e.load(v, stride{aRow, aRow3}.row(aNext, i).plus(offset), masked) }
		loadB := func(v vec, j int) { e.load(v, stride{bRow, bRow3}.row(bNext, j).plus(offset), masked) }
		visit := func(i, j int, a, b vec) { e.addProduct(single, t.accumulator(i, j, part), a, b) }
		if !masked {
			outer(t.free(), rows, cols, loadA, loadB, visit)
			continue
		}
		// The mask may take a register, so hold only one row at a time.
		for i := range rows {
			outer(t.free(), 1, cols,
				func(v vec, _ int) { loadA(v, i) }, loadB,
				func(_, j int, a, b vec) { visit(i, j, a, b) })
		}
	}
	e.advance(aNext, parts*e.width())
	e.advance(bNext, parts*e.width())
}
