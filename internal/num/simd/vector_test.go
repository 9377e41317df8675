package simd

import (
	"math"
	"slices"
	"testing"
)

func TestVectorsOnEveryTail(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		f := newFixture(t)
		lengths := []int{callLimit, 2*callLimit + 3}
		for n := range 150 {
			lengths = append(lengths, n)
		}
		for _, n := range lengths {
			for _, atEnd := range placements {
				checkVectors(t, guardedVector[float32](f, n, atEnd), guardedVector[float32](f, n, atEnd), Dot, Axpy, 2e-7)
				checkVectors(t, guardedVector[float64](f, n, atEnd), guardedVector[float64](f, n, atEnd), Dot64, Axpy64, 1e-15)
			}
		}
	})
}

func checkVectors[T float](t *testing.T, x, y []T, dot func(x, y []T) T, axpy func([]T, T, []T), tolerance float64) {
	t.Helper()
	var want, size float64
	for i := range x {
		want += float64(x[i]) * float64(y[i])
		size += math.Abs(float64(x[i]) * float64(y[i]))
	}
	if got := dot(x, y); !within(float64(got), want, tolerance*size) {
		t.Fatalf("dot of %d %T values = %g, want %g", len(x), got, got, want)
	}
	const alpha = -0.375
	before := slices.Clone(y)
	axpy(y, alpha, x)
	for i, got := range y {
		if want := float64(before[i]) + alpha*float64(x[i]); !within(float64(got), want, tolerance) {
			t.Fatalf("axpy of %d %T values: y[%d] = %g, want %g", len(x), got, i, got, want)
		}
	}
}
