package basis

import (
	"slices"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/simd"
)

// TileRows is the number of rows that any tile holds. Their features stay in cache
// between the score and the gradient.
const TileRows = 24

// tallest returns the most that one of this basis holds: twice as many, if they fit in 512 KiB.
func (b *Basis) tallest() int {
	if 2*TileRows*b.bank.Width()*4 <= 512<<10 {
		return 2 * TileRows
	}
	return TileRows
}

// Tile holds the raw features of a few rows. It belongs to one goroutine.
type Tile struct {
	basis     *Basis
	evaluator *approx.Evaluator
	inputs    []float32
	features  simd.Matrix
	rows      encode.Rows
	skip      []bool
	spans     [][2]int // the runs of raw features that are not skipped

	single     func() // computes the features of one row
	singleSkip []bool // that it was made for
}

// Tile returns a tile, to be released after use, that leaves out each kernel j
// with skip[j] set; skip may be nil.
func (b *Basis) Tile(skip []bool) *Tile {
	t, _ := b.tiles.Get().(*Tile)
	if t == nil {
		t = &Tile{
			basis: b, evaluator: b.bank.NewEvaluator(),
			inputs: make([]float32, b.tallest()*b.Encoder.Dim()), features: simd.New(b.tallest(), b.bank.Width()),
		}
	}
	t.skip, t.spans = skip, t.spans[:0]
	joined := false
	for j := range b.Dense() {
		lo, hi := b.bank.Span(j)
		switch {
		case t.skipped(j):
		case joined:
			t.spans[len(t.spans)-1][1] = hi
		default:
			t.spans = append(t.spans, [2]int{lo, hi})
		}
		joined = !t.skipped(j)
	}
	return t
}

func (t *Tile) skipped(j int) bool { return t.skip != nil && t.skip[j] }

// Release gives the tile back for reuse.
func (t *Tile) Release() {
	t.rows = encode.Rows{}
	t.basis.tiles.Put(t)
}

// Load computes the features of as many rows as the tile holds.
func (t *Tile) Load(rows encode.Rows) {
	t.rows = rows
	inputs := t.inputs[:rows.Len()*t.basis.Encoder.Dim()]
	t.basis.Encoder.Encode(inputs, rows)
	if rows.Len() != 1 {
		t.evaluator.Raw(t.features.Data, inputs, t.skip)
		return
	}
	if t.single == nil || !slices.Equal(t.skip, t.singleSkip) {
		t.single, t.singleSkip = t.evaluator.Bind(t.features.Data, inputs, t.skip), slices.Clone(t.skip)
	}
	t.single()
}

// Score writes each row's scores under the folded weights to dst.
func (t *Tile) Score(dst []float32, folded simd.Matrix) {
	b := t.basis
	scores := simd.Wrap(t.rows.Len(), folded.Rows, dst)
	for k := range folded.Rows {
		bias := folded.Row(k)[len(b.mean)]
		for i := range scores.Rows {
			dst[i*folded.Rows+k] = bias
		}
	}
	features := t.features.RowRange(0, scores.Rows)
	for _, span := range t.spans {
		simd.AddMulT(scores, features.ColRange(span[0], span[1]), folded.ColRange(span[0], span[1]))
	}
	t.eachBucket(func(i, column int, amount float32) {
		for k := range folded.Rows {
			dst[i*folded.Rows+k] += amount * folded.Data[k*folded.Stride+column]
		}
	})
}

// Accumulate adds the rows' features to each row k of sums, weighted by their
// slopes k.
func (t *Tile) Accumulate(sums simd.Matrix, slopes []float32) {
	r := simd.Wrap(t.rows.Len(), sums.Rows, slopes)
	features := t.features.RowRange(0, r.Rows)
	for _, span := range t.spans {
		simd.AddTMul(sums.ColRange(span[0], span[1]), r, features.ColRange(span[0], span[1]))
	}
	for k := range sums.Rows {
		var total float32
		for i := range r.Rows {
			total += slopes[i*sums.Rows+k]
		}
		sums.Row(k)[len(t.basis.mean)] += total
	}
	t.eachBucket(func(i, column int, amount float32) {
		for k, slope := range r.Row(i) {
			sums.Data[k*sums.Stride+column] += amount * slope
		}
	})
}

func (t *Tile) eachBucket(do func(i, column int, amount float32)) {
	for _, h := range t.basis.hashed {
		for i := 0; !t.skipped(h.index) && i < t.rows.Len(); i++ {
			Buckets(t.basis.Layout, h.Columns[0], h.Map.Rank, t.rows, i, func(bucket int, amount float32) {
				do(i, h.folded+bucket, amount)
			})
		}
	}
}
