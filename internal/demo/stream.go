package demo

import (
	"math"
	"math/rand/v2"

	"github.com/etastream/etastream/internal/table"
)

var columns = []string{"temp", "wind", "price", "traffic", "rain", "noise"}

const noise = 0.2

// regime is a law that demand follows for a while.
type regime struct {
	drivers string
	demand  func(x []float64) float64
}

var regimes = []regime{
	{"temp and wind", func(x []float64) float64 { return 2*math.Sin(2*x[0]) + math.Abs(x[1]) }},
	{"price and traffic", func(x []float64) float64 { return 2*math.Tanh(-2*x[2]) + math.Cos(2*x[3]) }},
}

// draw returns n rows, end to end, and their labels.
func (r regime) draw(n int, random *rand.Rand) (x, y []float64) {
	x, y = make([]float64, n*len(columns)), make([]float64, n)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	for i := range y {
		y[i] = r.demand(x[i*len(columns):]) + noise*random.NormFloat64()
	}
	return x, y
}

func (r regime) batch(n int, random *rand.Rand) (*table.Batch, error) {
	x, y := r.draw(n, random)
	all := []table.Column{table.Numbers("demand", y)}
	for c, name := range columns {
		values := make([]float64, n)
		for i := range values {
			values[i] = x[i*len(columns)+c]
		}
		all = append(all, table.Numbers(name, values))
	}
	return table.NewBatch(all...)
}
