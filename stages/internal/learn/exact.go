package learn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
)

// The limits of [Learner.Exact].
const (
	maxExactRows  = 5000
	maxExactBytes = 2 << 30 // of the kernel matrices
)

// KeepExact is Keep for a learner that will be asked for Exact. From then on, a
// problem that Exact cannot solve is refused as soon as that shows.
func (l *Learner) KeepExact() error {
	l.Keep()
	l.exact = true
	return l.checkExact()
}

// checkExact returns a [*config.Error] if what is known so far rules Exact out.
func (l *Learner) checkExact() error {
	if !l.exact {
		return nil
	}
	refuse := func(format string, args ...any) error {
		cause := fmt.Sprintf(format, args...) + "; --gap has no such limit"
		return &config.Error{Problems: []config.Problem{{Source: "--exact", Cause: cause}}}
	}
	loss, kernels := l.cfg.MKL.Loss, len(l.cfg.Kernels)
	if l.Warmup == nil {
		loss = l.Target.Loss
	}
	if l.Champion != nil {
		kernels = len(l.Champion.basis.Kernels)
	}
	switch bytes := int64(kernels) * 2 * l.Rows * (l.Rows + 1); {
	case loss == config.Logistic || loss == config.Huber:
		return refuse("the loss is %s, and mkl.loss must be squared or hinge", loss)
	case len(l.cfg.Data.Labels) > 1:
		return refuse("data.label must name one column, not %d", len(l.cfg.Data.Labels))
	case l.cfg.MKL.Penalty == config.Trace:
		return refuse("mkl.penalty must be group, not trace")
	case slices.ContainsFunc(l.cfg.Kernels, func(k config.Kernel) bool { return len(k.Requires) > 0 }):
		return refuse("no kernel may have requires")
	case l.Rows > maxExactRows:
		return refuse("there are more than %d rows", maxExactRows)
	case bytes > maxExactBytes:
		return refuse("the matrices of %d kernels on %d rows need more than %d GiB", kernels, l.Rows, maxExactBytes>>30)
	}
	return nil
}

// Exact solves the problem on the kept rows with the basis's kernels themselves in
// place of their feature maps. The model has a basis of its own.
func (l *Learner) Exact(ctx context.Context, goal mkl.Goal) (*Snapshot, error) {
	if err := l.Flush(); err != nil {
		return nil, err
	}
	if err := l.checkExact(); err != nil {
		return nil, err
	}
	t, batch := l.Champion, l.wholeBatch(*l.kept)
	t.leader().HalfLife = 0
	problem := mkl.Exact{
		Labels: batch.Labels, Weights: batch.Weights, Loss: mkl.LossType(l.Target.Loss),
		Lambda: l.settings(t, t.leader()).Lambda, Norm: l.cfg.MKL.Norm,
		Kernels: make([][]float32, len(t.basis.Kernels)),
	}
	kernels, errs := make([]*fullKernel, len(problem.Kernels)), make([]error, len(problem.Kernels))
	parallel.For(len(kernels), func(j int) {
		if ctx.Err() == nil {
			kernels[j] = newFullKernel(t.basis, j, *l.kept)
			problem.Kernels[j], errs[j] = kernels[j].matrix(t.Built)
		}
	})
	if err := errors.Join(append(errs, ctx.Err())...); err != nil {
		return nil, err
	}
	goal.Gap *= 0.9 // leaves room for the rounding of the stored model
	x, err := problem.Solve(ctx, goal)
	if err != nil {
		return nil, err
	}
	return l.expand(kernels, x, batch, problem.Lambda)
}

// expand turns a solution into an ordinary model.
func (l *Learner) expand(kernels []*fullKernel, x *mkl.Expansion, batch mkl.Batch, lambda float64) (*Snapshot, error) {
	spec := &schemas.Basis{Fields: l.Fields, Inputs: l.Champion.basis.Inputs}
	var v []float32
	for j, k := range kernels {
		kernel, weights := k.expand(x.Alpha, x.Theta[j], x.Norms[j])
		spec.Kernels, v = append(spec.Kernels, kernel), append(v, weights...)
	}
	v = append(v, float32(x.Intercept))
	b, err := basis.New(spec)
	if err != nil {
		return nil, err
	}
	encoded, err := spec.Encode()
	if err != nil {
		return nil, err
	}
	// The objective is that of the model as stored, which scores in float32.
	c, loss := x.Certificate, l.Target.loss(0)
	c.Primal -= x.Risk
	for i, score := range b.Scores(*l.kept, b.Fold(v), nil) {
		value := loss.Value(batch.Labels[i:i+1], []float32{score}) / float64(batch.Rows)
		if batch.Weights != nil {
			value *= float64(batch.Weights[i])
		}
		c.Primal += value
	}
	u := l.update(b, schemas.BasisID(encoded), v, x.Eta)
	u.Lambda = lambda
	l.certify(u, c, batch.Rows)
	return &Snapshot{u, b, encoded, l}, nil
}
