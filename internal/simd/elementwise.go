package simd

import "math"

// Exp sets dst = exp(−scale·src), for src ≥ 0.
func Exp(dst, src Matrix, scale float32) {
	dst.check()
	src.checkShape(dst.Rows, dst.Cols)
	for i := range dst.Rows {
		out := dst.Row(i)
		for j, v := range src.Row(i) {
			out[j] = expNeg(scale * v)
		}
	}
}

// Matern sets dst = (1 + c1·t + c2·t²)·exp(−t), where t = scale·√src.
func Matern(dst, src Matrix, scale, c1, c2 float32) {
	dst.check()
	src.checkShape(dst.Rows, dst.Cols)
	for i := range dst.Rows {
		out := dst.Row(i)
		for j, v := range src.Row(i) {
			t := min(scale*float32(math.Sqrt(float64(v))), 42)
			out[j] = (1 + t*(c1+c2*t)) * expNeg(t)
		}
	}
}

// SinCos sets sin and cos to the sine and cosine of 2π·turns.
func SinCos(sin, cos, turns Matrix) {
	turns.check()
	sin.checkShape(turns.Rows, turns.Cols)
	cos.checkShape(turns.Rows, turns.Cols)
	for i := range turns.Rows {
		for j, v := range turns.Row(i) {
			s, c := math.Sincos(2 * math.Pi * (float64(v) - math.RoundToEven(float64(v))))
			sin.Row(i)[j], cos.Row(i)[j] = float32(s), float32(c)
		}
	}
}
