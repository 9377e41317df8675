package jobtest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/table"
)

// Row is an event, whose columns are named a, b and y.
type Row struct{ A, B, Y float64 }

// Law gives a row's label, before noise.
type Law func(a, b float64) float64

// Usual is the law of most tests.
func Usual(a, b float64) float64 { return 2*math.Sin(a) + math.Tanh(b) }

// Flipped is Usual's opposite.
func Flipped(a, b float64) float64 { return -Usual(a, b) }

// Noise is the deviation of labels from their law.
const Noise = 0.1

// Draw returns rows whose features are standard normal.
func Draw(seed uint64, n int, law Law) []Row {
	random := rand.New(rand.NewPCG(seed, 1))
	rows := make([]Row, n)
	for i := range rows {
		a, b := random.NormFloat64(), random.NormFloat64()
		rows[i] = Row{a, b, law(a, b) + Noise*random.NormFloat64()}
	}
	return rows
}

// Batch returns the named columns of rows, by default all.
func Batch(t testing.TB, rows []Row, names ...string) *table.Batch {
	t.Helper()
	if names == nil {
		names = []string{"a", "b", "y"}
	}
	values := map[string][]float64{}
	for _, r := range rows {
		values["a"] = append(values["a"], r.A)
		values["b"] = append(values["b"], r.B)
		values["y"] = append(values["y"], r.Y)
	}
	var columns []table.Column
	for _, name := range names {
		columns = append(columns, table.Numbers(name, values[name]))
	}
	b, err := table.NewBatch(columns...)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// Arrow returns one message with the named columns of rows, by default all.
func Arrow(t testing.TB, rows []Row, names ...string) []byte {
	t.Helper()
	value, err := codec.Arrow.Encode(Batch(t, rows, names...))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// SendRows appends rows to a partition of the input, size to a message.
func (j *Job) SendRows(partition int, rows []Row, size int) {
	j.Helper()
	var values [][]byte
	for chunk := range slices.Chunk(rows, size) {
		values = append(values, Arrow(j, chunk))
	}
	j.Send(partition, values...)
}
