package monitor

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
)

func TestHealth(t *testing.T) {
	lag := map[int]int64{0: 0}
	for name, c := range map[string]struct {
		each func(m *Monitor, second int, start time.Time)
		want string
	}{
		"idle topic":     {func(m *Monitor, _ int, _ time.Time) { m.Observe(Sample{Lag: lag, Fetched: time.Now()}) }, ""},
		"no partitions":  {func(m *Monitor, _ int, _ time.Time) { m.Observe(Sample{}) }, ""},
		"never started":  {func(*Monitor, int, time.Time) {}, "not finished starting"},
		"silent broker":  {func(m *Monitor, _ int, start time.Time) { m.Observe(Sample{Lag: lag, Fetched: start}) }, "broker has not answered"},
		"never answered": {func(m *Monitor, _ int, _ time.Time) { m.Observe(Sample{Lag: lag}) }, "broker has not answered"},
		"stalled loop": {func(m *Monitor, second int, _ time.Time) {
			if second == 0 {
				m.Observe(Sample{})
			}
		}, "stalled for 3m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, start := New("job"), time.Now()
				for second := range 180 {
					c.each(m, second, start)
					time.Sleep(time.Second)
					if problem := m.Status().Problem; problem != "" && second < 120 {
						t.Fatalf("after %d s: %s", second, problem)
					}
				}
				if got := m.Status().Problem; !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
					t.Errorf("problem %q, want %q", got, c.want)
				}
				m.Observe(Sample{Lag: lag, Fetched: time.Now()})
				if got := m.Status().Problem; got != "" {
					t.Errorf("after recovery: %s", got)
				}
			})
		})
	}
}

func TestTotalsNeverStepBackAndEventsComeOnce(t *testing.T) {
	m, rejected := New("job"), map[string]int64{"a": 5}
	m.Observe(Sample{Rows: 100, Drifts: 3, RejectedRows: rejected}) // restored, so no event
	m.Observe(Sample{Rows: 120, Drifts: 4, RejectedRows: rejected})
	rejected["a"] = 2
	m.Observe(Sample{Rows: 110, Drifts: 3, RejectedRows: rejected, Held: "gate"})
	if s := m.Status(); s.Rows != 120 || s.Drifts != 4 || s.RejectedRows["a"] != 5 {
		t.Errorf("totals stepped back: %+v", s.Sample)
	}
	m.Observe(Sample{Rows: 130, Drifts: 4, Bases: 1})
	var kinds []string
	for _, e := range m.History().Events {
		kinds = append(kinds, e.Kind)
	}
	if want := []string{"drift", "gate", "basis", "resume"}; !slices.Equal(kinds, want) {
		t.Errorf("events %v, want %v", kinds, want)
	}
}

func TestHistoryStaysSmallAndCoversAllAges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := New("job"), time.Now()
		for i := range 4000 {
			time.Sleep(5 * time.Second)
			m.Observe(Sample{Rows: int64(i), Drifts: i})
			m.Live.Set(&predict.Predictor{Update: &schemas.Update{Version: int64(i)}})
		}
		h := m.History()
		if len(h.Progress) != maxPoints || len(h.Models) != maxPoints || len(h.Events) != maxEvents {
			t.Fatalf("%d, %d and %d entries", len(h.Progress), len(h.Models), len(h.Events))
		}
		if h.Progress[0].Time.Sub(start) != 5*time.Second || h.Models[maxPoints-1].Version != 3999 {
			t.Error("the first or the last point is gone")
		}
		for i, p := range h.Progress[1:] {
			if hole, age := p.Time.Sub(h.Progress[i].Time), time.Since(p.Time); hole > 5*time.Second+age/20 {
				t.Errorf("a hole of %v at the age of %v", hole, age)
			}
		}
	})
}

func TestWatchCountsFromManyGoroutines(t *testing.T) {
	var out bytes.Buffer
	m := New("job")
	log := slog.New(m.Watch(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelError}))).With("k", 1).WithGroup("g")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			log.Info("quiet")
			log.Warn("quiet")
			log.Warn("quiet")
			log.Error("loud", "n", 2)
			m.Observe(Sample{RejectedRows: map[string]int64{"a": m.Status().RejectedRows["a"] + 1}})
		})
	}
	wg.Wait()
	if s := m.Status(); s.Warnings != 16 || s.Errors != 8 {
		t.Errorf("%d warnings and %d errors", s.Warnings, s.Errors)
	}
	if strings.Count(out.String(), "msg=loud k=1 g.n=2") != 8 || strings.Contains(out.String(), "quiet") {
		t.Errorf("log:\n%s", &out)
	}
}
