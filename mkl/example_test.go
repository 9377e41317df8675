package mkl_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/etastream/etastream/mkl"
)

// Of two groups of one feature each, the label depends only on the first.
func Example() {
	const rows, width = 1000, 2
	random := rand.New(rand.NewPCG(1, 2))
	var features, labels []float32
	for range rows {
		useful, useless := float32(random.NormFloat64()), float32(random.NormFloat64())
		features, labels = append(features, useful, useless), append(labels, 3*useful)
	}

	problem := mkl.Problem{Groups: []int{1, 1}, Outputs: 1, Loss: mkl.Loss{Type: mkl.Squared}}
	solver, err := mkl.NewSolver(problem, mkl.NewMetric(features, problem.Groups, 256), mkl.Settings{Lambda: 0.01, BatchRows: rows})
	if err != nil {
		log.Fatal(err)
	}
	batch := mkl.NewBatch(features, labels, problem.Outputs)
	if _, err := solver.Minimize(context.Background(), batch, mkl.Goal{Gap: 1e-4, Passes: 100}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("η = %v, v = %.1f\n", solver.Eta(), solver.Weights()[:width])
	// Output: η = [1 0], v = [3.0 0.0]
}
