package report

import (
	"cmp"
	_ "embed" // for the template
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
)

//go:embed html.tmpl
var htmlSource string

// The plotting area within a figure's view box, as html.tmpl draws it.
const plotLeft, plotRight, plotTop, plotBottom = 52, 308, 8, 152

type htmlPage struct {
	*schemas.Update
	Bars    []htmlBar
	Idle    []string
	Columns []string   // of the table of metrics
	Table   [][]string // each row led by the metric's name
	Figures []figure
	Legend  []line // of the outputs, where there are several
}

type htmlBar struct {
	Kernel       string
	Eta, Percent float64
}

// figure is a curve in the coordinates of its view box.
type figure struct {
	htmlBar
	Column, Note   string
	XTicks, YTicks []tick
	Rug            []float64
	Lines          []line
}

type line struct {
	Name, Points string
	Hue          int
}

// HTML writes a page that needs no other file and runs no script: a model's
// summary, η, metrics, and the curve of each active kernel that reads only one
// number or time.
func HTML(w io.Writer, p *predict.Predictor) error {
	u := p.Update
	page := htmlPage{Update: u}
	page.addMetrics()
	var active []int
	for j, eta := range u.Eta {
		if eta > 0 {
			active = append(active, j)
		} else {
			page.Idle = append(page.Idle, u.Kernels[j])
		}
	}
	slices.SortStableFunc(active, func(a, b int) int { return cmp.Compare(u.Eta[b], u.Eta[a]) })
	for _, j := range active {
		bar := htmlBar{u.Kernels[j], u.Eta[j], math.Ceil(1000*u.Eta[j]/u.Eta[active[0]]) / 10}
		page.Bars = append(page.Bars, bar)
		c, err := curveOf(p, j)
		if err != nil {
			return fmt.Errorf("kernel %q: %w", u.Kernels[j], err)
		}
		if c != nil {
			page.Figures = append(page.Figures, c.draw(bar, outputNames(u)))
		}
	}
	if len(page.Figures) > 0 && len(u.Intercept) > 1 {
		page.Legend = page.Figures[0].Lines
	}
	t, err := template.New("report").Funcs(template.FuncMap{"join": strings.Join, "value": func(v *float64) float64 { return *v }}).Parse(htmlSource)
	if err != nil {
		return err
	}
	var out strings.Builder
	if err := t.Execute(&out, page); err != nil {
		return err
	}
	_, err = io.WriteString(w, strings.ToValidUTF8(out.String(), "\uFFFD"))
	return err
}

func (p *htmlPage) addMetrics() {
	var columns []schemas.Metrics
	for i, m := range []schemas.Metrics{p.Metrics, p.Recent, p.Constant, p.Uniform} {
		if len(m) > 0 {
			columns, p.Columns = append(columns, m), append(p.Columns, []string{"model", "recently", "constant", "uniform η"}[i])
		}
	}
	for _, name := range MetricNames {
		if _, ok := p.Metrics[name]; !ok {
			continue
		}
		row := []string{name}
		for _, m := range columns {
			cell := "–"
			if v, ok := m[name]; ok {
				cell = fmt.Sprintf("%.4g", v)
			}
			row = append(row, cell)
		}
		p.Table = append(p.Table, row)
	}
}

func outputNames(u *schemas.Update) []string {
	if len(u.Classes) > 0 {
		return u.Classes[len(u.Classes)-len(u.Intercept):]
	}
	return u.Labels
}

func (c *curve) draw(bar htmlBar, outputs []string) figure {
	all := slices.Concat(c.y...)
	lo, hi := min(slices.Min(all), 0), max(slices.Max(all), 0)
	if lo == hi {
		lo, hi = -1, 1
	}
	x, y := scale(c.x[0], c.x[len(c.x)-1], plotLeft, plotRight), scale(lo, hi, plotBottom, plotTop)
	f := figure{htmlBar: bar, Column: c.column, Note: c.note}
	for _, t := range c.ticks {
		f.XTicks = append(f.XTicks, tick{x(t.At), t.Label})
	}
	for _, t := range roundTicks(lo, hi) {
		f.YTicks = append(f.YTicks, tick{y(t.At), t.Label})
	}
	for _, at := range c.rug {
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
