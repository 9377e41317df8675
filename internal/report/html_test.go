package report

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/testkit/assembletest"
	"github.com/etastream/etastream/internal/testkit/testenv"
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
	rows := encode.Rows{Width: 4}
	for i := range 24 {
		rows.Values = append(rows.Values, 1.7e9+float64(i%3), float64(10+10*(i%4)), float64(i*hour), 2)
	}
	b.Reference = basis.Refer(&encode.Layout{Width: 4}, rows)
	u := &schemas.Update{Labels: []string{hostileName}, Lineage: hostileName, Loss: "squared", Intercept: []float64{100}, W: make([][][]float32, 1)}
	for _, columns := range [][]int{{0}, {1}, {2}, {3}, {0, 1}, {0}} {
		b.Kernels = append(b.Kernels, schemas.Kernel{Block: approx.Block{Map: approx.Identity(len(columns)), Columns: columns}})
		u.Kernels = append(u.Kernels, "k")
		u.Eta = append(u.Eta, 0.25)
		u.W[0] = append(u.W[0], []float32{4, 4}[:len(columns)])
	}
	gap := 0.00125
	u.Objective, u.Importance = &gap, map[string]float64{"bent": 2, hostileName[:len(hostileName)-1]: 1}
	u.Eta[5], u.Gap, u.Metrics, u.Constant = 0, &gap, schemas.Metrics{"rmse": 1.5, "mae": 1}, schemas.Metrics{"rmse": 2.5}
	p, err := predict.Open(assembletest.Encode(t, b, u))
	if err != nil {
		t.Fatal(err)
	}
	p.Update.Kernels[0] = hostileName
	return p
}

// The first two columns also count through the kernel that they share.
func TestCurvesGoThroughTheWholeModelInTheColumnsUnits(t *testing.T) {
	all := curves(additive(t))
	for i, want := range []struct {
		points int
		f      func(x float64) float64
	}{
		{4, func(x float64) float64 { return 102 + 4*min((x-20)/10, (x-20)/30) }},
		{3, func(x float64) float64 { return 100 + 2*(x-1.7e9) }},
		{24, func(x float64) float64 { return 102 + 2*math.Sin(2*math.Pi*x/24) }},
	} {
		at := slices.IndexFunc(all, func(c *curve) bool { return len(c.x) == want.points })
		if at < 0 || len(all) != 3 {
			t.Fatalf("curve %d is not among the %d", i, len(all))
		}
		for k, x := range all[at].x {
			if got := all[at].y[0][k]; !(math.Abs(got-want.f(x)) <= 1e-4) {
				t.Errorf("%s at %g: got %g, want %g", all[at].title, x, got, want.f(x))
			}
		}
	}
}

func TestHTML(t *testing.T) {
	var out strings.Builder
	if err := HTML(&out, additive(t), nil); err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]int{
		"<figure>": 3, "<polyline": 3, "5 of 6 active": 1, "<td>1.5</td><td>2.5</td>": 1, "gap of 0.0013": 1, ">hour of the day<": 1,
		"<bdi>&#34;&gt;&lt;script&gt;": 5, "<script": 0, "\xff": 0, "NaN": 0, "ZgotmplZ": 0, "http:": 0, "https:": 0,
	} {
		if got := strings.Count(out.String(), part); got != want {
			t.Errorf("the report has %q %d times, want %d", part, got, want)
		}
	}
}

// product has x·z + w/4, on a grid on which x and z are as often below zero as above.
func product(t *testing.T) *predict.Predictor {
	b := &schemas.Basis{}
	for f, name := range []string{"x", "z", "w"} {
		b.Fields = append(b.Fields, schemas.Field{Name: name, Kind: schemas.Number})
		b.Inputs = append(b.Inputs, schemas.Input{Field: f, Encoding: schemas.Scaled, Scale: 1})
	}
	rows := encode.Rows{Width: 3}
	for i := range 64 {
		rows.Values = append(rows.Values, float64(i%4)-1.5, float64(i/4%4)-1.5, float64(i/16))
	}
	b.Reference = basis.Refer(&encode.Layout{Width: 3}, rows)
	// (1 + x + z)² + (1 − x − z)² − (1 + x − z)² − (1 − x + z)² is 8·x·z.
	squares := &approx.Map{
		Kernel: approx.Kernel{Type: approx.Polynomial, Degree: 2}, Dim: 2, Rank: 4, Scale: 1,
		Landmarks: []float32{1, 1, -1, -1, 1, -1, -1, 1},
	}
	b.Kernels = []schemas.Kernel{
		{Block: approx.Block{Map: squares, Columns: []int{0, 1}}}, {Block: approx.Block{Map: approx.Identity(1), Columns: []int{2}}},
	}
	u := &schemas.Update{Labels: []string{"y"}, Loss: "squared", Intercept: []float64{0}, Kernels: []string{"xz", "w"}, Eta: []float64{1, 1}}
	u.W = [][][]float32{{{0.125, 0.125, -0.125, -0.125}, {0.25}}}
	p, err := predict.Open(assembletest.Encode(t, b, u))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAFlatCurveSaysWhatItsColumnActsThrough(t *testing.T) {
	var got []string
	all := curves(product(t))
	for _, c := range all {
		got = append(got, c.title+":"+c.through)
		if ticks := c.draw("", []string{"y"}, all...).YTicks; !slices.Equal(ticks, all[0].draw("", []string{"y"}, all...).YTicks) {
			t.Errorf("%s has a scale of its own: %v", c.title, ticks)
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{"w:", "x:z", "z:x"}) {
		t.Errorf("the curves are %q", got)
	}
}

func TestTheReportFitsAPhoneWithItsThresholdsFirst(t *testing.T) {
	p := additive(t)
	u, long := p.Update, schemas.Metrics{"average_precision": 0.0001234, "poisson_deviance": 1.234e+06}
	u.Metrics, u.Recent, u.Constant, u.Uniform = long, long, long, long
	u.Join, u.NoBetterThanConstant = &schemas.Join{Matched: 123456789, Wait: 60}, true
	u.Thresholds = []schemas.Threshold{{Threshold: 0.001, Precision: 0.000123, Recall: 1, Flagged: 0.999}, {Threshold: 0.5, Recall: 0.1}}
	var out strings.Builder
	if err := HTML(&out, p, nil); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, out.String()) }))
	defer server.Close()
	tab := testenv.Open(t, server.URL, 360)
	tab.AwaitText(".trouble", "no better than a constant")
	tab.AwaitText("h2", "Thresholds")
	tab.WantNoSpill()
}

func TestHistory(t *testing.T) {
	at := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
	var out strings.Builder
	History(&out, &Job{History: []Version{
		{Version: 8, Created: at, Rows: 100},
		{Version: 9, Created: at, Rows: 2000, Recent: schemas.Metrics{"mae": 1, "rmse": 1.25}},
		{Version: 10, Created: at, Rows: 100, RollbackOf: 8},
	}})
	want := `version             created               rows  recent rmse
10 (rollback of 8)  2025-03-01T12:00:00Z  100   -
9                   2025-03-01T12:00:00Z  2000  1.25
8                   2025-03-01T12:00:00Z  100   -
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}
