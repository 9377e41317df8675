package web

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/testkit/testenv"
	"github.com/etastream/etastream/schemas"
)

var quiet = slog.New(slog.DiscardHandler)

func serve(t *testing.T, cfg config.HTTP, m *monitor.Monitor, l limits) (url string) {
	t.Helper()
	cfg.Listen = "127.0.0.1:0"
	s, err := start(&config.Config{HTTP: cfg}, m, quiet, l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return "http://" + s.Addr()
}

type reply struct {
	status int
	header http.Header
	body   string
}

// call takes headers as names and values in turn.
func call(t *testing.T, method, url, body string, headers ...string) reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{resp.StatusCode, resp.Header, string(data)}
}

func (r reply) expect(t *testing.T, status int, parts ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("got %d %.300q, want %d", r.status, r.body, status)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			t.Errorf("got %.300q, want it to have %q", r.body, part)
		}
	}
}

func TestProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := monitor.New("job")
		get := func(predicts bool, path string) reply {
			h, err := routes(&config.Config{HTTP: config.HTTP{Predict: predicts}}, m, defaultLimits, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			w := httptest.NewRecorder()
			h.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
			return reply{status: w.Code, body: w.Body.String()}
		}
		get(false, "/healthz").expect(t, 200, "ok")
		get(false, "/readyz").expect(t, 503, "starting")
		m.Observe(monitor.Sample{})
		get(false, "/readyz").expect(t, 200, "ok")
		get(true, "/readyz").expect(t, 503, "no model")
		m.Live.Set(line(t))
		time.Sleep(monitor.StallTimeout + time.Second)
		get(true, "/healthz").expect(t, 503, "stalled for 2m1s")
		get(true, "/metrics").expect(t, 200, "etastream_healthy 0")
		get(true, "/readyz").expect(t, 200, "ok")
		get(true, "/livez").expect(t, 200, "ok")
		time.Sleep(10 * time.Minute)
		get(true, "/livez").expect(t, 503, "stalled")
	})
}

func TestMetrics(t *testing.T) {
	m, gap := monitor.New("job\xff"), 0.25
	url := serve(t, config.HTTP{Predict: true}, m, defaultLimits)
	if r := call(t, "GET", url+"/metrics", ""); strings.Contains(r.body, "etastream_rows_total") {
		t.Error("totals are served before they are known")
	}
	call(t, "POST", url+"/predict", "{}").expect(t, 503, "no model")
	slog.New(m.Watch(slog.DiscardHandler)).Error("oh")
	m.Observe(monitor.Sample{
		Rows: 10, RejectedRows: map[string]int64{"no_label": 2}, RejectedMessages: 3, LostOffsets: 4,
		Drifts: 5, Bases: 6, GateHolds: 7, Held: "gate", Lag: map[int]int64{3: 8},
		Columns: map[string]string{"tip": "new"}, Live: schemas.Metrics{"rmse": 3}, LabelLag: 11,
		Waiting: 12, Join: &schemas.Join{Waiting: 12, Matched: 13, Keys: 14, Delays: []int64{0, 5, 1}},
	})
	m.Live.Set(&predict.Predictor{Update: &schemas.Update{
		Version: 9, Created: time.Now().Add(-time.Hour),
		Kernels: []string{"a #3", "a", "a", "\xff", "\xfe", "\"\n"}, Eta: []float64{0.5, 0.25, 0.125, 0.1, 0.025, 0},
		Training: schemas.Training{
			Lambda: 0.5, Gap: &gap, Recent: schemas.Metrics{"rmse": 1}, RecentConstant: schemas.Metrics{"rmse": 2},
			Importance: map[string]float64{"rain": 0.75}, Columns: map[string]schemas.Column{"rain": {Missing: 0.125}},
		},
	}})
	r := call(t, "GET", url+"/metrics", "")
	for _, want := range []string{
		"rows_total 10", `rejected_rows_total{reason="no_label"} 2`, "rejected_messages_total 3", "lost_offsets_total 4",
		"drifts_total 5", "basis_changes_total 6", "gate_holds_total 7", `held{by="gate"} 1`, `held{by="rollback"} 0`,
		`lag_messages{partition="3"} 8`, "model_version 9", "model_age_seconds 36", "lambda 0.5", "window_gap 0.25",
		`eta{kernel="a"} 0.25`, `eta{kernel="a #3 #3"} 0.125`, `eta{kernel="�"} 0.1`, `eta{kernel="� #5"} 0.025`, `eta{kernel="\"\n"} 0`,
		`prediction_metric{metric="rmse",predictor="constant"} 2`, `log_records_total{level="error"} 1`,
		"waiting_events 12", `labels_total{outcome="matched"} 13`, "history_keys 14", `label_delay_seconds_bucket{le="2"} 5`, "label_lag_messages 11",
		`importance{column="rain"} 0.75`, `column_missing_share{column="rain"} 0.125`, `held_metric{metric="rmse",predictor="live"} 3`,
		`predict_duration_seconds_count{code="503"} 1`,
	} {
		r.expect(t, 200, "\n"+prefix+want)
	}
	doc, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "monitoring.md"))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, match := range regexp.MustCompile(`# TYPE etastream_(\w+)`).FindAllStringSubmatch(r.body, -1) {
		names = append(names, prefix+match[1])
		if !strings.Contains(string(doc), "| `"+match[1]+"` |") {
			t.Errorf("docs/monitoring.md lacks %s", match[1])
		}
	}
	testenv.Listing(t, "metrics.txt", names)
}

