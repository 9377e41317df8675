package simd

import "unsafe"

//go:generate go run -C gen .

// A path is one implementation of every routine.
type path struct {
	name  string
	lanes int // float32 values in a vector
}

var (
	goPath = path{name: "go"}

	// active is the fastest path that the CPU has. Only tests change it.
	active = supportedPaths()[0]
)

// Path names the code in use: "avx512", "avx2", "neon" or "go". Setting
// GODEBUG=cpu.avx512f=off or cpu.avx2=off in the environment rules a path out.
func Path() string { return active.name }

func (p *path) hasAssembly() bool { return p.lanes > 0 }

// A kernel is an assembly routine. The directory gen defines them.
type kernel int

const (
	multiplyKernel kernel = iota // C (+)= A·B
	squaredKernel                // C (+)= Σ (A − B)²
	absoluteKernel               // C (+)= Σ |A − B|
	dotsKernel                   // C += A·Bᵀ, where inner ≤ 4 counts the rows of B
	copyKernel                   // C = A
	expKernel                    // C = exp(−scale·A)
	expRootKernel                // C = exp(−scale·√A)
	maternKernel                 // the same, times a quadratic
	fourthKernel                 // C = max(A, floor)⁴
	sinCosKernel                 // C, B = sin, cos of 2π·A
	axpy32Kernel                 // c += b[0]·a
	axpy64Kernel
	dot32Kernel // c = 16 bytes of partial sums of a·b
	dot64Kernel
	peakKernel // inner rounds of twelve multiply-adds
)

// operands is the argument of every kernel, each of which reads the fields that
// it needs. No count may be zero.
type operands struct {
	c, a, b          unsafe.Pointer
	cRow, aRow, bRow int // bytes from one row to the next
	aInner           int // bytes from one column of A to the next
	rows, inner      int
	width            int // bytes in a row
	add              int // 1 to add to C, 0 to overwrite it
	coefficients     *coefficients
}

// callLimit bounds the elements that one elementwise or vector kernel call
// handles. Assembly cannot be preempted, so a long call would stall the garbage
// collector and, through it, every other goroutine.
const callLimit = 1 << 16

func (m *Matrix) at(i, j int) unsafe.Pointer { return unsafe.Pointer(&m.Data[i*m.Stride+j]) }

func (m *Matrix) rowBytes() int { return m.Stride * floatBytes }
