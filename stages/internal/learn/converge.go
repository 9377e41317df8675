package learn

import (
	"context"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/mkl"
)

// Keep makes the learner hold on to every row, and to its first basis, so that
// it can solve the problem on all of them afterwards. Call it before any Add.
func (l *Learner) Keep() { l.kept = &encode.Rows{} }

// Converge goes on from the streamed model with passes over the kept rows.
func (l *Learner) Converge(ctx context.Context, goal mkl.Goal) (*Snapshot, error) {
	if err := l.Flush(); err != nil {
		return nil, err
	}
	r := l.Champion.leader()
	r.HalfLife = 0
	s := l.solvers(l.Champion, []*racer{r})[0]
	certificate, err := s.Minimize(ctx, l.wholeBatch(*l.kept), goal)
	return l.snapshot(s, certificate, l.kept.Len()), err
}

// Kept returns the rows that were kept, and the basis.
func (l *Learner) Kept() (*basis.Basis, encode.Rows, error) {
	if err := l.Flush(); err != nil {
		return nil, encode.Rows{}, err
	}
	return l.Champion.basis, *l.kept, nil
}
