package learn

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/simd"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// Where labels are late, a row gets a forecast at its event's time: the model's scores,
// and then those of each member of the mixture. It is judged by that when its label comes.

// forecaster is the members' weights, folded.
type forecaster struct {
	folded simd.Matrix
	idle   []bool
	model  *predict.Predictor // of the mixture, once more than scores has been asked for
}

// Restart forgets all rows, to take them again with a history's features.
func (l *Learner) Restart(h *schemas.History) {
	spec, hooks := *l.spec, l.Hooks
	spec.History = h
	*l = *New(spec, l.log)
	l.Hooks = hooks
}

// Layout returns that of the rows that Forecast takes, or nil while there is no model.
func (l *Learner) Layout() *encode.Layout {
	if l.champion == nil {
		return nil
	}
	return l.champion.Design.Basis.Layout
}

// Outputs returns an update that says only what the scores mean.
func (l *Learner) Outputs() *schemas.Update { return l.outputs() }

// Room returns the number of rows, at the last of which the model may next change.
func (l *Learner) Room() int {
	if l.intake.Warming() {
		return l.intake.Ahead()
	}
	return max(l.BatchRows()-l.intake.Pending.Len(), 1)
}

// Upsets reports whether a label would change the model at once, as a new class does.
func (l *Learner) Upsets(label table.Cell) bool { return l.intake.Target.IsNew(label) }

// ForecastWidth returns the length of a row's forecast, or 0 while there is no model.
func (l *Learner) ForecastWidth() int {
	if l.champion == nil {
		return 0
	}
	return (1 + l.champion.Members()) * l.intake.Target.Outputs()
}

// Forecast returns each row's, in the labels' own units.
func (l *Learner) Forecast(rows encode.Rows) []float64 {
	b := l.champion.Design.Basis
	if l.forecaster == nil {
		weights, idle := l.champion.Learned()
		l.forecaster = &forecaster{folded: b.Fold(weights), idle: idle}
	}
	return l.intake.Target.Unscale(l.champion.Forecast(l.course(), b.Scores(rows, l.forecaster.folded, l.forecaster.idle)))
}

// Answer returns what the model says of rows whose forecasts have just been made.
func (l *Learner) Answer(rows encode.Rows, forecasts []float64, asks predict.Asks) (r predict.Result, err error) {
	r.Update = l.outputs()
	for forecast := range slices.Chunk(forecasts, l.ForecastWidth()) {
		r.Scores = append(r.Scores, forecast[:len(r.Update.Intercept)]...)
	}
	if d, f := l.champion.Design, l.forecaster; asks != (predict.Asks{}) && f.model == nil {
		f.model, err = predict.New(d.Basis, l.update(d.Basis, d.ID, l.champion.Weights(l.course()), slices.Repeat([]float64{1}, len(d.Basis.Groups))))
	}
	if asks == (predict.Asks{}) || err != nil {
		return r, err
	}
	return l.forecaster.model.Detail(rows, r.Scores, asks)
}

// AddLate is Add for rows that have forecasts, which forecast copies out if it has one that fits.
func (l *Learner) AddLate(b *table.Batch, source string, forecast func(dst []float64, row int) bool) (Outcome, error) {
	return l.add(b, source, func(row int) {
		at, width := len(l.said), l.ForecastWidth()
		if l.said = slices.Grow(l.said, width)[:at+width]; !forecast(l.said[at:], row) {
			clear(l.said[at:])
			l.said[at] = math.NaN()
		}
	})
}

// judge takes the forecasts of the next rows. If they are fit to judge by, the metrics,
// the mixture and the watch for drift get them. It returns their losses, if every row has one.
func (l *Learner) judge(rows encode.Rows, fit bool) (losses []float32) {
	t, width := &l.intake.Target, l.ForecastWidth()
	said := l.said[:min(len(l.said), rows.Len()*width)]
	if l.said = l.said[len(said):]; !fit || len(said) < rows.Len()*width {
		return nil
	}
	var scored []int
	k, scores := t.Outputs(), make([][]float32, 1+l.champion.Members())
	for i := range rows.Len() {
		if math.IsNaN(said[i*width]) {
			continue
		}
		scored = append(scored, i)
		for j, score := range said[i*width:][:width] {
			if t.Classes == nil {
				score = (score - t.Means[j%k]) / t.Scale
			}
			scores[j/k] = append(scores[j/k], float32(score))
		}
	}
	all := len(scored) == rows.Len()
	if len(scored) == 0 {
		return nil
	} else if !all {
		rows = rows.Pick(scored)
	}
	r := l.champion.Judge(l.course(), l.course().Batch(nil, rows, nil), scores[0], scores[1:])
	l.books.enter(l.intake, rows, t.Only(rows), r)
	if ago := l.detector.observe(r.Losses, r.Constant); ago > 0 {
		l.drift(max(ago-rows.Len(), 0))
	}
	if !all {
		return nil
	}
	return r.Losses
}
