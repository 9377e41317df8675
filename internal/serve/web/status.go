package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

// maxBands is the number of kernels that the page has colours for.
const maxBands = 8

// status is what the page draws. It is no public format.
type status struct {
	Name             string             `json:"name"`
	Now              time.Time          `json:"now"`
	From             time.Time          `json:"from"` // where the charts begin
	Verdict          monitor.Verdict    `json:"verdict"`
	Troubles         []schemas.Trouble  `json:"troubles"` // as sentences
	Observed         time.Time          `json:"observed,omitzero"`
	Join             *schemas.Join      `json:"join"`
	Delays           string             `json:"delays"`
	Wait             string             `json:"wait"`
	Live             schemas.Metrics    `json:"live"` // under a hold
	Learner          schemas.Metrics    `json:"learner"`
	Rows             int64              `json:"rows"`
	RejectedRows     map[string]int64   `json:"rejectedRows"`
	RejectedMessages int64              `json:"rejectedMessages"`
	LostOffsets      int64              `json:"lostOffsets"`
	Skipped          int64              `json:"skipped"`
	Filtered         int64              `json:"filtered"`
	Columns          map[string]string  `json:"columns"`
	Missing          map[string]float64 `json:"missing"`
	Drifts           int                `json:"drifts"`
	Bases            int                `json:"bases"`
	GateHolds        int64              `json:"gateHolds"`
	Lag              map[int]int64      `json:"lag"`
	LabelLag         int64              `json:"labelLag"`

	Model   *schemas.Update  `json:"model"`
	Weights []monitor.Weight `json:"weights"`
	Metric  string           `json:"metric"` // the one that is charted

	Bands    []string           `json:"bands"` // the kernels that are charted
	Models   []modelPoint       `json:"models"`
	Progress []monitor.Progress `json:"progress"`
	Events   []report.Event     `json:"events"`
	Versions []report.Version   `json:"versions"`
}

type modelPoint struct {
	Time    time.Time          `json:"time"`
	Version int64              `json:"version"`
	Shares  []float64          `json:"shares"` // of η: each band's, and then the other kernels'
	Errors  map[string]float64 `json:"errors"`
}

// statusHandler takes the span of the charts from the parameter "last", a duration.
func statusHandler(m *monitor.Monitor) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		last, _ := time.ParseDuration(r.URL.Query().Get("last")) // anything else means all
		data, err := json.Marshal(newStatus(m, last))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(data) // fails only if the client has gone
	}
}

func newStatus(m *monitor.Monitor, last time.Duration) status {
	now, h := m.Status(), m.History()
	s := status{
		Name: now.Name, Now: time.Now(), From: now.Started, Verdict: now.Verdict, Observed: now.Observed,
		Troubles: now.Troubles, Missing: now.Missing, Join: now.Join, Live: now.Live, Learner: now.Learner,
		Rows: now.Rows, RejectedRows: now.RejectedRows, RejectedMessages: now.RejectedMessages, LostOffsets: now.LostOffsets,
		Skipped: now.Skipped, Filtered: now.Filtered, Columns: now.Columns, Drifts: now.Drifts, Bases: now.Bases, GateHolds: now.GateHolds,
		Lag: now.Lag, LabelLag: now.LabelLag, Events: h.Events, Versions: now.History,
	}
	if s.Join != nil {
		s.Delays, s.Wait = report.Delays(s.Join), report.Wait(s.Join)
	}
	for i, t := range s.Troubles {
		s.Troubles[i].Text = monitor.Sentence(t.Text)
	}
	if last > 0 && s.Now.Sub(s.From) > last {
		s.From = s.Now.Add(-last)
	}
	s.Progress = since(h.Progress, s.From, func(p monitor.Progress) time.Time { return p.Time })
	if p := m.Live.Get(); p != nil {
		s.Model = p.Update
		s.Weights = monitor.Weights(p.Update)
		s.Metric = cmp.Or(report.MainMetric(p.Update.Recent), report.MainMetric(s.Learner))
	}
	models := since(h.Models, s.From, func(m monitor.Model) time.Time { return m.Time })
	s.Bands = bands(models)
	for _, model := range models {
		s.Models = append(s.Models, s.point(model))
	}
	return s
}

// since drops the points before from, but for the last of them, which says what
// held at that time.
func since[T any](points []T, from time.Time, at func(T) time.Time) []T {
	i, _ := slices.BinarySearchFunc(points, from, func(p T, t time.Time) int { return at(p).Compare(t) })
	return points[max(i-1, 0):]
}

// bands picks the kernels that matter most, on average and now, in order of name
// so that they do not change places from one drawing to the next.
func bands(models []monitor.Model) []string {
	merit := map[string]float64{}
	for i, m := range models {
		weight := 1 / float64(len(models))
		if i == len(models)-1 {
			weight++
		}
		for _, w := range m.Heaviest {
			if w.Eta > 0 {
				merit[w.Kernel] += weight * w.Eta / m.Total
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(merit), func(a, b string) int { return cmp.Or(cmp.Compare(merit[b], merit[a]), cmp.Compare(a, b)) })
	names = names[:min(len(names), maxBands)]
	slices.Sort(names)
	return names
}

func (s *status) point(m monitor.Model) modelPoint {
	p := modelPoint{m.Time, m.Version, make([]float64, len(s.Bands)+1), map[string]float64{}}
	if m.Total > 0 {
		rest := 1.0
		for _, w := range m.Heaviest {
			if i := slices.Index(s.Bands, w.Kernel); i >= 0 {
				p.Shares[i] = w.Eta / m.Total
				rest -= p.Shares[i]
			}
		}
		p.Shares[len(s.Bands)] = max(rest, 0)
	}
	for who, metrics := range map[string]schemas.Metrics{"model": m.Recent, "constant": m.Constant, "uniform": m.Uniform, "learner": m.Learner} {
		if v, ok := metrics[s.Metric]; ok {
			p.Errors[who] = v
		}
	}
	return p
}
