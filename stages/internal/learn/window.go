package learn

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
)

// window keeps recent rows, for replay, for new bases and for the duality gap.
// Full segments never change, so a checkpoint writes each of them once.
type window struct {
	Capacity int
	Segments []*segment
	Tail     encode.Rows
	Skipped  int // since the last row that was taken
}

type segment struct {
	Name string // of its part in a checkpoint
	rows encode.Rows
}

const (
	segmentRows  = 1024
	windowValues = 4 << 20
)

// newWindow sizes a window for rows like the warm-up's. Choosing kernels gains
// more from a long one than fitting given kernels does.
func newWindow(warmup encode.Rows, cfg *config.Config) window {
	capacity := 32 * segmentRows
	if cfg.Kernels == nil {
		capacity *= 2
	}
	const tokensPerText = 32
	capacity = min(capacity, windowValues/(warmup.Width+tokensPerText*warmup.Texts))
	return window{Capacity: max(capacity, warmup.Len(), segmentRows), Tail: warmup.Empty(0)}
}

func (w *window) len() int { return len(w.Segments)*segmentRows + w.Tail.Len() }

// add takes one row in every stride.
func (w *window) add(rows encode.Rows, stride int) {
	i := max(stride-1-w.Skipped, 0)
	for ; i < rows.Len(); i += stride {
		if w.Tail.Append(rows.Slice(i, i+1)); w.Tail.Len() < segmentRows {
			continue
		}
		w.Segments = append(w.Segments, &segment{rows: w.Tail})
		w.Tail = w.Tail.Empty(segmentRows)
		if w.len()-segmentRows >= w.Capacity {
			w.Segments = slices.Delete(w.Segments, 0, 1)
		}
	}
	w.Skipped = stride - 1 - (i - rows.Len())
}

func (w *window) row(i int) encode.Rows {
	rows := w.Tail
	if s := i / segmentRows; s < len(w.Segments) {
		rows = w.Segments[s].rows
	}
	return rows.Slice(i%segmentRows, i%segmentRows+1)
}

// newest returns a copy of the last n rows, or of all if there are fewer.
func (w *window) newest(n int) encode.Rows {
	n = min(n, w.len())
	rows := w.Tail.Empty(n)
	for i := w.len() - n; i < w.len(); i++ {
		rows.Append(w.row(i))
	}
	return rows
}

// draw returns size of the newest n rows. It walks in golden-ratio strides from
// the cursor, which covers them more evenly than chance would.
func (w *window) draw(size, n int, cursor *int64) encode.Rows {
	if n = min(n, w.len()); size >= n {
		return w.newest(n)
	}
	rows := w.Tail.Empty(size)
	for range size {
		*cursor++
		_, place := math.Modf(float64(*cursor) * math.Phi)
		rows.Append(w.row(w.len() - n + int(place*float64(n))))
	}
	return rows
}
