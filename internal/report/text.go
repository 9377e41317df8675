// Package report describes models to people and to scripts.
package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/etastream/etastream/schemas"
)

// MetricNames lists the metrics in the order in which they are shown.
var MetricNames = []string{"pinball_loss", "coverage", "poisson_deviance", "rmse", "mae", "error", "log_loss", "roc_auc", "average_precision"}

// metricHeadings name an update's Metrics, Recent, Constant and Uniform.
var metricHeadings = []string{"model", "recently", "constant", "uniform η"}

// Plain quotes a user's text if it could do more than show in a terminal.
func Plain(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// Predicted names what a model predicts.
func Predicted(u *schemas.Update) string {
	labels := strings.Join(u.Labels, ", ")
	if u.Quantile > 0 {
		return fmt.Sprintf("the %g quantile of %s", u.Quantile, labels)
	}
	return labels
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// Model writes a model's summary, its columns' importance, its η and its metrics, and then the troubles,
// and the versions of its job if it has one.
func Model(w io.Writer, u *schemas.Update, job *Job) {
	t := newTable(w)
	fmt.Fprintf(t, "version\t%d of lineage %s\n", u.Version, Plain(u.Lineage))
	if u.RollbackOf != 0 {
		fmt.Fprintf(t, "rollback of\tversion %d\n", u.RollbackOf)
	}
	fmt.Fprintf(t, "predicts\t%s, with %s loss\n", Plain(Predicted(u)), Plain(u.Loss))
	if len(u.Classes) > 0 {
		fmt.Fprintf(t, "classes\t%s\n", Plain(strings.Join(u.Classes, ", ")))
	}
	fmt.Fprintf(t, "rows\t%d, and %d rejected\n", u.Rows, u.RejectedRows)
	if u.Join != nil {
		for _, f := range joinFacts(u.Join) {
			fmt.Fprintf(t, "%s\t%s\n", f.Name, f.Text)
		}
	}
	fmt.Fprintf(t, "lambda\t%.3g\n", u.Lambda)
	if u.HalfLife > 0 {
		fmt.Fprintf(t, "half-life\t%g rows\n", u.HalfLife)
	}
	if u.Objective != nil && u.Gap != nil && int64(u.GapRows) == u.Rows { // on a sample, the gap is mostly the sample's noise
		fmt.Fprintf(t, "objective\t%.7g, duality gap %.2g, on all rows\n", *u.Objective, *u.Gap)
	}
	t.Flush()
	fmt.Fprintln(w)
	if len(u.Importance) > 0 {
		Importance(w, u)
		fmt.Fprintln(w)
	}
	kernelBars(w, u)
	if len(u.Metrics) > 0 {
		fmt.Fprintln(w)
		scored := "before training"
		if u.Join != nil {
			scored = "at the event's time"
		}
		metrics(w, scored, metricHeadings, u.Metrics, u.Recent, u.Constant, u.Uniform)
	}
	if len(u.Thresholds) > 0 && len(u.Classes) > 0 {
		fmt.Fprintln(w)
		thresholds(w, u)
	}
	for _, trouble := range Troubles(u, job) {
		fmt.Fprintf(w, "\n%s.\n", Trouble(trouble))
	}
	if job != nil { // last, where scripts look for the oldest version
		fmt.Fprintln(w)
		History(w, job)
	}
}

// kernelBars draws the active kernels' weights as bars, the heaviest first.
func kernelBars(w io.Writer, u *schemas.Update) {
	kernels, eta := u.Kernels, u.Eta
	var active []int
	for j := range eta {
		if eta[j] > 0 {
			active = append(active, j)
		}
	}
	slices.SortStableFunc(active, func(a, b int) int { return cmp.Compare(eta[b], eta[a]) })
	t := newTable(w)
	fmt.Fprintln(t, "kernel\tη")
	const shown = 20
	for _, j := range active[:min(len(active), shown)] {
		fmt.Fprintf(t, "%s\t%.4f  %s\n", Plain(kernels[j]), eta[j], Bar(eta[j]/eta[active[0]], 30))
	}
	if rest := len(active) - shown; rest > 0 {
		fmt.Fprintf(t, "(%d more)\tup to %.4f\n", rest, eta[active[shown]])
	}
	if idle := len(eta) - len(active); idle > 0 {
		fmt.Fprintf(t, "(%d more)\t0\n", idle)
	}
	t.Flush()
	for _, line := range Legend(u) {
		fmt.Fprintln(w, " ", line)
	}
}

// Bar draws a share of the given width, to an eighth of a character.
func Bar(share float64, width int) string {
	eighths := int(math.Ceil(max(0, min(1, share)) * float64(8*width)))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// Test writes test metrics, beside a baseline's if there are any.
func Test(w io.Writer, rows int, model, baseline schemas.Metrics) {
	fmt.Fprintln(w)
	metrics(w, fmt.Sprintf("on %d test rows", rows), []string{"model", "baseline"}, model, baseline)
}

func metrics(w io.Writer, title string, headings []string, columns ...schemas.Metrics) {
	t := newTable(w)
	line := func(first string, cell func(column int) string) {
		for c := range columns {
			if len(columns[c]) > 0 {
				first += "\t" + cell(c)
			}
		}
		fmt.Fprintln(t, first)
	}
	line(title, func(c int) string { return headings[c] })
	for _, name := range MetricNames {
		if _, ok := columns[0][name]; !ok {
			continue
		}
		line(name, func(c int) string {
			if v, ok := columns[c][name]; ok {
				return fmt.Sprintf("%.6g", v)
			}
			return "-"
		})
	}
	t.Flush()
}
