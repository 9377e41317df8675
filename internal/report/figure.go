package report

import (
	"fmt"
	"math"
	"slices"
)

// The plotting area within a figure's view box, as html.tmpl draws it.
const plotLeft, plotRight, plotTop, plotBottom = 52, 308, 8, 152

// figure is a curve in the coordinates of its view box.
type figure struct {
	Title, XUnit, YUnit string
	Through             string
	XTicks, YTicks      []tick
	Rug                 []float64
	Lines               []line
}

type line struct {
	Name, Points string
	Hue          int
}

type tick struct {
	At    float64
	Label string
}

// draw puts a curve on the scale that some share, itself among them.
func (c *curve) draw(yUnit string, outputs []string, scaled ...*curve) figure {
	var all []float64
	for _, other := range scaled {
		all = append(all, slices.Concat(other.y...)...)
	}
	lo, hi := slices.Min(all), slices.Max(all)
	if !(hi-lo > 1e-9*math.Abs(hi)) {
		lo, hi = lo-1-math.Abs(lo)/100, hi+1+math.Abs(hi)/100
	}
	x, y := scale(slices.Min(c.x), slices.Max(c.x), plotLeft, plotRight), scale(lo, hi, plotBottom, plotTop)
	f := figure{Title: c.title, XUnit: c.unit, YUnit: yUnit, Through: c.through}
	for _, t := range c.ticks {
		f.XTicks = append(f.XTicks, tick{x(t.At), t.Label})
	}
	for _, t := range roundTicks(lo, hi) {
		f.YTicks = append(f.YTicks, tick{y(t.At), t.Label})
	}
	for _, at := range c.x {
		f.Rug = append(f.Rug, x(at))
	}
	for k, values := range c.y {
		var points []byte
		for i, v := range values {
			points = fmt.Appendf(points, "%g,%g ", x(c.x[i]), y(v))
		}
		f.Lines = append(f.Lines, line{outputs[k], string(points), (220 + 360*k/len(c.y)) % 360})
	}
	return f
}

// scale maps lo..hi to from..to, rounding to a tenth.
func scale(lo, hi, from, to float64) func(float64) float64 {
	return func(v float64) float64 { return math.Round(10*(from+(to-from)*(v-lo)/(hi-lo))) / 10 }
}

// ticksOf marks each of a few whole values, and otherwise round numbers.
func ticksOf(x []float64) (ticks []tick) {
	const few = 7
	for _, v := range x {
		if len(x) > few || v != math.Trunc(v) || x[len(x)-1]-x[0] > 2*few {
			return roundTicks(slices.Min(x), slices.Max(x))
		}
		ticks = append(ticks, tick{v, fmt.Sprintf("%.0f", v)})
	}
	return ticks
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
		if v := (math.Ceil(lo/step)+float64(i))*step + 0; v <= hi {
			ticks = append(ticks, tick{v, fmt.Sprintf("%.*g", digits, v)})
		}
	}
	return ticks
}
