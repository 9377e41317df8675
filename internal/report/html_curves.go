package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
)

const (
	curvePoints = 169 // one for each hour of a week, and its end
	day         = 24 * 60 * 60
)

// curve is what one kernel adds to the scores, as a function of its only column.
type curve struct {
	axis
	column string
	y      [][]float64 // by output, then as x
}

// axis is where a curve is drawn, in its column's units.
type axis struct {
	x     []float64
	ticks []tick
	rug   []float64 // where training rows were
	note  string
}

type tick struct {
	At    float64
	Label string
}

// curveOf returns nil unless kernel j reads one number or time, which varies.
func curveOf(p *predict.Predictor, j int) (*curve, error) {
	inputs := soleInputs(p.Basis.Basis, j)
	if inputs == nil {
		return nil, nil
	}
	f := inputs[0].Field
	c := &curve{column: p.Basis.Fields[f].Name}
	switch p.Basis.Fields[f].Kind {
	case schemas.Number:
		c.axis = numberAxis(inputs, &p.Basis.Kernels[j])
	case schemas.Time:
		c.axis = timeAxis(inputs, p.Update.Created)
	}
	if c.x == nil {
		return nil, nil
	}
	alone := *p.Update
	alone.Eta, alone.Intercept = make([]float64, len(alone.Eta)), make([]float64, len(alone.Intercept))
	alone.Eta[j] = p.Update.Eta[j]
	part, err := predict.New(p.Basis, &alone)
	if err != nil {
		return nil, err
	}
	rows := p.Basis.Layout.NewRows(len(c.x), 0)
	for i, x := range c.x {
		rows.Row(i)[p.Basis.Layout.Slots[f]] = x
	}
	c.y = make([][]float64, len(alone.Intercept))
	for i, score := range part.Rows(rows) {
		c.y[i%len(c.y)] = append(c.y[i%len(c.y)], score)
	}
	return c, nil
}

// soleInputs returns the inputs of kernel j, or nil unless all come from one field.
func soleInputs(b *schemas.Basis, j int) (inputs []schemas.Input) {
	k := &b.Kernels[j]
	if k.Hashed() {
		return nil
	}
	for _, i := range k.Columns {
		inputs = append(inputs, b.Inputs[i])
	}
	if len(k.Columns) == 0 {
		inputs = b.Inputs
	}
	if len(inputs) == 0 || slices.ContainsFunc(inputs, func(in schemas.Input) bool { return in.Field != inputs[0].Field }) {
		return nil
	}
	return inputs
}

// numberAxis spans what the basis remembers of a column: its quantiles, the
// landmarks, or failing those three deviations about the mean.
func numberAxis(inputs []schemas.Input, k *schemas.Kernel) (a axis) {
	var lo, hi float64
	for i, in := range inputs {
		switch {
		case in.Encoding == schemas.Curve:
			// A continuous column's outermost knots are its outliers, which would squeeze the rest.
			trim := len(in.X) / 12
			a.rug = in.X[trim : len(in.X)-trim]
		case in.Encoding == schemas.Scaled && in.Scale > 0:
			lo, hi = in.Center-3/in.Scale, in.Center+3/in.Scale
			for at := i; len(k.Projection) == 0 && at < len(k.Map.Landmarks); at += k.Map.Dim {
				a.rug = append(a.rug, in.Center+float64(k.Map.Landmarks[at])/in.Scale)
			}
		}
	}
	if len(a.rug) > 1 {
		lo, hi = slices.Min(a.rug), slices.Max(a.rug)
	}
	if !(lo < hi) || math.IsInf(hi-lo, 0) {
		return axis{}
	}
	a.x, a.ticks = floats.Span(make([]float64, curvePoints), lo, hi), roundTicks(lo, hi)
	return a
}

// timeAxis spans a day, a week or a year, around the time that the model was made.
func timeAxis(inputs []schemas.Input, created time.Time) (a axis) {
	var weekly, yearly, daily bool
	for _, in := range inputs {
		daily, weekly, yearly = daily || in.Period == day, weekly || in.Period == 7*day, yearly || in.Period > 7*day
	}
	start := created.UTC().Truncate(7 * day * time.Second) // a Monday
	steps, layout, at := 4, "15:04", func(i int) time.Time { return start.Add(time.Duration(6*i) * time.Hour) }
	switch {
	case weekly:
		steps, layout, at = 7, "Mon", func(i int) time.Time { return start.AddDate(0, 0, i) }
	case yearly && !daily:
		steps, layout, at = 6, "Jan", func(i int) time.Time { return time.Date(start.Year(), time.Month(1+2*i), 1, 0, 0, 0, 0, time.UTC) }
	case !daily:
		return axis{}
	}
	if yearly && (daily || weekly) {
		a.note = "from " + start.Format("2 January")
	}
	for i := range steps {
		a.ticks = append(a.ticks, tick{float64(at(i).Unix()), at(i).Format(layout)})
	}
	a.x = floats.Span(make([]float64, curvePoints), float64(at(0).Unix()), float64(at(steps).Unix()))
	return a
}

// roundTicks returns a few round numbers from lo to hi, spelled with as many
// digits as tell them apart.
func roundTicks(lo, hi float64) (ticks []tick) {
	step := math.Pow(10, math.Floor(math.Log10((hi-lo)/5)))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if (hi-lo)/(step*multiple) <= 5 {
			step *= multiple
			break
		}
	}
	digits := max(6, 2+int(math.Log10(max(-lo, hi)/step)))
	for i := range 6 {
		if v := (math.Ceil(lo/step) + float64(i)) * step; v <= hi {
			ticks = append(ticks, tick{v, fmt.Sprintf("%.*g", digits, v)})
		}
	}
	return ticks
}
