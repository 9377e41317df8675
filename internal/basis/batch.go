package basis

import (
	"github.com/etastream/etastream/internal/encode"
	"github.com/etastream/etastream/internal/parallel"
	"github.com/etastream/etastream/internal/simd"
)

// shards returns the number of pieces into which work on n rows is cut. It must
// not depend on the number of threads, or sums would.
// Each has a gradient of its own to clear and add, so they grow with n.
func shards(n int) int { return max(1, min(n/(2*TileRows), 16), min(n/256, 64)) }

// eachTile loads the rows tile by tile, on all cores. The tiles of one shard come
// in order.
func (b *Basis) eachTile(rows encode.Rows, skip []bool, visit func(shard, first int, t *Tile)) {
	n := rows.Len()
	count, tiles := shards(n), (n+TileRows-1)/TileRows
	parallel.For(count, func(shard int) {
		t := b.Tile(skip)
		defer t.Release()
		for i := shard * tiles / count; i < (shard+1)*tiles/count; i++ {
			t.Load(rows.Slice(i*TileRows, min((i+1)*TileRows, n)))
			visit(shard, i*TileRows, t)
		}
	})
}

// Scores returns every row's scores under the folded weights.
func (b *Basis) Scores(rows encode.Rows, folded simd.Matrix, skip []bool) []float32 {
	scores := make([]float32, rows.Len()*folded.Rows)
	b.eachTile(rows, skip, func(_, first int, t *Tile) { t.Score(scores[first*folded.Rows:], folded) })
	return scores
}

// Pass is mkl.Pass. It is declared again so that programs that only predict do
// not link the solver.
type Pass struct {
	Rows            []int
	Weights, Scores []float32
	Gradient        []float32
	Slopes          func(slopes []float32, i int)
}

// Run carries out a pass, computing each row's features once.
func (b *Basis) Run(p Pass, rows encode.Rows, skip []bool) {
	if p.Rows != nil {
		rows = rows.Pick(p.Rows)
	}
	folded := b.Fold(p.Weights)
	count, width := shards(rows.Len()), len(p.Gradient)/(b.Rank+1)
	sums, slopes := b.NewFolded(count*width), simd.New(count, 2*TileRows*width)
	sumsOf := func(shard int) simd.Matrix { return sums.RowRange(shard*width, (shard+1)*width) }
	b.eachTile(rows, skip, func(shard, first int, t *Tile) {
		t.Score(p.Scores[first*folded.Rows:], folded)
		if width == 0 {
			return
		}
		slopes := slopes.Row(shard)
		for i := range t.rows.Len() {
			p.Slopes(slopes[i*width:][:width], first+i)
		}
		t.Accumulate(sumsOf(shard), slopes)
	})
	if width == 0 {
		return
	}
	size := width * sums.Stride
	total := simd.Wrap(width, sums.Stride, sums.Data[:size])
	for shard := 1; shard < count; shard++ {
		simd.Axpy(total.Data, 1, sums.Data[shard*size:][:size])
	}
	b.unfold(p.Gradient, total, skip)
}

// Features returns φ for each row: of all kernels, or of the dense ones only.
// It whitens every row, and so costs far more than a pass.
func (b *Basis) Features(rows encode.Rows, denseOnly bool) simd.Matrix {
	width := b.Rank
	if denseOnly {
		width = b.bank.Rank()
	}
	phi := simd.New(rows.Len(), width)
	dense := b.bank.Width()
	b.eachTile(rows, nil, func(_, first int, t *Tile) {
		n := t.rows.Len()
		for i := range n {
			simd.Axpy(t.features.Row(i), -1, b.mean[:dense])
		}
		b.bank.Unfold(phi.Data[first*width:][:n*width], t.features.Data[:n*dense], n)
		for _, h := range b.hashed {
			for i := 0; !denseOnly && i < n; i++ {
				block := phi.Row(first + i)[h.white:][:h.Map.Rank]
				Buckets(b.Layout, h.Columns[0], len(block), t.rows, i, func(bucket int, amount float32) { block[bucket] += amount })
				simd.Axpy(block, -1, h.Map.Mean)
				h.weigh(block, block)
			}
		}
	})
	return phi
}
