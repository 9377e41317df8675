package report

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/testkit/assembletest"
	"github.com/etastream/etastream/schemas"
)

const hostileName = `"><script>alert(1)</script>` + "\xff"

// additive has linear kernels on a scaled number, a bent one, a time of day, a
// category and two columns together, and one that is idle.
func additive(t *testing.T) *predict.Predictor {
	b := &schemas.Basis{
		Fields: []schemas.Field{
			{Name: hostileName[:len(hostileName)-1], Kind: schemas.Number}, {Name: "bent", Kind: schemas.Number},
			{Name: "when", Kind: schemas.Time}, {Name: "shop", Kind: schemas.Category},
		},
		Inputs: []schemas.Input{
			{Field: 0, Encoding: schemas.Scaled, Center: 1.7e9, Scale: 0.5},
			{Field: 1, Encoding: schemas.Curve, X: []float64{10, 20, 50}, Y: []float64{-1, 0, 1}},
			{Field: 2, Encoding: schemas.Sine, Period: day, Scale: 1},
			{Field: 3, Encoding: schemas.Equals, Hash: 1, Scale: 1},
		},
	}
	u := &schemas.Update{Labels: []string{hostileName}, Lineage: hostileName, Loss: "squared", Intercept: []float64{100}, W: make([][][]float32, 1)}
	for _, columns := range [][]int{{0}, {1}, {2}, {3}, {0, 1}, {0}} {
		b.Kernels = append(b.Kernels, schemas.Kernel{Block: approx.Block{Map: approx.Identity(len(columns)), Columns: columns}})
		u.Kernels, u.Eta, u.W[0] = append(u.Kernels, "k"), append(u.Eta, 0.25), append(u.W[0], []float32{4, 4}[:len(columns)])
	}
	gap := 0.00125
	u.Eta[5], u.Gap, u.Metrics, u.Constant = 0, &gap, schemas.Metrics{"rmse": 1.5, "mae": 1}, schemas.Metrics{"rmse": 2.5}
	p, err := predict.Open(assembletest.Encode(t, b, u))
	if err != nil {
		t.Fatal(err)
	}
	p.Update.Kernels[0] = hostileName
	return p
}

func TestCurvesAreInTheColumnsUnits(t *testing.T) {
	p := additive(t)
	for j, want := range []struct {
		span float64
		f    func(x float64) float64
	}{
		{12, func(x float64) float64 { return x - 1.7e9 }},
		{40, func(x float64) float64 { return 2 * min((x-20)/10, (x-20)/30) }},
		{day, func(x float64) float64 { return 2 * math.Sin(2*math.Pi*x/day) }},
	} {
		c, err := curveOf(p, j)
		if err != nil || c == nil {
			t.Fatalf("kernel %d has no curve: %v", j, err)
		}
		if span := c.x[len(c.x)-1] - c.x[0]; math.Abs(span-want.span) > 1e-4 || len(c.ticks) < 2 || c.ticks[0].Label == c.ticks[1].Label {
			t.Errorf("kernel %d spans %g, with ticks %v", j, span, c.ticks)
		}
		for i, x := range c.x {
			if math.Abs(c.y[0][i]-want.f(x)) > 1e-4 {
				t.Fatalf("kernel %d at %g: got %g, want %g", j, x, c.y[0][i], want.f(x))
			}
		}
	}
}

func TestHTML(t *testing.T) {
	var out strings.Builder
	if err := HTML(&out, additive(t)); err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]int{
		"<figure>": 3, "<polyline": 3, "5 of 6 active": 1, "<td>1.5</td><td>2.5</td>": 1, "0.0013, on": 1, ">06:00<": 1,
		"<bdi>&#34;&gt;&lt;script&gt;": 4, "<script": 0, "\xff": 0, "NaN": 0, "ZgotmplZ": 0, "http:": 0, "https:": 0,
	} {
		if got := strings.Count(out.String(), part); got != want {
			t.Errorf("the report has %q %d times, want %d", part, got, want)
		}
	}
}

func TestHistory(t *testing.T) {
	at := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
	var out strings.Builder
	History(&out, &Job{Held: "rollback", History: []Version{
		{Version: 8, Created: at, Rows: 100},
		{Version: 9, Created: at, Rows: 2000, Recent: schemas.Metrics{"mae": 1, "rmse": 1.25}},
		{Version: 10, Created: at, Rows: 100, RollbackOf: 8},
	}})
	want := `version             created               rows  recent rmse
10 (rollback of 8)  2025-03-01T12:00:00Z  100   -
9                   2025-03-01T12:00:00Z  2000  1.25
8                   2025-03-01T12:00:00Z  100   -

A rollback is holding newer models back until 'pipeline resume'.
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}
