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

type htmlPage struct {
	*schemas.Update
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
func HTML(w io.Writer, p *predict.Predictor) error {
	u := p.Update
	page := htmlPage{Update: u, Names: Legend(u)}
	page.addMetrics()
	page.addBars()
	page.addFlagging()
	outputs, unit := u.Labels, "mean prediction"
	if len(u.Classes) > 0 {
		outputs, unit = u.Classes[max(len(u.Classes)-len(u.Intercept), 0):], map[bool]string{false: "mean score", true: "mean probability"}[predict.Probabilistic(u)]
	}
	if len(outputs) == 1 {
		unit += " of " + outputs[0]
	}
	for _, c := range curves(p) {
		page.Curves = append(page.Curves, c.draw(unit, outputs))
	}
	if len(page.Curves) > 0 && len(outputs) > 1 {
		page.Legend = page.Curves[0].Lines
	}
	t, err := template.New("report").Funcs(template.FuncMap{"join": strings.Join, "value": func(v *float64) float64 { return *v }, "percent": func(v float64) string { return fmt.Sprintf("%.3g%%", 100*v) }}).Parse(htmlSource)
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
			columns, p.Headings = append(columns, m), append(p.Headings, []string{"model", "recently", "constant", "uniform η"}[i])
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
	trade, calibration := &curve{title: "Precision against recall", unit: "recall", y: make([][]float64, 1)}, &curve{title: "Calibration", unit: "predicted probability", y: make([][]float64, 2)}
	for _, t := range p.Thresholds {
		trade.x, trade.y[0] = append(trade.x, t.Recall), append(trade.y[0], t.Precision)
	}
	for _, b := range p.Calibration {
		calibration.x, calibration.y[0], calibration.y[1] = append(calibration.x, b.Predicted), append(calibration.y[0], b.Observed), append(calibration.y[1], b.Predicted)
	}
	for i, c := range []*curve{trade, calibration} {
		if len(c.x) > 1 && slices.Min(c.x) < slices.Max(c.x) {
			c.ticks = roundTicks(slices.Min(c.x), slices.Max(c.x))
			p.Flagging = append(p.Flagging, c.draw([]string{"precision", "share that was positive; the straight line is ideal"}[i], []string{"model", "ideal"}))
		}
	}
}
