package learn

import (
	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/packed"
	"github.com/etastream/etastream/internal/num/simd"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn/intake"
	"github.com/etastream/etastream/stages/internal/learn/race"
)

// Forecaster is a view of a learner's current model, for rows whose labels are yet to
// come. A row's forecast is the model's scores, and then those of each member of the
// mixture. The view is valid as long as the learner, and is not safe for use beside it.
type Forecaster struct{ l *Learner }

// Forecaster returns the view.
func (l *Learner) Forecaster() Forecaster { return Forecaster{l} }

// Layout returns that of the rows that Forecast takes, or nil while there is no model.
func (f Forecaster) Layout() *encode.Layout {
	if f.l.model.champion == nil {
		return nil
	}
	return f.l.model.champion.Design.Basis.Layout
}

// Outputs returns an update that says only what the scores mean.
func (f Forecaster) Outputs() *schemas.Update { return f.l.model.outputs() }

// Width returns the length of a row's forecast, or 0 while there is no model.
func (f Forecaster) Width() int { return f.l.model.forecastWidth() }

// Room returns the number of rows, at the last of which the model may next change.
func (f Forecaster) Room() int {
	if f.l.intake.Warming() {
		return f.l.intake.Ahead()
	}
	return max(f.l.BatchRows()-f.l.intake.Pending.Len(), 1)
}

// IsNewClass reports whether a label would add a class, which changes the model at once.
func (f Forecaster) IsNewClass(label table.Cell) bool { return f.l.intake.Target.IsNew(label) }

// Forecast returns each row's, in the labels' own units.
func (f Forecaster) Forecast(rows encode.Rows) []float64 { return f.Outlook().Forecast(rows) }

// Outlook returns the current model, or nil while there is none. It is the same pointer until the model changes.
func (f Forecaster) Outlook() *Outlook {
	m := f.l.model
	if m.outlook == nil && m.champion != nil {
		weights, idle := m.champion.Learned()
		m.outlook = &Outlook{
			Basis: m.champion.Design.Basis, Weights: weights, Idle: idle,
			Blend: m.champion.Blend(m.course()), Units: m.intake.Target.Unscaling(),
		}
	}
	return m.outlook
}

// Outlook is all that forecasts are made from, as it was at one step. Another worker can be sent it, with its basis.
type Outlook struct {
	Basis   *basis.Basis           `cbor:"-"`
	Weights packed.Floats[float32] // of the members
	Idle    []bool                 // the kernels that none of them uses
	Blend   race.Blend
	Units   intake.Unscaling

	folded *simd.Matrix // the weights in the form that scores rows, once one has been
}

// Forecast is [Forecaster.Forecast].
func (o *Outlook) Forecast(rows encode.Rows) []float64 {
	if o.folded == nil {
		o.folded = new(o.Basis.Fold(o.Weights))
	}
	return o.Units.Apply(o.Blend.Forecast(o.Basis.Scores(rows, *o.folded, o.Idle)))
}
