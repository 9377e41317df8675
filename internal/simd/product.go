package simd

// A term is what an element of A and an element of B contribute to C.
type term int

const (
	multiply term = iota
	squaredDifference
	absoluteDifference
)

// A product is C[i][j] = Σ_k term(A[i][k], B[k][j]), summed in order of k.
type product struct {
	term         term
	add          bool // the sum starts from C, not from zero
	c, b         Matrix
	a            []float32 // A[i][k] is a[i*aRow+k*aInner]
	aRow, aInner int
}

// Mul sets C = A·B.
func Mul(c, a, b Matrix) { rowsByColumns(multiply, false, &c, &a, &b) }

// AddMul sets C += A·B.
func AddMul(c, a, b Matrix) { rowsByColumns(multiply, true, &c, &a, &b) }

// SquaredDistances sets C[i][j] = Σ_k (A[i][k] − B[k][j])². B holds one landmark
// per column. Taking differences first keeps the distance between close points
// accurate, and between equal points exactly zero.
func SquaredDistances(c, a, b Matrix) { rowsByColumns(squaredDifference, false, &c, &a, &b) }

// AbsoluteDistances sets C[i][j] = Σ_k |A[i][k] − B[k][j]|. B holds one landmark
// per column.
func AbsoluteDistances(c, a, b Matrix) { rowsByColumns(absoluteDifference, false, &c, &a, &b) }

func rowsByColumns(t term, add bool, c, a, b *Matrix) {
	c.check()
	a.checkShape(c.Rows, b.Rows)
	b.checkShape(a.Cols, c.Cols)
	p := product{term: t, add: add, c: *c, b: *b, a: a.Data, aRow: a.Stride, aInner: 1}
	productGo(&p)
}

// AddTMul sets C += Aᵀ·B.
func AddTMul(c, a, b Matrix) {
	c.check()
	a.checkShape(b.Rows, c.Rows)
	b.checkShape(a.Rows, c.Cols)
	p := product{term: multiply, add: true, c: c, b: b, a: a.Data, aRow: 1, aInner: a.Stride}
	productGo(&p)
}

// AddMulT sets C += A·Bᵀ.
func AddMulT(c, a, b Matrix) {
	c.check()
	a.checkShape(c.Rows, b.Cols)
	b.checkShape(c.Cols, a.Cols)
	addMulTGo(c, a, b)
}
