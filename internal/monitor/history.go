package monitor

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

const (
	maxPoints  = 400
	maxEvents  = 200
	maxWeights = 24
)

// History lists the past, oldest first. Points thin out with age.
type History struct {
	Progress []Progress
	Models   []Model
	Events   []report.Event // the newest ones
}

// Progress is how far the job had come at one moment.
type Progress struct {
	Time time.Time `json:"time"`
	Rows int64     `json:"rows"`
	Lag  int64     `json:"lag"`
}

// Model is what is remembered of a model that was live from Time on.
type Model struct {
	Time    time.Time
	Version int64
	// Heaviest holds the largest η in falling order, and Total is the sum of all.
	Heaviest                           []Weight
	Total                              float64
	Recent, Constant, Uniform, Learner schemas.Metrics
}

// Weight is one kernel's η.
type Weight struct {
	Kernel string  `json:"kernel"`
	Eta    float64 `json:"eta"`
}

// Weights returns the η of a model's kernels, the heaviest first. Their names are
// made distinct and valid UTF-8, as Prometheus labels must be.
func Weights(u *schemas.Update) []Weight {
	weights, taken := make([]Weight, len(u.Eta)), map[string]bool{}
	for j, eta := range u.Eta {
		name := strings.ToValidUTF8(u.Kernels[j], "\uFFFD")
		for taken[name] {
			name += " #" + strconv.Itoa(j+1)
		}
		weights[j] = Weight{name, eta}
		taken[name] = true
	}
	slices.SortStableFunc(weights, func(a, b Weight) int { return cmp.Compare(b.Eta, a.Eta) })
	return weights
}

func (h *History) addProgress(now time.Time, s Sample) {
	if n := len(h.Progress); n > 0 && now.Sub(h.Progress[n-1].Time) < time.Second {
		return
	}
	p := Progress{Time: now, Rows: s.Rows}
	if n := len(h.Models); n > 0 && len(s.Learner) > 0 {
		m := h.Models[n-1]
		m.Time, m.Recent, m.Learner, m.Uniform = now, s.Live, s.Learner, nil
		h.Models = thin(append(h.Models, m), func(m Model) time.Time { return m.Time })
	}
	for _, lag := range s.Lag {
		p.Lag += lag
	}
	h.Progress = thin(append(h.Progress, p), func(p Progress) time.Time { return p.Time })
}

func (h *History) addModel(now time.Time, u *schemas.Update) {
	weights := Weights(u)
	m := Model{
		Time: now, Version: u.Version, Heaviest: slices.Clone(weights[:min(len(weights), maxWeights)]),
		Recent: u.Recent, Constant: u.RecentConstant, Uniform: u.RecentUniform,
	}
	for _, w := range weights {
		m.Total += w.Eta
	}
	h.Models = thin(append(h.Models, m), func(m Model) time.Time { return m.Time })
}

func (h *History) addEvents(now time.Time, old, s Sample) {
	add := func(happened bool, kind string) {
		if happened {
			h.Events = append(h.Events, report.Event{Time: now, Kind: kind, Rows: s.Rows})
		}
	}
	add(s.Drifts > old.Drifts, "drift")
	add(s.Bases > old.Bases, "basis")
	add(s.LostOffsets > old.LostOffsets, "lost")
	add(s.Held != old.Held, cmp.Or(s.Held, "resume"))
	h.Events = slices.Delete(h.Events, 0, max(0, len(h.Events)-maxEvents))
}

// thin drops one point from a list that is too long: the one that leaves the
// smallest hole for its age. The spacing of points so grows in proportion to
// their age, and the first and the last always stay.
func thin[T any](points []T, at func(T) time.Time) []T {
	if len(points) <= maxPoints {
		return points
	}
	now, drop, least := at(points[len(points)-1]), 1, math.Inf(1)
	for i := 1; i < len(points)-1; i++ {
		hole, age := at(points[i+1]).Sub(at(points[i-1])), now.Sub(at(points[i]))
		if cost := hole.Seconds() / (age + time.Minute).Seconds(); cost < least {
			drop, least = i, cost
		}
	}
	return slices.Delete(points, drop, drop+1)
}
