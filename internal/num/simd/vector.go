package simd

import (
	"fmt"
	"unsafe"
)

type float interface{ float32 | float64 }

// Axpy sets y += alpha·x.
func Axpy(y []float32, alpha float32, x []float32) { axpy(axpy32Kernel, y, alpha, x) }

// Axpy64 sets y += alpha·x.
func Axpy64(y []float64, alpha float64, x []float64) { axpy(axpy64Kernel, y, alpha, x) }

// Dot returns Σ x[i]·y[i].
func Dot(x, y []float32) float32 { return dot(dot32Kernel, x, y) }

// Dot64 returns Σ x[i]·y[i].
func Dot64(x, y []float64) float64 { return dot(dot64Kernel, x, y) }

func axpy[T float](k kernel, y []T, alpha T, x []T) {
	checkLengths(len(x), len(y))
	if !active.hasAssembly() {
		axpyGo(y, alpha, x)
		return
	}
	o := operands{b: unsafe.Pointer(&alpha)}
	for i := 0; i < len(x); i += callLimit {
		o.c, o.a = unsafe.Pointer(&y[i]), unsafe.Pointer(&x[i])
		o.width = min(callLimit, len(x)-i) * int(unsafe.Sizeof(alpha))
		run(k, &o)
	}
}

func dot[T float](k kernel, x, y []T) (sum T) {
	checkLengths(len(x), len(y))
	if !active.hasAssembly() {
		return dotGo(x, y)
	}
	var parts [4]T // the float64 kernel fills two
	o := operands{c: unsafe.Pointer(&parts)}
	for i := 0; i < len(x); i += callLimit {
		o.a, o.b = unsafe.Pointer(&x[i]), unsafe.Pointer(&y[i])
		o.width = min(callLimit, len(x)-i) * int(unsafe.Sizeof(sum))
		run(k, &o)
		sum += (parts[0] + parts[1]) + (parts[2] + parts[3])
	}
	return sum
}

func checkLengths(x, y int) {
	if x != y {
		panic(fmt.Sprintf("simd: vectors of lengths %d and %d", x, y))
	}
}
