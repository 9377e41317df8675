package explain

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/parallel"
)

// A reason estimates a column's Shapley value. A path turns a reference row into the row, a
// column at a time, and credits each with the change in the score. Paths come in pairs of
// opposite order, which share out an interaction of two columns exactly. They are the same for
// every row, and docs/internals/history.md specifies them, so that all clients give the same reasons.

const (
	pathScores  = 128 // for one row
	maxPairs    = 16
	centredRows = 64
)

type path struct {
	start  int     // among the reference rows
	order  []int   // of the columns
	fields [][]int // that change at each step, having had all their columns
}

func (m *Model) layPaths() (paths []path) {
	c := m.columns()
	for pair := range max(1, min(pathScores/max(2*len(c.names), 1), maxPairs)) {
		order := make([]int, len(c.names))
		for i := range order {
			order[i] = i
		}
		rank := func(column int) uint64 {
			h := uint64(pair<<32+column+1) * 0x9e3779b97f4a7c15
			return (h ^ h>>32) * 0x9e3779b97f4a7c15
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
		for range 2 {
			p, last := path{pair % m.basis.Typical.Len(), slices.Clone(order), make([][]int, len(order))}, make([]int, len(m.basis.Fields))
			for step, column := range order {
				for _, f := range c.fields[column] {
					last[f] = step
				}
			}
			for f, step := range last {
				p.fields[step] = append(p.fields[step], f)
			}
			paths = append(paths, p)
			slices.Reverse(order)
		}
	}
	return paths
}

// walk returns each output's credits for a row.
func (m *Model) walk(rows encode.Rows, row int) [][]float64 {
	paths, k, credits := m.paths(), m.outputs, make([][]float64, m.outputs)
	steps := len(m.Columns()) + 1
	tile, scores := m.basis.Typical.Empty(basis.TileRows), make([]float64, 0, len(paths)*steps*k)
	scratch, moving := make([]float32, basis.TileRows*k), m.basis.Layout.NewRows(1, 0)
	flush := func() {
		at, n := len(scores), tile.Len()*k
		scores = scores[:at+n]
		m.scorer.Few(scores[at:], scratch[:n], tile)
		tile.Truncate(0)
	}
	for _, p := range paths {
		moving.Truncate(0)
		moving.Append(m.basis.Typical.Slice(p.start, p.start+1))
		for step := range steps {
			if tile.Len() == basis.TileRows {
				flush()
			}
			tile.Append(moving)
			for i := 0; step < len(p.fields) && i < len(p.fields[step]); i++ {
				m.basis.Layout.Copy(p.fields[step][i], moving, 0, rows, row)
			}
		}
	}
	flush()
	for output := range credits {
		credits[output] = make([]float64, steps-1)
		for i, p := range paths {
			for step, column := range p.order {
				at := (i*steps+step)*k + output
				credits[output][column] += (scores[at+k] - scores[at]) / float64(len(paths))
			}
		}
	}
	return credits
}

// centre returns the mean credits of the reference rows. The few paths' own starts are no fair sample.
func (m *Model) centre() [][]float64 {
	all := make([][][]float64, min(centredRows, m.basis.Typical.Len()))
	parallel.For(len(all), func(i int) { all[i] = m.walk(m.basis.Typical, i) })
	for output, sum := range all[0] {
		for _, credits := range all[1:] {
			floats.Add(sum, credits[output])
		}
		floats.Scale(1/float64(len(all)), sum)
	}
	return all[0]
}

// Prepare does the work that the first reasons would otherwise wait for.
func (m *Model) Prepare() { m.centres() }

// Reasons returns what each column adds to one of a row's scores, against the reference rows' mean.
func (m *Model) Reasons(rows encode.Rows, row, output int) []float64 {
	reasons := m.walk(rows, row)[output]
	floats.Sub(reasons, m.centres()[output])
	return reasons
}
