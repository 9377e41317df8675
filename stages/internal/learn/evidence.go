package learn

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/packed"
	"github.com/etastream/etastream/internal/predict"
)

// Evidence is the newest rows, with the losses that the learner had on them before
// it trained on them.
type Evidence struct {
	Rows   encode.Rows
	Losses packed.Floats[float32]
}

const (
	evidenceRows = 512
	minEvidence  = 32
)

func (e *Evidence) add(rows encode.Rows, losses []float32) {
	rows = rows.Last(evidenceRows)
	e.Rows = e.Rows.Last(evidenceRows - rows.Len())
	e.Rows.Append(rows)
	e.Losses = slices.Concat(e.Losses[len(e.Losses)-(e.Rows.Len()-rows.Len()):], losses[len(losses)-rows.Len():])
}

// Verdict compares a candidate with the live model.
type Verdict struct {
	Rows            int
	Candidate, Live float64 // mean losses, with a label's deviation as the unit
	Worse           bool
}

// Compare judges the snapshot against the live model, on the newest rows that the
// live model has not trained on either. The candidate is clearly worse when its
// loss is higher by a quarter, and by three standard errors.
func (s *Snapshot) Compare(live *predict.Predictor) (v Verdict) {
	l := s.learner
	v.Rows = int(min(int64(len(l.Evidence.Losses)), l.Rows-live.Update.Rows))
	if v.Rows < minEvidence || !slices.Equal(live.Basis.Fields, l.Fields) || !slices.Equal(live.Update.Classes, l.Target.Classes) {
		return Verdict{}
	}
	rows := l.Evidence.Rows.Last(v.Rows)
	var scores []float32
	for i, score := range live.Rows(rows) {
		if l.Target.Classes == nil {
			score = (score - l.Target.Means[i%l.Target.Labels]) / l.Target.Scale
		}
		scores = append(scores, float32(score))
	}
	var squares float64
	n, own := float64(v.Rows), l.Evidence.Losses[len(l.Evidence.Losses)-v.Rows:]
	for i, loss := range l.losses(l.batch(l.Champion, rows, nil), scores) {
		v.Candidate, v.Live = v.Candidate+float64(own[i])/n, v.Live+float64(loss)/n
		squares += float64(own[i]-loss) * float64(own[i]-loss) / n
	}
	const negligible = 1e-4
	excess := v.Candidate - v.Live
	v.Worse = excess > v.Live/4+negligible && excess > 3*math.Sqrt(max(squares-excess*excess, 0)/n)
	return v
}
