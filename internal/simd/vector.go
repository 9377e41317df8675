package simd

import "fmt"

// Axpy sets y += alpha·x.
func Axpy(y []float32, alpha float32, x []float32) {
	checkLengths(len(x), len(y))
	axpyGo(y, alpha, x)
}

// Axpy64 sets y += alpha·x.
func Axpy64(y []float64, alpha float64, x []float64) {
	checkLengths(len(x), len(y))
	axpyGo(y, alpha, x)
}

// Dot returns Σ x[i]·y[i].
func Dot(x, y []float32) float32 {
	checkLengths(len(x), len(y))
	return dotGo(x, y)
}

// Dot64 returns Σ x[i]·y[i].
func Dot64(x, y []float64) float64 {
	checkLengths(len(x), len(y))
	return dotGo(x, y)
}

func checkLengths(x, y int) {
	if x != y {
		panic(fmt.Sprintf("simd: vectors of lengths %d and %d", x, y))
	}
}
