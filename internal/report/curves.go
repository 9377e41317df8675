package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
)

const hour, day = 3600, 86400

// curve is the mean prediction for the reference rows, with one field set to each of some values.
type curve struct {
	title, unit string
	x           []float64
	ticks       []tick
	y           [][]float64 // by output, then as x
	through     string      // what the field mostly acts through, if not by itself
	reach       float64     // how far it moves a typical row
}

// curves returns those of the numbers and times that move the prediction most.
func curves(p *predict.Predictor) (all []*curve) {
	const tried, shown = 96, 24
	fields := make([]int, len(p.Basis.Fields))
	for f := range fields {
		fields[f] = f
	}
	rise := func(f int) float64 { return p.Update.Importance[p.Basis.Fields[f].Name] }
	slices.SortStableFunc(fields, func(a, b int) int { return cmp.Compare(rise(b), rise(a)) })
	for _, f := range fields[:min(len(fields), tried)] {
		field := p.Basis.Fields[f]
		if field.Kind != schemas.Number && field.Kind != schemas.Time {
			continue
		}
		values := slices.DeleteFunc(p.Basis.Typical.Slot(p.Basis.Layout.Slots[f]), func(v float64) bool { return v*0 != 0 })
		// along sets what part takes from a value to each of those that occur.
		along := func(unit string, part func(float64) float64, scale float64) *curve {
			c := &curve{title: field.Name, unit: unit, x: occurring(values, part)}
			var each effects
			for _, x := range c.x {
				scores := p.Explainer.Dependence(f, func(v float64) float64 {
					if field.Kind == schemas.Number {
						return x
					}
					return v + scale*(x-part(v))
				})
				c.add(p.Update, scores)
				each = append(each, scores)
			}
			if len(c.x) > 1 {
				c.reach, c.through = each.judge(p, f)
				c.ticks = ticksOf(c.x)
				all = append(all, c)
			}
			return c
		}
		if field.Kind == schemas.Number {
			along(unitOf(p, field), func(v float64) float64 { return v }, 1)
			continue
		}
		along("hour of the day", func(v float64) float64 { return math.Floor(v/hour) - 24*math.Floor(v/day) }, hour)
		week := along("day of the week", func(v float64) float64 { return math.Floor(v/day) + 3 - 7*math.Floor((v/day+3)/7) }, day)
		for i, t := range week.ticks {
			week.ticks[i].Label = strings.Fields("Mon Tue Wed Thu Fri Sat Sun")[int(t.At)]
		}
	}
	slices.SortStableFunc(all, func(a, b *curve) int { return cmp.Compare(b.reach, a.reach) })
	for _, c := range all {
		if c.reach < all[0].reach/5 { // so there is little to hide
			c.through = ""
		}
	}
	return all[:min(len(all), shown)]
}

func unitOf(p *predict.Predictor, f schemas.Field) string {
	if f.Feature == 0 {
		return f.Name
	}
	feature := p.Basis.History.Features[f.Feature-1]
	if feature.Centered {
		return "mean label, less the stream's"
	}
	return map[schemas.Statistic]string{
		schemas.MeanLabel:   "mean label",
		schemas.Count:       "ln(1 + events)",
		schemas.Waiting:     "ln(1 + events)",
		schemas.LastLabel:   "last label",
		schemas.AgainstLast: "(x − last) / (|x| + |last|)",
		schemas.Since:       "ln(1 + seconds)",
		schemas.Relative:    "(x − mean) / (|x| + |mean|)",
	}[feature.Statistic]
}

// occurring returns the distinct parts of the values, or some of them.
func occurring(values []float64, part func(float64) float64) (x []float64) {
	const most = 32
	for _, v := range values {
		x = append(x, part(v))
	}
	slices.Sort(x)
	if distinct := slices.Compact(slices.Clone(x)); len(distinct) <= most {
		return distinct
	}
	for i := range most {
		x[i] = x[i*(len(x)-1)/(most-1)]
	}
	return slices.Compact(x[:most])
}

// add appends the mean of some scores, or of the values or probabilities that they predict.
func (c *curve) add(u *schemas.Update, scores []float64) {
	k := len(u.Intercept)
	means, odds := make([]float64, k), make([]float64, len(u.Classes))
	for row := range slices.Chunk(predict.Values(u.Loss, scores), k) {
		if predict.Probabilistic(u) {
			predict.Probabilities(odds, row)
			row = odds[len(odds)-k:]
		}
		for j, v := range row {
			means[j] += v * float64(k) / float64(len(scores))
		}
	}
	c.y = append(c.y, make([][]float64, k-len(c.y))...)
	for j, mean := range means {
		c.y[j] = append(c.y[j], mean)
	}
}
