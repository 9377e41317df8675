package encode

import (
	"math"
	"math/bits"
	"slices"
)

// curve is linear between its knots, and flat beyond them.
type curve struct {
	wire
	knots  []float64 // filled up with +Inf to a power of two
	pieces []piece   // by the number of knots below a value
}

type piece struct{ x, y, slope float64 }

func newCurve(w wire, xs, ys []float64) *curve {
	n := len(xs)
	c := &curve{wire: w, pieces: []piece{{y: ys[0]}}}
	c.knots = append(slices.Clone(xs), slices.Repeat([]float64{math.Inf(1)}, 1<<bits.Len(uint(n))-n)...)
	for i := 1; i < n; i++ { // no value falls between repeated knots
		c.pieces = append(c.pieces, piece{xs[i-1], ys[i-1], (ys[i] - ys[i-1]) / (xs[i] - xs[i-1])})
	}
	c.pieces = append(c.pieces, piece{y: ys[n-1]})
	return c
}

// encode searches without branches, and for four rows in step, so that it waits neither for
// a misprediction nor for its own loads.
func (c *curve) encode(dst []float32, dim int, rows Rows) {
	knots, values, width, last := c.knots, rows.Values, rows.Width, rows.Len()-1
	for r0 := 0; r0 <= last; r0 += 4 {
		r1, r2, r3 := min(r0+1, last), min(r0+2, last), min(r0+3, last)
		x0, x1, x2, x3 := values[r0*width+c.slot], values[r1*width+c.slot], values[r2*width+c.slot], values[r3*width+c.slot]
		var i0, i1, i2, i3 int
		for step := len(knots) >> 1; step > 0; step >>= 1 {
			middle := knots[step-1:]
			i0 += step & -below(middle[i0], x0)
			i1 += step & -below(middle[i1], x1)
			i2 += step & -below(middle[i2], x2)
			i3 += step & -below(middle[i3], x3)
		}
		dst[r0*dim+c.input], dst[r1*dim+c.input] = narrow(c.pieces[i0].at(x0)), narrow(c.pieces[i1].at(x1))
		dst[r2*dim+c.input], dst[r3*dim+c.input] = narrow(c.pieces[i2].at(x2)), narrow(c.pieces[i3].at(x3))
	}
}

// encodeOne is encode for a single row, where the searches of successive inputs overlap.
func (c *curve) encodeOne(dst []float32, row []float64) {
	x, i := row[c.slot], 0
	for step := len(c.knots) >> 1; step > 0; step >>= 1 {
		i += step & -below(c.knots[i+step-1], x)
	}
	dst[c.input] = narrow(c.pieces[i].at(x))
}

func (p *piece) at(x float64) float64 { return p.y + p.slope*(x-p.x) }

func below(a, b float64) int {
	if a < b {
		return 1
	}
	return 0
}
