// Package predict joins a basis and an update into something that scores rows.
package predict

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/simd"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// Predictor is immutable and safe for concurrent use.
type Predictor struct {
	Update *schemas.Update
	Basis  *basis.Basis
	folded simd.Matrix
	idle   []bool
	reads  func(column string) bool
}

// Open decodes a model file's two parts.
func Open(f schemas.File) (*Predictor, error) {
	update, err := schemas.DecodeUpdate(f.Update)
	if err != nil {
		return nil, err
	}
	if id := schemas.BasisID(f.Basis); id != update.Basis {
		return nil, fmt.Errorf("the update needs basis %q, not %s", update.Basis, id)
	}
	b, err := basis.Decode(f.Basis)
	if err != nil {
		return nil, err
	}
	return New(b, update)
}

// New checks that an update fits its basis.
func New(b *basis.Basis, u *schemas.Update) (*Predictor, error) {
	if len(u.Eta) != len(b.Groups) {
		return nil, fmt.Errorf("the update has %d kernels and its basis %d", len(u.Eta), len(b.Groups))
	}
	if outputs := Outputs(len(u.Labels), len(u.Classes)); outputs != len(u.W) || len(u.Labels) == 0 {
		return nil, fmt.Errorf("the update has %d outputs for %d labels and %d classes", len(u.W), len(u.Labels), len(u.Classes))
	}
	const maxWeights = 1 << 26
	if len(u.W)*b.FoldedWidth() > maxWeights {
		return nil, fmt.Errorf("%d outputs of %d features exceed the limit of %d weights", len(u.W), b.FoldedWidth(), maxWeights)
	}
	var names []string
	for _, f := range b.Fields {
		names = append(names, f.Name)
	}
	p := &Predictor{Update: u, Basis: b, reads: table.Among(names)}
	var weights []float32
	for _, output := range u.W {
		for j, w := range output {
			if len(w) != b.Groups[j] && u.Eta[j] != 0 {
				return nil, fmt.Errorf("kernel %q has %d weights for %d features", u.Kernels[j], len(w), b.Groups[j])
			}
			v := make([]float32, b.Groups[j])
			if u.Eta[j] != 0 {
				simd.Axpy(v, float32(math.Sqrt(u.Eta[j])), w)
			}
			weights = append(weights, v...)
		}
		weights = append(weights, 0) // the intercept is added in float64
	}
	for _, eta := range u.Eta {
		p.idle = append(p.idle, eta == 0)
	}
	p.folded = b.Fold(weights)
	if slices.ContainsFunc(p.folded.Data, func(v float32) bool { return v*0 != 0 }) {
		return nil, errors.New("the model's weights overflow")
	}
	return p, nil
}

// Outputs returns the number of scores that a row gets.
func Outputs(labels, classes int) int {
	switch {
	case classes > 2:
		return classes
	case classes > 0:
		return 1
	}
	return labels
}

// Options adds to o what makes a table reader suit the model. The columns that
// are named in keep are read as well.
func (p *Predictor) Options(o table.Options, keep ...string) table.Options {
	names := slices.Clone(keep)
	for _, f := range p.Basis.Fields {
		names = append(names, f.Name)
		if f.Kind == schemas.Category || f.Kind == schemas.Text || f.Lenient {
			o.Text = append(slices.Clip(o.Text), f.Name)
		}
		if f.Literal {
			o.Literal = append(slices.Clip(o.Literal), f.Name)
		}
	}
	if slices.ContainsFunc(p.Update.Classes, table.IsMissing) {
		o.Literal, o.Text = slices.Concat(o.Literal, p.Update.Labels), slices.Concat(o.Text, p.Update.Labels)
	}
	o.Use, o.Numeric, o.Flatten = table.Among(names), names, new(false)
	return o.Naming(names...)
}

// Batch returns the scores of a batch's rows, one per output. A row with a fault
// has NaN for its scores.
func (p *Predictor) Batch(b *table.Batch) ([]float64, encode.Faults, error) {
	rows, faults, err := p.Basis.Layout.Read(b, 0)
	if err != nil {
		return nil, nil, err
	}
	p.findStrangers(b, &faults)
	scores, k := p.Rows(rows), len(p.Update.W)
	for row := range faults {
		for j := range k {
			scores[row*k+j] = math.NaN()
		}
	}
	return scores, faults, nil
}

// findStrangers faults the rows that have keys, but none of the model's. They would
// otherwise get a confident score.
func (p *Predictor) findStrangers(b *table.Batch, faults *encode.Faults) {
	layout := p.Basis.Layout
	if !b.Sparse || len(layout.Fields) == 0 {
		return
	}
	var own []*table.Column
	for i := range b.Columns {
		if p.reads(b.Columns[i].Name) {
			own = append(own, &b.Columns[i])
		}
	}
	for row := range b.Rows {
		if b.Keyed(row) && !slices.ContainsFunc(own, func(c *table.Column) bool { return b.Has(c, row) }) {
			faults.Add(row, layout.Stranger())
		}
	}
}

// Rows returns the rows' scores, one per output, using all cores.
func (p *Predictor) Rows(rows encode.Rows) []float64 {
	scores := make([]float64, rows.Len()*len(p.Update.W))
	p.addIntercepts(scores, p.Basis.Scores(rows, p.folded, p.idle))
	return scores
}

// Few scores up to [basis.TileRows] rows on the caller's goroutine, without
// allocating. The scratch slice must be as long as dst.
func (p *Predictor) Few(dst []float64, scratch []float32, rows encode.Rows) {
	t := p.Basis.Tile(p.idle)
	t.Load(rows)
	t.Score(scratch, p.folded)
	t.Release()
	p.addIntercepts(dst, scratch)
}

func (p *Predictor) addIntercepts(dst []float64, scores []float32) {
	k := len(p.Update.Intercept)
	for j, intercept := range p.Update.Intercept {
		for i := j; i < len(scores); i += k {
			dst[i] = intercept + float64(scores[i])
		}
	}
}