func TestTroublesShowInHealthAndMetrics(t *testing.T) {
	m := monitor.New("job")
	url := serve(t, config.HTTP{}, m, defaultLimits)
	late := schemas.Trouble{Kind: schemas.LabelsLate, Text: "raise labels.wait"}
	silent := schemas.Trouble{Kind: schemas.LabelsSilent, Grave: true, Text: "check labels.input"}
	for _, c := range []struct {
		troubles   []schemas.Trouble
		status     int
		body, tone string
	}{
		{[]schemas.Trouble{late}, 200, "ok\nWarning: raise labels.wait\n", "warn"},
		{[]schemas.Trouble{silent, late}, 503, "check labels.input\nWarning: raise labels.wait\n", "bad"},
		{nil, 200, "ok\n", "good"},
	} {
		m.Observe(monitor.Sample{Rows: 1, Troubles: c.troubles})
		r := call(t, "GET", url+"/healthz", "")
		if tone := m.Status().Verdict.Tone; r.status != c.status || r.body != c.body || tone != c.tone {
			t.Errorf("%v: got %d %q and the tone %s", c.troubles, r.status, r.body, tone)
		}
		call(t, "GET", url+"/livez", "").expect(t, 200, "ok")
		metrics := call(t, "GET", url+"/metrics", "")
		for _, trouble := range c.troubles {
			metrics.expect(t, 200, `etastream_trouble{kind="`+string(trouble.Kind)+`"} 1`)
		}
		zeros := regexp.MustCompile(`etastream_trouble\{.*\} 0`).FindAllString(metrics.body, -1)
		if len(zeros) != len(schemas.TroubleKinds)-len(c.troubles) {
			t.Errorf("%v: these are 0: %q", c.troubles, zeros)
		}
	}
}

func TestTheJoinsCountersNeverFall(t *testing.T) {
	m := monitor.New("job")
	m.Observe(monitor.Sample{Join: &schemas.Join{Matched: 20, Unmatched: 9, Late: 8, Expired: 7, Withheld: 6}})
	m.Observe(monitor.Sample{Join: &schemas.Join{
		Matched: 19, Unmatched: 5, Recovered: 5, Late: 4, Expired: 7, Withheld: 6, Corrected: 3, Voided: 2, Mistimed: 1, LabelClock: 99,
	}})
	r := call(t, "GET", serve(t, config.HTTP{}, m, defaultLimits)+"/metrics", "")
	for _, want := range []string{
		`labels_total{outcome="matched"} 20`, `labels_total{outcome="unmatched"} 10`, `labels_total{outcome="recovered"} 5`,
		`labels_total{outcome="expired"} 7`, `labels_total{outcome="corrected"} 3`, `labels_total{outcome="voided"} 2`,
		"late_labels_total 8", "withheld_events_total 6", "mistimed_rows_total 1", "label_clock_seconds 99",
	} {
		r.expect(t, 200, "\n"+prefix+want+"\n")
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	m := monitor.New("job")
	taken := strings.TrimPrefix(serve(t, config.HTTP{}, m, defaultLimits), "http://")
	for want, cfg := range map[string]config.HTTP{
		"http.listen":     {Listen: taken},
		"http.token_file": {Listen: "127.0.0.1:0", Predict: true, TokenFile: filepath.Join(t.TempDir(), "absent")},
	} {
		if _, err := Start(&config.Config{HTTP: cfg}, m, quiet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
