package report

import (
	"encoding/json"
	"io"
	"time"

	"github.com/etastream/etastream/schemas"
)

// Job is what a job's state adds to the description of its live model.
type Job struct {
	// Held says why newer models are not being published: "gate", "rollback", "retrain" or "".
	Held    string    `json:"held,omitempty"`
	History []Version `json:"history"` // oldest first
	// Troubles is the list as the leader has last stored it. It is nil beside any model but the live one.
	Troubles []schemas.Trouble `json:"-"`
}

// Version is a model that can be rolled back to.
type Version struct {
	Version    int64           `json:"version"`
	Created    time.Time       `json:"created"`
	Rows       int64           `json:"rows"`
	Recent     schemas.Metrics `json:"recent_metrics,omitempty"`
	RollbackOf int64           `json:"rollback_of,omitempty"`
}

// Event is something that happened once.
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"` // drift, basis, gate, rollback, retrain, resume or lost
	Rows int64     `json:"rows"`
}

// JSON writes a model's description, and its job's if there is one.
func JSON(w io.Writer, u *schemas.Update, job *Job) error {
	eta := map[string]float64{}
	for j, name := range u.Kernels {
		eta[name] = u.Eta[j]
	}
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	all := struct {
		*schemas.Update
		Labels       any                `json:"labels"` // the names, or the join's counts
		LabelColumns []string           `json:"label_columns,omitempty"`
		Join         any                `json:"join,omitempty"`    // hides the update's
		Spreads      any                `json:"spreads,omitempty"` // likewise
		Eta          map[string]float64 `json:"eta"`
		Troubles     []schemas.Trouble  `json:"troubles,omitempty"`
		*Job
	}{Update: u, Troubles: Troubles(u, job), Labels: u.Labels, Eta: eta, Job: job}
	if u.Join != nil {
		all.Labels, all.LabelColumns = u.Join, u.Labels
	}
	return out.Encode(all)
}
