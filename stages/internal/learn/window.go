package learn

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
	"github.com/etastream/etastream/stages/internal/learn/intake"
)

// window keeps recent rows, for replay, for new bases and for the duality gap.
// Full segments never change, so a checkpoint writes each of them once.
type window struct {
	capacity int
	segments []*segment
	tail     encode.Rows
	skipped  int // since the last row that was taken
}

type segment struct {
	name string // of its part in a checkpoint
	rows encode.Rows
}

const (
	segmentRows  = 1024
	windowValues = 4 << 20
)

// newWindow sizes a window for rows like the warm-up's. Choosing kernels gains
// more from a long one than fitting given kernels does.
func newWindow(warmup encode.Rows, spec *Spec) window {
	capacity := 32 * segmentRows
	if spec.Kernels == nil {
		capacity *= 2
	}
	const tokensPerText = 32
	capacity = min(capacity, windowValues/(warmup.Width+tokensPerText*warmup.Texts))
	return window{capacity: max(capacity, warmup.Len(), segmentRows), tail: warmup.Empty(0)}
}

func (w *window) len() int { return len(w.segments)*segmentRows + w.tail.Len() }

// add takes one row in every stride.
func (w *window) add(rows encode.Rows, stride int) {
	i := max(stride-1-w.skipped, 0)
	for ; i < rows.Len(); i += stride {
		if w.tail.Append(rows.Slice(i, i+1)); w.tail.Len() < segmentRows {
			continue
		}
		w.segments = append(w.segments, &segment{rows: w.tail})
		w.tail = w.tail.Empty(segmentRows)
		if w.len()-segmentRows >= w.capacity {
			w.segments = slices.Delete(w.segments, 0, 1)
		}
	}
	w.skipped = stride - 1 - (i - rows.Len())
}

func (w *window) row(i int) encode.Rows {
	rows := w.tail
	if s := i / segmentRows; s < len(w.segments) {
		rows = w.segments[s].rows
	}
	return rows.Slice(i%segmentRows, i%segmentRows+1)
}

// newest returns a copy of the last n rows, or of all if there are fewer.
func (w *window) newest(n int) encode.Rows {
	n = min(n, w.len())
	rows := w.tail.Empty(n)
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
	rows := w.tail.Empty(size)
	for range size {
		*cursor++
		_, place := math.Modf(float64(*cursor) * math.Phi)
		rows.Append(w.row(w.len() - n + int(place*float64(n))))
	}
	return rows
}

// clone shares the rows through views, which copy when appended to.
func (w window) clone() window {
	w.segments, w.tail = slices.Clone(w.segments), w.tail.Last(segmentRows)
	return w
}

func (w *window) save(to *checkpoint.Writer) checkpoint.Window {
	stored := checkpoint.Window{Capacity: w.capacity, Tail: checkpoint.Rows(w.tail), Skipped: w.skipped}
	for _, s := range w.segments {
		to.PutValue(&s.name, "rows", checkpoint.Rows(s.rows))
		stored.Segments = append(stored.Segments, checkpoint.Segment{Name: s.name})
	}
	return stored
}

func loadWindow(stored checkpoint.Window, read checkpoint.Reader, in *intake.Intake) (window, error) {
	w := window{capacity: stored.Capacity, tail: encode.Rows(stored.Tail), skipped: stored.Skipped}
	none := in.NoRows()
	ok := w.capacity > 0 && w.skipped >= 0 && w.tail.Len() < segmentRows && w.tail.Width == none.Width && w.tail.Texts == none.Texts && in.Fits(w.tail)
	for _, s := range stored.Segments {
		var rows checkpoint.Rows
		if err := read.Decode(s.Name, &rows); err != nil {
			return w, err
		}
		w.segments = append(w.segments, &segment{s.Name, encode.Rows(rows)})
		ok = ok && encode.Rows(rows).Len() == segmentRows && in.Fits(encode.Rows(rows))
	}
	if !ok {
		return w, checkpoint.ErrDamaged
	}
	return w, nil
}
