// Package basis runs a [schemas.Basis]: it scores rows and sums their features,
// for training and prediction alike.
//
// Weights come in two forms. Whitened ones are a row of Rank weights on φ and the
// intercept. Folded ones are a row of weights on the dense raw features, then on
// the hashed buckets, then a bias that takes in the centring.
package basis

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/num/simd"
	"github.com/etastream/etastream/schemas"
)

// Basis is safe for concurrent use.
type Basis struct {
	*schemas.Basis
	Layout  *encode.Layout
	Encoder *encode.Encoder
	Plan    *history.Plan // nil without a history
	Typical encode.Rows   // the reference
	Groups  []int         // the length of each kernel's φ
	Rank    int           // their sum

	bank   *approx.Bank
	hashed []hashed
	mean   []float32 // of the raw features and buckets

	tiles, sums sync.Pool
}

// hashed places a hashed kernel among the folded and the whitened weights.
type hashed struct {
	*schemas.Kernel
	index, folded, white int
}

// maxWidth bounds the memory that a small basis can make its reader allocate.
const maxWidth = 1 << 19

// New checks a basis and prepares it.
func New(spec *schemas.Basis) (*Basis, error) {
	b := &Basis{Basis: spec}
	var err error
	if b.Layout, err = encode.NewLayout(spec.Fields); err != nil {
		return nil, err
	}
	if b.Encoder, err = encode.NewEncoder(b.Layout, spec.Inputs); err != nil {
		return nil, err
	}
	if b.Typical, err = readReference(b.Layout, spec.Reference); err != nil {
		return nil, err
	}
	features := 0
	if spec.History != nil {
		if b.Plan, err = history.NewPlan(spec.History); err != nil {
			return nil, err
		}
		features = len(spec.History.Features)
	}
	if slices.ContainsFunc(spec.Fields, func(f schemas.Field) bool { return f.Feature < 0 || f.Feature > features }) {
		return nil, errors.New("a field reads no feature of the history")
	}
	if len(spec.Kernels) == 0 {
		return nil, errors.New("the basis has no kernel")
	}
	var blocks []approx.Block
	for _, k := range spec.Kernels {
		if k.Hashed() {
			break
		}
		blocks = append(blocks, k.Block)
	}
	if b.bank, err = approx.NewBank(len(spec.Inputs), blocks); err != nil {
		return nil, err
	}
	if b.bank.Width() > maxWidth {
		return nil, fmt.Errorf("the kernels have %d features, and the limit is %d", b.bank.Width(), maxWidth)
	}
	b.mean = b.bank.Mean()
	for j := range spec.Kernels {
		k := &spec.Kernels[j]
		if j >= len(blocks) {
			if !b.validHashed(k) {
				return nil, fmt.Errorf("kernel %q is not a well-formed hashed kernel", k.Name)
			}
			b.hashed = append(b.hashed, hashed{k, j, len(b.mean), b.Rank})
			b.mean = append(b.mean, k.Map.Mean...)
		}
		b.Groups = append(b.Groups, k.Map.Rank)
		b.Rank += k.Map.Rank
	}
	return b, nil
}

func (b *Basis) validHashed(k *schemas.Kernel) bool {
	if len(k.Columns) != 1 || k.Columns[0] < 0 || k.Columns[0] >= len(b.Fields) {
		return false
	}
	kind := b.Fields[k.Columns[0]].Kind
	return (encode.Tokenized(kind) || kind == schemas.Category) &&
		k.Hashed() && k.Map.Rank == len(k.Diagonal) && k.Map.Rank == len(k.Map.Mean)
}

// Dense returns the number of kernels that are not hashed.
func (b *Basis) Dense() int { return len(b.Kernels) - len(b.hashed) }

// FoldedWidth is the length of a row of folded weights.
func (b *Basis) FoldedWidth() int { return len(b.mean) + 1 }

// NewFolded returns zeroed rows of folded weights, each aligned to a cache line.
func (b *Basis) NewFolded(rows int) simd.Matrix {
	return simd.New(rows, (b.FoldedWidth()+15)&^15)
}

// Fold returns rows of whitened weights in folded form.
func (b *Basis) Fold(weights []float32) simd.Matrix {
	white := simd.Wrap(len(weights)/(b.Rank+1), b.Rank+1, weights)
	folded := b.NewFolded(white.Rows)
	if white.Rows == 0 {
		return folded
	}
	b.bank.Fold(folded.Data, weights, white.Rows)
	parallel.For(white.Rows, func(k int) {
		v, u := white.Row(k), folded.Row(k)
		for _, h := range b.hashed {
			h.weigh(u[h.folded:], v[h.white:])
		}
		bias := float64(v[b.Rank])
		for i, mean := range b.mean {
			bias -= float64(u[i]) * float64(mean)
		}
		u[len(b.mean)] = float32(bias)
	})
	return folded
}

// unfold is the transpose of Fold, with zeros for the dense kernels that are
// skipped. It overwrites sums.
func (b *Basis) unfold(dst []float32, sums simd.Matrix, skip []bool) {
	white := simd.Wrap(sums.Rows, b.Rank+1, dst)
	for k := range sums.Rows {
		g, u := white.Row(k), sums.Row(k)
		g[b.Rank] = u[len(b.mean)]
		simd.Axpy(u[:len(b.mean)], -g[b.Rank], b.mean)
		for _, h := range b.hashed {
			h.weigh(g[h.white:], u[h.folded:])
		}
		for j := 0; skip != nil && j < b.Dense(); j++ {
			if lo, hi := b.bank.Span(j); skip[j] {
				clear(u[lo:hi])
			}
		}
	}
	b.bank.Unfold(dst, sums.Data, sums.Rows)
}

func (h hashed) weigh(dst, src []float32) {
	scale := float32(h.Map.Scale)
	for i, d := range h.Diagonal {
		dst[i] = scale * d * src[i]
	}
}

// Buckets calls add with each of a row's buckets for a text or category field,
// and the amount that it holds. The amounts have a sum of squares of 1.
func Buckets(l *encode.Layout, field, buckets int, rows encode.Rows, i int, add func(bucket int, amount float32)) {
	slot := l.Slots[field]
	if l.Fields[field].Kind == schemas.Category {
		if hash := rows.Row(i)[slot]; !math.IsNaN(hash) {
			add(int(uint64(hash)%uint64(buckets)), 1)
		}
		return
	}
	tokens := rows.Tokens[i*rows.Texts+slot]
	amount := float32(1 / math.Sqrt(float64(len(tokens))))
	for _, token := range tokens {
		add(int(token%uint32(buckets)), amount)
	}
}

// Decode reads and prepares an encoded basis.
func Decode(data []byte) (*Basis, error) {
	spec, err := schemas.DecodeBasis(data)
	if err != nil {
		return nil, err
	}
	return New(spec)
}
