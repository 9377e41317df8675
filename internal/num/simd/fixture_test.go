package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// onEveryPath runs a subtest or sub-benchmark for each path that the CPU has.
func onEveryPath[T interface{ Run(string, func(T)) bool }](t T, f func(T)) {
	defer func(p path) { active = p }(active)
	for _, active = range supportedPaths() {
		t.Run(active.name, f)
	}
}

// A fixture makes random operands that touch a guard page at one end.
type fixture struct {
	*rand.Rand
	arenas [3][]byte
	next   int
}

// newFixture returns a fixture whose last three operands are valid at any time.
func newFixture(t *testing.T) *fixture {
	f := &fixture{Rand: rand.New(rand.NewPCG(1, 2))}
	for i := range f.arenas {
		f.arenas[i] = guardedBytes(t, 2<<20)
	}
	return f
}

// placements says whether operands end at a guard page, or start at one.
var placements = []bool{true, false}

func guardedVector[T float](f *fixture, n int, atEnd bool) []T {
	arena := f.arenas[f.next%len(f.arenas)]
	f.next++
	all := unsafe.Slice((*T)(unsafe.Pointer(&arena[0])), len(arena)/int(unsafe.Sizeof(T(0))))
	if atEnd {
		all = all[len(all)-n:]
	}
	for i := range all[:n] {
		all[i] = T(2*f.Float64() - 1)
	}
	return all[:n:n]
}

// gap fills the space between rows. Any result that uses it is NaN.
const gap = 0x7fc0beef

// matrix returns values in [−1, 1] with a random gap between rows.
func (f *fixture) matrix(rows, cols int, atEnd bool) Matrix {
	m := Matrix{Rows: rows, Cols: cols, Stride: cols + f.IntN(4)}
	if m.empty() {
		return m
	}
	m.Data = guardedVector[float32](f, (rows-1)*m.Stride+cols, atEnd)
	for i := range m.Data {
		if i%m.Stride >= cols {
			m.Data[i] = math.Float32frombits(gap)
		}
	}
	return m
}

func checkGaps(t *testing.T, m Matrix) {
	t.Helper()
	for i, v := range m.Data {
		if i%m.Stride >= m.Cols && math.Float32bits(v) != gap {
			t.Fatalf("%d×%d: wrote between rows, at offset %d", m.Rows, m.Cols, i)
		}
	}
}

func clone(m Matrix) Matrix {
	m.Data = slices.Clone(m.Data)
	return m
}

func element(m Matrix, i, j int) float64 { return float64(m.Data[i*m.Stride+j]) }

// within is false for NaN.
func within(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }

func sameBits(x, y []float32) bool {
	return slices.EqualFunc(x, y, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) })
}
