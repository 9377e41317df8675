package learn

import (
	"fmt"
	"math"
	"testing"
)

// BenchmarkSteadyState measures the learner alone on the reference workload.
func BenchmarkSteadyState(b *testing.B) {
	yaml := "mkl: {lambda: 1e-5, half_life: none}\nkernels:\n"
	for _, approx := range []string{"nystrom", "rff"} {
		for _, bandwidth := range []int{3, 4, 6, 8} {
			yaml += fmt.Sprintf("  - {type: gaussian, approx: %s, bandwidth: %d}\n", approx, bandwidth)
		}
	}
	rows := generate(8*maxBatch, 16, 1, func(_ int, x []float64, noise float64) float64 { return math.Sin(x[0]) + x[1]*x[2] + 0.1*noise })
	l := newLearner(yaml)
	for l.BatchRows() < maxBatch {
		l.fed(rows)
	}
	for b.Loop() {
		l.fed(rows)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Rows), "ns/row")
}
