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
			switch p.kernel {
			case multiplyKernel:
				axpyGo(c, a, b)
			case squaredKernel:
				addSquaredDifferences(c, a, b)
			case absoluteKernel:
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
	const signBit = 1 << 31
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

func axpyGo[T float](y []T, alpha T, x []T) {
	for i, v := range x[:len(y)] {
		y[i] += alpha * v
	}
}

// dotGo keeps four sums, so that no addition waits for the one before.
func dotGo[T float](x, y []T) T {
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

func elementwiseGo(k kernel, c, b, a []float32, co *coefficients) {
	switch k {
	case expKernel:
		for j, v := range a {
			c[j] = exp2(co.exponent(v))
		}
	case expRootKernel, maternKernel:
		for j, v := range a {
			x := co.exponent(float32(math.Sqrt(float64(v))))
			y := exp2(x)
			c[j] = y + y*(x*(co.linear+x*co.quadratic))
		}
	case fourthKernel:
		for j, v := range a {
			v = max(v, co.floor)
			c[j] = (v * v) * (v * v)
		}
	case sinCosKernel:
		for j, v := range a {
			r := v - float32(math.RoundToEven(float64(v)))
			c[j], b[j] = r*co.sin.at(r*r), co.cos.at(r*r)
		}
	}
}

// exponent returns scale·v, or the floor if that is lower or NaN.
func (co *coefficients) exponent(v float32) float32 {
	if x := co.scale * v; x > co.floor {
		return x
	}
	return co.floor
}

// exp2 returns 2ˣ, as 2ⁿ·2ˣ⁻ⁿ for the nearest integer n.
func exp2(x float32) float32 {
	const mantissaBits = 23
	n := x + fixed.rounder
	y := fixed.exp.at(x - (n - fixed.rounder))
	return math.Float32frombits(math.Float32bits(y) + math.Float32bits(n)<<mantissaBits)
}

func (p *polynomial) at(x float32) float32 {
	return p[0] + x*(p[1]+x*(p[2]+x*(p[3]+x*(p[4]+x*p[5]))))
}
