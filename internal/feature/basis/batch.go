package basis

import (
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
)

// shards returns the number of pieces into which work on n rows is cut. It must
// not depend on the number of threads, or sums would. Each piece has so many
// gradients of its own to clear and add, and needs enough rows to be worth them.
func shards(n, gradients int) int {
	if gradients > 8 {
		return max(1, min(n/(2*TileRows), 4), min(n/512, 32))
	}
	return max(1, min(n/(2*TileRows), 16), min(n/512, 32))
}

// eachTile loads the rows tile by tile, on all cores. The tiles of one shard come
// in order.
func (b *Basis) eachTile(rows encode.Rows, skip []bool, count int, visit func(shard, first int, t *Tile)) {
	n, height := rows.Len(), TileRows
	if n >= 8*TileRows*count { // enough to share out evenly
		height = b.tallest()
	}
	tiles := (n + height - 1) / height
	parallel.For(count, func(shard int) {
		t := b.Tile(skip)
		defer t.Release()
		for i := shard * tiles / count; i < (shard+1)*tiles/count; i++ {
			t.Load(rows.Slice(i*height, min((i+1)*height, n)))
			visit(shard, i*height, t)
		}
	})
}

// Scores returns every row's scores under the folded weights.
func (b *Basis) Scores(rows encode.Rows, folded simd.Matrix, skip []bool) []float32 {
	scores := make([]float32, rows.Len()*folded.Rows)
	b.eachTile(rows, skip, shards(rows.Len(), 0), func(_, first int, t *Tile) { t.Score(scores[first*folded.Rows:], folded) })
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
	folded, width := b.Fold(p.Weights), len(p.Gradient)/(b.Rank+1)
	count := shards(rows.Len(), width)
	sums, slopes := make([]*simd.Matrix, count), simd.New(count, 2*TileRows*width)
	b.eachTile(rows, skip, count, func(shard, first int, t *Tile) {
		t.Score(p.Scores[first*folded.Rows:], folded)
		if width == 0 {
			return
		}
		if sums[shard] == nil {
			sums[shard] = b.newSums(width)
		}
		slopes := slopes.Row(shard)
		for i := range t.rows.Len() {
			p.Slopes(slopes[i*width:][:width], first+i)
		}
		t.Accumulate(*sums[shard], slopes)
	})
	if sums[0] == nil {
		return
	}
	parallel.Ranges(width*sums[0].Stride, 4096, func(lo, hi int) {
		for _, sum := range sums[1:] {
			simd.Axpy(sums[0].Data[lo:hi], 1, sum.Data[lo:hi])
		}
	})
	b.unfold(p.Gradient, *sums[0], skip)
	for _, sum := range sums {
		b.sums.Put(sum)
	}
}

// newSums is NewFolded, from the pool.
func (b *Basis) newSums(rows int) *simd.Matrix {
	m, _ := b.sums.Get().(*simd.Matrix)
	if m == nil || cap(m.Data) < rows*m.Stride {
		return new(b.NewFolded(rows))
	}
	m.Rows, m.Data = rows, m.Data[:rows*m.Stride]
	clear(m.Data)
	return m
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
	b.eachTile(rows, nil, shards(rows.Len(), 0), func(_, first int, t *Tile) {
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
