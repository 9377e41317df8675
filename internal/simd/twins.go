package simd

import "math"

// The plain Go twins of the assembly. Their callers have checked the shapes.

func productGo(p *product) {
	for i := range p.c.Rows {
		c := p.c.Row(i)
		if !p.add {
			clear(c)
		}
		for k := range p.b.Rows {
			a, b := p.a[i*p.aRow+k*p.aInner], p.b.Row(k)
			switch p.term {
			case multiply:
				axpyGo(c, a, b)
			case squaredDifference:
				addSquaredDifferences(c, a, b)
			case absoluteDifference:
				addAbsoluteDifferences(c, a, b)
			}
		}
	}
}

func addSquaredDifferences(c []float32, a float32, b []float32) {
	for j, v := range b[:len(c)] {
		c[j] += (a - v) * (a - v)
	}
}

func addAbsoluteDifferences(c []float32, a float32, b []float32) {
	for j, v := range b[:len(c)] {
		c[j] += math.Float32frombits(math.Float32bits(a-v) &^ signBit)
	}
}

func addMulTGo(c, a, b Matrix) {
	for i := range c.Rows {
		row := c.Row(i)
		for j := range row {
			row[j] += dotGo(a.Row(i), b.Row(j))
		}
	}
}

func axpyGo[T float32 | float64](y []T, alpha T, x []T) {
	for i, v := range x[:len(y)] {
		y[i] += alpha * v
	}
}

// dotGo keeps four sums, so that no addition waits for the one before.
func dotGo[T float32 | float64](x, y []T) T {
	var s0, s1, s2, s3 T
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0 += x[0] * y[0]
		s1 += x[1] * y[1]
		s2 += x[2] * y[2]
		s3 += x[3] * y[3]
	}
	for i, v := range x {
		s0 += v * y[i]
	}
	return (s0 + s1) + (s2 + s3)
}

const signBit = 1 << 31

func expNeg(t float32) float32 {
	if t > 41 {
		return 0
	}
	return float32(math.Exp(-float64(t)))
}
