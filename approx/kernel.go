package approx

import (
	"fmt"
	"math"
)

// Type names a family of kernels.
type Type string

// The kernel families, with σ the bandwidth and r = ‖x−x'‖.
const (
	Gaussian   Type = "gaussian"   // exp(−r²/(2σ²))
	Laplacian  Type = "laplacian"  // exp(−‖x−x'‖₁/σ)
	Matern     Type = "matern"     // p(t)·exp(−t), t = √(2ν)·r/σ
	Polynomial Type = "polynomial" // (1 + x·x')^degree
	Linear     Type = "linear"     // x·x'
	Custom     Type = "custom"     // Kernel.Func
)

// Kernel is a kernel function. Fields that its Type does not use are ignored.
type Kernel struct {
	Type      Type
	Bandwidth float64
	Nu        float64 // 0.5, 1.5 or 2.5
	Degree    int
	// Func must be symmetric, positive semidefinite and safe for concurrent use.
	Func func(x, y []float32) float64
}

const maxDegree = 10

func (k Kernel) validate() error {
	switch k.Type {
	case Gaussian, Laplacian, Matern:
		if !(k.Bandwidth > 0) || math.IsInf(k.Bandwidth, 0) {
			return fmt.Errorf("%s kernel: bandwidth %v is not a positive number", k.Type, k.Bandwidth)
		}
		if k.Type == Matern && k.Nu != 0.5 && k.Nu != 1.5 && k.Nu != 2.5 {
			return fmt.Errorf("matern kernel: nu is %v, not 0.5, 1.5 or 2.5", k.Nu)
		}
	case Polynomial:
		if k.Degree < 1 || k.Degree > maxDegree {
			return fmt.Errorf("polynomial kernel: degree %d is not between 1 and %d", k.Degree, maxDegree)
		}
	case Custom:
		if k.Func == nil {
			return fmt.Errorf("custom kernel: Func is nil")
		}
	case Linear:
	default:
		return fmt.Errorf("unknown kernel type %q", k.Type)
	}
	return nil
}

// Eval returns k(x, y), computed in float64.
func (k Kernel) Eval(x, y []float32) float64 {
	switch k.Type {
	case Gaussian:
		return math.Exp(-squaredDistance(x, y) / (2 * k.Bandwidth * k.Bandwidth))
	case Laplacian:
		return math.Exp(-absoluteDistance(x, y) / k.Bandwidth)
	case Matern:
		scale, c1, c2 := k.matern()
		t := scale * math.Sqrt(squaredDistance(x, y))
		return (1 + c1*t + c2*t*t) * math.Exp(-t)
	case Polynomial:
		return power(1+dot(x, y), k.Degree)
	case Linear:
		return dot(x, y)
	default:
		return k.Func(x, y)
	}
}

// Gram returns the n×n matrix of k over the n rows of x, each dim long.
func (k Kernel) Gram(x []float32, dim int) []float64 {
	n := len(x) / dim
	gram := make([]float64, n*n)
	for i := range n {
		for j := range i + 1 {
			v := k.Eval(x[i*dim:][:dim], x[j*dim:][:dim])
			gram[i*n+j], gram[j*n+i] = v, v
		}
	}
	return gram
}

// matern returns the constants of (1 + c1·t + c2·t²)·exp(−t), t = scale·r.
func (k Kernel) matern() (scale, c1, c2 float64) {
	if k.Nu > 1 {
		c1 = 1
	}
	if k.Nu > 2 {
		c2 = 1.0 / 3
	}
	return math.Sqrt(2*k.Nu) / k.Bandwidth, c1, c2
}

func power(x float64, n int) float64 {
	p := x
	for range n - 1 {
		p *= x
	}
	return p
}

func dot(x, y []float32) (sum float64) {
	for i, v := range x {
		sum += float64(v) * float64(y[i])
	}
	return sum
}

func squaredDistance(x, y []float32) (sum float64) {
	for i, v := range x {
		d := float64(v) - float64(y[i])
		sum += d * d
	}
	return sum
}

func absoluteDistance(x, y []float32) (sum float64) {
	for i, v := range x {
		sum += math.Abs(float64(v) - float64(y[i]))
	}
	return sum
}

// checkRows reports whether x is a non-empty matrix with dim columns.
func checkRows(x []float32, dim int) error {
	if dim < 1 || len(x) == 0 || len(x)%dim != 0 {
		return fmt.Errorf("%d values do not make rows of %d", len(x), dim)
	}
	return nil
}
