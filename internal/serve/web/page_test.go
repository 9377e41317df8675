package web

import (
	"fmt"
	"html"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/internal/testkit/testenv"
	"github.com/etastream/etastream/schemas"
)

const hostile = `</span><img src=x onerror="document.title='taken'"><script>alert(1)</script>`

// tenMinutes returns a job that has just run for that long, with a drift halfway.
func tenMinutes(t *testing.T, kernels []string, held string) (m *monitor.Monitor) {
	start := time.Now().Add(-10 * time.Minute)
	s := monitor.Sample{RejectedRows: map[string]int64{"no_label": 1234}, RejectedMessages: 2}
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(start))
		m = monitor.New(kernels[0])
		for i := range 120 {
			since := float64(i % 60)
			u := &schemas.Update{Version: int64(i + 1), Created: time.Now(), Labels: kernels[:1], Loss: "squared", Kernels: kernels}
			for j := range kernels {
				rank := float64((j + i/60*(len(kernels)-2)) % len(kernels))
				u.Eta = append(u.Eta, max(0, 0.5/(1+rank)-0.001)*(1+0.2*math.Sin(since/9+rank)))
			}
			u.Importance = map[string]float64{kernels[0]: 0.4, "rain": 0.1}
			u.Columns = map[string]schemas.Column{"rain": {Kind: schemas.Number, Missing: 0.25}}
			s.Join = &schemas.Join{Waiting: 4321, Matched: s.Rows, Delays: []int64{0, 0, 5}}
			for k := range 18 {
				u.Thresholds = append(u.Thresholds, schemas.Threshold{Threshold: float64(k+1) / 20, Precision: 0.000123, Recall: 0.5, Flagged: 0.125})
			}
			u.Recent = schemas.Metrics{"rmse": 0.2 + 3/(5+since)}
			u.RecentUniform = schemas.Metrics{"rmse": 0.4 + 4/(8+since)}
			u.RecentConstant = schemas.Metrics{"rmse": 1.1}
			m.Live.Set(&predict.Predictor{Update: u})
			s.Rows += int64(40_000 + 5000*math.Sin(since))
			s.Read += 1000
			s.Drifts, s.Bases, s.Lag, s.Fetched = i/60, i/70, map[int]int64{0: int64(90 / (1 + since))}, time.Now()
			s.History = append(s.History[max(0, len(s.History)-9):], report.Version{Version: u.Version, Created: u.Created, Rows: s.Rows, Recent: u.Recent})
			if i == 115 {
				s.Held = held
			}
			if s.Held != "" {
				s.Live, s.Learner = schemas.Metrics{"rmse": 0.75}, schemas.Metrics{"rmse": 0.875}
			}
			m.Observe(s)
			time.Sleep(5 * time.Second)
		}
	})
	go func() { // it stays alive for as long as the browser takes
		for ; t.Context().Err() == nil; time.Sleep(time.Second) {
			s.Fetched = time.Now()
			s.Rows++
			s.Read += 200
			m.Observe(s)
		}
	}()
	return m
}

func TestPage(t *testing.T) {
	many := []string{hostile, strings.Repeat("long ", 200), "\xff\u202Etxet"}
	for len(many) < 800 {
		many = append(many, fmt.Sprint("column ", len(many)))
	}
	for name, c := range map[string]struct {
		monitor *monitor.Monitor
		flags   []string
		want    map[string]int // how often the page has each
	}{
		"starting": {monitor.New("job"), nil, map[string]int{">starting<": 1, `class="stale"`: 1, "No model yet": 2, "<svg": 0}},
		"few": {tenMinutes(t, []string{"weather", "hour", "station"}, ""), nil, map[string]int{
			">healthy<": 1, `class="bar"`: 3, `class="band"`: 3, `class="stroke"`: 5, `class="mark"`: 4, "other kernels": 0,
			"<dd>v120</dd>": 1, ">live<": 1, "Drift detected": 1, "Basis changed": 1, "<td>1,234</td>": 1,
			"<td>4,321</td>": 1, "<td>25%</td>": 1, "50% within 4 seconds": 1, ">drift</text>": 2, `class="stale"`: 0,
		}},
		"many": {tenMinutes(t, many, "gate"), []string{"--blink-settings=preferredColorScheme=0"}, map[string]int{
			">held by gate<": 1, `class="bar"`: 800, `class="band"`: maxBands + 1, "499 of 800 active": 1, "<img": 1, "<script": 1,
			">" + html.EscapeString(hostile[:23]):  5, // title, heading, column, legend and bar
			"<dd>0.75</dd><dd>learner: 0.875</dd>": 1,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dom := testenv.Browse(t, serve(t, config.HTTP{}, c.monitor, defaultLimits), c.flags...)
			c.want["NaN"], c.want["undefined"] = 0, 0
			for part, want := range c.want {
				if got := strings.Count(dom, part); got != want {
					t.Errorf("the page has %q %d times, want %d", part, got, want)
				}
			}
		})
	}
}

