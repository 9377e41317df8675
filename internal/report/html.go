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

var htmlFuncs = template.FuncMap{
	"join":      strings.Join,
	"joinFacts": joinFacts,
	"trouble":   Trouble,
	"value":     func(v *float64) float64 { return *v },
	"percent":   func(v float64) string { return fmt.Sprintf("%.3g%%", 100*v) },
}

type htmlPage struct {
	*schemas.Update
	Troubles     []schemas.Trouble
	Inputs, Bars []htmlBar
	Idle, Names  []string
	Headings     []string   // of the table of metrics
	Table        [][]string // each row led by the metric's name
	Curves       []figure
	Flagging     []figure
	Legend       []line // of the outputs, where there are several
}

type htmlBar struct {
	Name           string
	Value, Percent float64
}

// HTML writes a page that needs no other file and runs no script: a model's summary, its
// columns' importance and curves, its thresholds and its η.
func HTML(w io.Writer, p *predict.Predictor, job *Job) error {
	u := p.Update
	page := htmlPage{Update: u, Names: Legend(u), Troubles: Troubles(u, job)}
	page.addMetrics()
	page.addBars()
	page.addFlagging()
	outputs, unit := u.Labels, "mean prediction"
	if len(u.Classes) > 0 {
		outputs = u.Classes[max(len(u.Classes)-len(u.Intercept), 0):]
		unit = "mean score"
		if predict.Probabilistic(u) {
			unit = "mean probability"
		}
	}
	if len(outputs) == 1 {
		unit += " of " + outputs[0]
	}
	all := curves(p)
	for _, c := range all {
		page.Curves = append(page.Curves, c.draw(unit, outputs, all...))
	}
	if len(page.Curves) > 0 && len(outputs) > 1 {
		page.Legend = page.Curves[0].Lines
	}
	t, err := template.New("report").Funcs(htmlFuncs).Parse(htmlSource)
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
			columns = append(columns, m)
			p.Headings = append(p.Headings, metricHeadings[i])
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

func (p *htmlPage) addBars() {
	for _, name := range ByImportance(p.Update) {
		p.Inputs = append(p.Inputs, htmlBar{Name: name, Value: p.Importance[name]})
	}
	for j, eta := range p.Eta {
		if eta > 0 {
			p.Bars = append(p.Bars, htmlBar{Name: p.Kernels[j], Value: eta})
		} else {
			p.Idle = append(p.Idle, p.Kernels[j])
		}
	}
	slices.SortStableFunc(p.Bars, func(a, b htmlBar) int { return cmp.Compare(b.Value, a.Value) })
	for _, bars := range [][]htmlBar{p.Inputs, p.Bars} {
		for i := 0; i < len(bars) && bars[i].Value > 0; i++ {
			bars[i].Percent = math.Ceil(1000*bars[i].Value/bars[0].Value) / 10
		}
	}
}

func (p *htmlPage) addFlagging() {
	var recall, precision []float64
	for _, t := range p.Thresholds {
		recall = append(recall, t.Recall)
		precision = append(precision, t.Precision)
	}
	p.addFlaggingCurve(&curve{title: "Precision against recall", unit: "recall", x: recall, y: [][]float64{precision}}, "precision")

	var predicted, observed []float64
	for _, b := range p.Calibration {
		predicted = append(predicted, b.Predicted)
		observed = append(observed, b.Observed)
	}
	calibration := &curve{title: "Calibration", unit: "predicted probability", x: predicted, y: [][]float64{observed, predicted}}
	p.addFlaggingCurve(calibration, "share that was positive; the straight line is ideal")
}

// addFlaggingCurve leaves out a curve that has no width.
func (p *htmlPage) addFlaggingCurve(c *curve, yUnit string) {
	if len(c.x) > 1 && slices.Min(c.x) < slices.Max(c.x) {
		c.ticks = roundTicks(slices.Min(c.x), slices.Max(c.x))
		p.Flagging = append(p.Flagging, c.draw(yUnit, []string{"model", "ideal"}, c))
	}
}
