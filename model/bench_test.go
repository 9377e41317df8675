package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/codec/envelope"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/testkit/assembletest"
	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/schemas"
)

const referenceColumns = 16

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func normals[T float32 | float64](n int) []T {
	random, x := rand.New(rand.NewPCG(uint64(n), 1)), make([]T, n)
	for i := range x {
		x[i] = T(random.NormFloat64())
	}
	return x
}

// reference has the shape of the reference workload's model: Gaussian kernels of
// four bandwidths on 16 columns, by Nyström on shared landmarks and by random
// features, 256 features each. All eight are active, which is the dearest case.
func reference(b *testing.B) (*schemas.Basis, *schemas.Update) {
	basis := &schemas.Basis{}
	for i := range referenceColumns {
		basis.Fields = append(basis.Fields, schemas.Field{Name: fmt.Sprint("x", i), Kind: schemas.Number})
		basis.Inputs = append(basis.Inputs, schemas.Input{Field: i, Encoding: schemas.Scaled, Scale: 1})
	}
	u := &schemas.Update{Lineage: "a", Version: 1, Labels: []string{"y"}, Loss: "squared", Intercept: []float64{0}, W: [][][]float32{nil}}
	for i, bandwidth := range []float64{3, 4, 6, 8} {
		k := approx.Kernel{Type: approx.Gaussian, Bandwidth: bandwidth}
		nystrom, err := approx.Nystrom(k, normals[float32](256*referenceColumns), referenceColumns)
		check(b, err)
		fourier, err := approx.Fourier(k, referenceColumns, 256, uint64(i))
		check(b, err)
		for _, m := range []*approx.Map{nystrom, fourier} {
			name := fmt.Sprint("k", len(u.Kernels))
			basis.Kernels = append(basis.Kernels, schemas.Kernel{Name: name, Block: approx.Block{Map: m}})
			u.Kernels, u.Eta, u.W[0] = append(u.Kernels, name), append(u.Eta, 1.0/8), append(u.W[0], normals[float32](m.Rank))
		}
	}
	return basis, u
}

func referenceModel(b *testing.B) *Model {
	basis, u := reference(b)
	p, err := predict.Open(assembletest.Encode(b, basis, u))
	check(b, err)
	return &Model{p}
}

func BenchmarkPredictRow(b *testing.B) {
	m, x := referenceModel(b), normals[float64](referenceColumns)
	b.Run("numbers", func(b *testing.B) {
		b.ReportAllocs()
		for out := make([]Prediction, 1); b.Loop(); {
			_ = m.PredictNumbers(out, x)
		}
	})
	b.Run("map", func(b *testing.B) {
		b.ReportAllocs()
		row := map[string]any{}
		for i, f := range m.Features() {
			row[f.Name] = x[i]
		}
		for b.Loop() {
			_, _ = m.Predict(row)
		}
	})
}

func BenchmarkPredictBatch(b *testing.B) {
	const rows = 16384
	m, x, out := referenceModel(b), normals[float64](rows*referenceColumns), make([]Prediction, rows)
	check(b, m.PredictNumbers(out, x))
	for b.Loop() {
		_ = m.PredictNumbers(out, x)
	}
	b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}

func reportQuantiles(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1e6, "median-µs")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1e6, "p99-µs")
}

// BenchmarkRowLatency times each call, so its figures include reading the clock.
func BenchmarkRowLatency(b *testing.B) {
	const rows = 1024
	m, x, out := referenceModel(b), normals[float64](rows*referenceColumns), make([]Prediction, 1)
	var times []time.Duration
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		_ = m.PredictNumbers(out, x[i%rows*referenceColumns:][:referenceColumns])
		times = append(times, time.Since(start))
	}
	reportQuantiles(b, times)
}

// BenchmarkSwapDelay times an update from the producer's call to the follower's swap.
func BenchmarkSwapDelay(b *testing.B) {
	basis, u := reference(b)
	j := newJob(b, brokertest.Addr(b)).create()
	j.send(assembletest.Messages(assembletest.Encode(b, basis, u), u.Lineage, u.Version))
	w := j.follow()
	next(b, w.updates)
	var times []time.Duration
	for b.Loop() {
		u.Version++
		data, err := u.Encode()
		check(b, err)
		start := time.Now()
		j.send(envelope.Document{Type: envelope.TypeUpdate, Lineage: u.Lineage, Version: u.Version}.Split(data))
		next(b, w.updates)
		times = append(times, time.Since(start))
	}
	reportQuantiles(b, times)
}
