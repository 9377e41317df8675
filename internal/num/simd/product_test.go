package simd

import (
	"math"
	"testing"
)

type productCase struct {
	name                     string
	call                     func(c, a, b Matrix)
	term                     func(a, b float64) float64
	adds                     bool
	aTransposed, bTransposed bool
}

func times(a, b float64) float64 { return a * b }

var productCases = []productCase{
	{name: "Mul", call: Mul, term: times},
	{name: "AddMul", call: AddMul, term: times, adds: true},
	{name: "AddTMul", call: AddTMul, term: times, adds: true, aTransposed: true},
	{name: "AddMulT", call: AddMulT, term: times, adds: true, bTransposed: true},
	{name: "SquaredDistances", call: SquaredDistances, term: func(a, b float64) float64 { return (a - b) * (a - b) }},
	{name: "AbsoluteDistances", call: AbsoluteDistances, term: func(a, b float64) float64 { return math.Abs(a - b) }},
}

// A shape is the size of C, and the number of terms in each of its elements.
type shape struct{ rows, cols, inner int }

func swapIf(swap bool, i, j int) (int, int) {
	if swap {
		return j, i
	}
	return i, j
}

func (p productCase) operands(s shape, matrix func(rows, cols int) Matrix) (c, a, b Matrix) {
	return matrix(s.rows, s.cols),
		matrix(swapIf(p.aTransposed, s.rows, s.inner)),
		matrix(swapIf(p.bTransposed, s.inner, s.cols))
}

func (p productCase) check(t *testing.T, f *fixture, s shape, atEnd bool) {
	t.Helper()
	c, a, b := p.operands(s, func(rows, cols int) Matrix { return f.matrix(rows, cols, atEnd) })
	before := clone(c)
	p.call(c, a, b)
	checkGaps(t, c)
	if p.aTransposed {
		a = a.Transposed()
	}
	if !p.bTransposed {
		b = b.Transposed()
	}
	for i := range s.rows {
		for j := range s.cols {
			var want float64
			if p.adds {
				want = element(before, i, j)
			}
			size := math.Abs(want)
			for k := range s.inner {
				term := p.term(element(a, i, k), element(b, j, k))
				want += term
				size += math.Abs(term)
			}
			if got := element(c, i, j); !within(got, want, 1e-7*size*(2+math.Sqrt(float64(s.inner)))) {
				t.Fatalf("%+v: C[%d][%d] = %g, want %g", s, i, j, got, want)
			}
		}
	}
}

func forEveryProduct(t *testing.T, test func(*testing.T, *fixture, productCase)) {
	onEveryPath(t, func(t *testing.T) {
		for _, p := range productCases {
			t.Run(p.name, func(t *testing.T) { test(t, newFixture(t), p) })
		}
	})
}

func TestProductsOnEveryTail(t *testing.T) {
	forEveryProduct(t, func(t *testing.T, f *fixture, p productCase) {
		// long is the dimension that vectors run along.
		for long := range 210 {
			for rows := range 10 {
				cols, inner := swapIf(p.bTransposed, long, (long/3+rows)%10)
				for _, atEnd := range placements {
					p.check(t, f, shape{rows, cols, inner}, atEnd)
				}
			}
		}
	})
}

// blockShapes cross the edge of every cache block.
var blockShapes = []shape{
	{directRows + 1, directCols + 3, 3},
	{2, directCols + 70, 2*directInner + 1},
	{directRows + 1, 2*panelCols + 5, directInner},
	{directRows + 2, panelCols + 17, 2*panelInner + 1},
	{panelRows + 3, panelCols + 1, panelInner + 1},
	{dotsRows + 1, 2*dotsCols + 1, dotsInner + 9},
}

func TestProductsAcrossBlocks(t *testing.T) {
	forEveryProduct(t, func(t *testing.T, f *fixture, p productCase) {
		for _, s := range blockShapes {
			for _, atEnd := range placements {
				p.check(t, f, s, atEnd)
			}
		}
	})
}

func TestProductRowsIgnoreTheirNeighbours(t *testing.T) {
	shapes := append([]shape{{11, 1, 333}, {11, 2, 333}, {11, 3, 333}, {11, 203, 7}}, blockShapes...)
	forEveryProduct(t, func(t *testing.T, f *fixture, p productCase) {
		for _, s := range shapes {
			whole, a, b := p.operands(s, func(rows, cols int) Matrix { return f.matrix(rows, cols, true) })
			pieces := clone(whole)
			p.call(whole, a, b)
			for lo, n := 0, 1; lo < s.rows; lo, n = lo+n, n+1 {
				hi := min(lo+n, s.rows)
				if p.aTransposed {
					p.call(pieces.RowRange(lo, hi), a.ColRange(lo, hi), b)
				} else {
					p.call(pieces.RowRange(lo, hi), a.RowRange(lo, hi), b)
				}
			}
			if !sameBits(whole.Data, pieces.Data) {
				t.Errorf("%+v: the result depends on the batching", s)
			}
		}
	})
}

func TestDistancesAtTheExtremes(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		points := Wrap(2, 2, []float32{1e6 + 0.125, 3e38, 0.1, -3e38})
		inf := float32(math.Inf(1))
		for _, distances := range []func(c, a, b Matrix){SquaredDistances, AbsoluteDistances} {
			c := New(2, 2)
			distances(c, points, points.Transposed())
			if want := []float32{0, inf, inf, 0}; !sameBits(c.Data, want) {
				t.Errorf("got %v, want %v", c.Data, want)
			}
		}
	})
}
