package web

import (
	"context"
	"flag"
	"fmt"
	"html"
	"math"
	"os"
	"os/exec"
	"path/filepath"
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

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `directory`")

const hostile = `</span><img src=x onerror="document.title='taken'"><script>alert(1)</script>`

// browse returns the page as Chromium has drawn it, having seen no complaint in its console.
func browse(t *testing.T, url string, flags ...string) string {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		testenv.Missing(t, "chromium on PATH")
	}
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+t.TempDir(),
		"--enable-logging=stderr", "--virtual-time-budget=1500", "--hide-scrollbars", "--window-size=1360,1080", "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	if *screenshots != "" {
		flags = append(flags, "--screenshot="+filepath.Join(*screenshots, filepath.Base(t.Name())+".png"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	cmd := exec.CommandContext(ctx, chromium, append(flags, url)...)
	cmd.Stderr = &log
	dom, err := cmd.Output()
	if err != nil || strings.Contains(log.String(), ":CONSOLE") {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	return string(dom)
}

// tenMinutes returns a job that has just run for that long, with a drift halfway.
func tenMinutes(t *testing.T, kernels []string, held string) (m *monitor.Monitor) {
	start := time.Now().Add(-10 * time.Minute)
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(start))
		m = monitor.New(kernels[0])
		s := monitor.Sample{RejectedRows: map[string]int64{"no_label": 1234}, RejectedMessages: 2}
		for i := range 120 {
			since := float64(i % 60)
			u := &schemas.Update{Version: int64(i + 1), Created: time.Now(), Labels: kernels[:1], Loss: "squared", Kernels: kernels}
			for j := range kernels {
				rank := float64((j + i/60*(len(kernels)-2)) % len(kernels))
				u.Eta = append(u.Eta, max(0, 0.5/(1+rank)-0.001)*(1+0.2*math.Sin(since/9+rank)))
			}
			u.Recent, u.RecentUniform, u.RecentConstant = schemas.Metrics{"rmse": 0.2 + 3/(5+since)}, schemas.Metrics{"rmse": 0.4 + 4/(8+since)}, schemas.Metrics{"rmse": 1.1}
			m.Live.Set(&predict.Predictor{Update: u})
			s.Rows += int64(40_000 + 5000*math.Sin(since))
			s.Drifts, s.Bases, s.Lag, s.Fetched = i/60, i/70, map[int]int64{0: int64(90 / (1 + since))}, time.Now()
			s.History = append(s.History[max(0, len(s.History)-9):], report.Version{Version: u.Version, Created: u.Created, Rows: s.Rows, Recent: u.Recent})
			if i == 115 {
				s.Held = held
			}
			m.Observe(s)
			time.Sleep(5 * time.Second)
		}
	})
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
		"starting": {monitor.New("job"), nil, map[string]int{">starting<": 1, "No model yet": 2, "<svg": 0}},
		"few": {tenMinutes(t, []string{"weather", "hour", "station"}, ""), nil, map[string]int{
			">healthy<": 1, `class="bar"`: 3, `class="band"`: 3, `class="stroke"`: 5, `class="mark"`: 4, "other kernels": 0,
			"<dd>v120</dd>": 1, ">live<": 1, "Drift detected": 1, "Basis changed": 1, "<td>1,234</td>": 1,
		}},
		"many": {tenMinutes(t, many, "gate"), []string{"--blink-settings=preferredColorScheme=0"}, map[string]int{
			">held by gate<": 1, `class="bar"`: 800, `class="band"`: maxBands + 1, "499 of 800 active": 1, "<img": 1, "<script": 1,
			">" + html.EscapeString(hostile[:23]): 4, // title, heading, legend and bar
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dom := browse(t, serve(t, config.HTTP{}, c.monitor, defaultLimits), c.flags...)
			c.want["NaN"], c.want["undefined"] = 0, 0
			for part, want := range c.want {
				if got := strings.Count(dom, part); got != want {
					t.Errorf("the page has %q %d times, want %d", part, got, want)
				}
			}
		})
	}
}

func TestStatusKeepsToTheSpan(t *testing.T) {
	m := tenMinutes(t, []string{"a", "b", "c"}, "")
	if all, some := newStatus(m, time.Hour), newStatus(m, time.Minute); len(all.Models) != 120 || len(some.Models) > 13 || some.Models[0].Time.After(some.From) {
		t.Errorf("%d models in all, and %d in the last minute", len(all.Models), len(some.Models))
	}
	r := call(t, "GET", serve(t, config.HTTP{}, m, defaultLimits), "")
	if got := r.header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") {
		t.Errorf("policy %q", got)
	}
}