func TestPageShowsEveryTrouble(t *testing.T) {
	m := monitor.New("job")
	s := monitor.Sample{LabelLag: 1001, Join: &schemas.Join{
		Matched: 1, Withheld: 1002, Late: 1003, Recovered: 1004, Corrected: 1005, Voided: 1006, Mistimed: 1007, LabelClock: 1.7e9,
		Unmatched: 1003 + 1008, Wait: 1800, DelayQuantiles: []float64{7200},
	},
		Troubles: []schemas.Trouble{
			{Kind: schemas.LabelsSilent, Grave: true, Text: "no label has come"},
			{Kind: schemas.LabelsRejected, Grave: true, Text: hostile},
			{Kind: schemas.LabelsLate, Text: "labels.wait is too short"},
		},
	}
	m.Observe(s)
	dom := testenv.Browse(t, serve(t, config.HTTP{}, m, defaultLimits))
	want := []string{
		`>No label has come.<`, `"labels_rejected">` + html.EscapeString(hostile[:23]), `"notice warn" data-kind="labels_late">labels.wait is too short.<`,
		"<img", "<dd>2023-11-14 22:13:20 UTC", "<dd>30 minutes</dd>", "<dd>50% within 2 hours</dd>", "<dd>1,001 messages</dd>",
	}
	for n := 2; n <= 8; n++ {
		want = append(want, fmt.Sprintf("<td>1,00%d</td>", n))
	}
	for _, part := range want {
		if got := strings.Count(dom, part); got != 1 {
			t.Errorf("the page has %q %d times", part, got)
		}
	}
}

func TestThePageOnAPhone(t *testing.T) {
	m := tenMinutes(t, []string{strings.Repeat("unbroken_", 12), "hour", "station"}, "rollback")
	tab := testenv.Open(t, serve(t, config.HTTP{}, m, defaultLimits), 360)
	tab.AwaitText("#notices", "A rollback is holding")
	tab.WantNoSpill()
	tab.Await(`thresholds.scrollHeight <= thresholds.clientHeight && thresholds.querySelectorAll("tr").length == 19`)

	tab.AwaitText("header", "UTC")
	tab.Await(`document.querySelector("#versions time").innerText == new Date(document.querySelector("#versions time").dateTime).toISOString().slice(11, 19)`)

	const hasTip = `document.querySelector(".tip") != null`
	for _, away := range []string{"#error", "#name"} {
		tab.Tap("#error")
		tab.Await(hasTip)
		tab.Tap(away)
		tab.Await("!(" + hasTip + ")")
	}

	// The rows go on rising, also in the tile whose figure is selected.
	for _, selected := range []string{"#notices p", "#tiles dd + dd", "#versions td", ".legend .name"} {
		before := tab.Eval(`getSelection().selectAllChildren(document.querySelector("` + selected + `")); getSelection().toString()`)
		polls := `performance.getEntriesByType("resource").filter((e) => e.name.includes("status.json")).length`
		tab.Await(fmt.Sprint(polls, " > ", tab.Eval(polls), " + 1"))
		if after := tab.Eval("getSelection().toString()"); before == "" || after != before {
			t.Errorf("in %s the selection %q has become %q", selected, before, after)
		}
	}
}

func TestStatusKeepsToTheSpan(t *testing.T) {
	m := tenMinutes(t, []string{"a", "b", "c"}, "")
	all, some := newStatus(m, time.Hour), newStatus(m, time.Minute)
	if len(all.Models) != 120 || len(some.Models) > 13 || some.Models[0].Time.After(some.From) {
		t.Errorf("%d models in all, and %d in the last minute", len(all.Models), len(some.Models))
	}
	r := call(t, "GET", serve(t, config.HTTP{}, m, defaultLimits), "")
	if got := r.header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") {
		t.Errorf("policy %q", got)
	}
}
