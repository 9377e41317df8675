package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

// Checkpoint names a learner's parts. A name is a hash of the content, and maps to
// the sequence number under which that part was written.
type Checkpoint struct {
	Root  string           `json:"root,omitempty"` // empty for a learner that has seen nothing
	Parts map[string]int64 `json:"parts,omitempty"`
	// Replay, if set, is input that the learner has learned and its parts have not.
	Replay *Replay `json:"replay,omitempty"`
}

// Replay is a stretch of the input, between messages. Reading it again costs a slow
// stream far less than storing the learner every few seconds.
type Replay struct {
	From Positions `json:"from"`
	To   Positions `json:"to"`
	// Unlearned says that a rewind of format 2 has made the learner forget the stretch, so only the earlier stages need it.
	Unlearned bool `json:"unlearned,omitempty"`
}

// Publishing says what becomes of the next model that is offered.
type Publishing string

// The states. Each goes back to Flowing when a model goes out.
const (
	Flowing        Publishing = ""         // it goes out unless it is clearly worse than the live one
	HeldByGate     Publishing = "gate"     // likewise, and the last one was worse
	HeldByRetrain  Publishing = "retrain"  // it goes out once it has caught up with the live one
	HeldByRollback Publishing = "rollback" // none goes out before a resume
	Resumed        Publishing = "resumed"  // it goes out whatever it is like
)

// Hold names what holds newer models back, or is "".
func (p Publishing) Hold() string {
	if p == Resumed {
		return ""
	}
	return string(p)
}

// Manifest is the whole state of a job.
type Manifest struct {
	Lineage  string `json:"lineage"`
	Sequence int64  `json:"sequence"`
	// Follows is the lineage that a reset has replaced by this one.
	Follows string `json:"follows,omitempty"`
	// Training is the one whose models are served.
	Training
	// Other is the one that a retraining has begun, or the one that it has replaced.
	Other *Training `json:"other,omitempty"`
	// Standby says that the two have changed places, as the leader of the other one sees them.
	Standby bool `json:"-"`

	Publishing Publishing `json:"held,omitempty"`
	GateHolds  int64      `json:"gate_holds,omitempty"`
	// Troubles is the job's, as its leader last saw them.
	Troubles []schemas.Trouble `json:"troubles,omitempty"`
	// History is the models kept on the model topic, oldest first. A model's
	// version is the sequence number of the manifest that added it.
	History []Published `json:"history,omitempty"`
}

// Published is a model in the history.
type Published struct {
	Version    int64           `json:"version"`
	Created    time.Time       `json:"created"`
	Rows       int64           `json:"rows"`
	Recent     schemas.Metrics `json:"recent_metrics,omitempty"`
	RollbackOf int64           `json:"rollback_of,omitempty"`

	Basis        string `json:"basis"`
	BasisVersion int64  `json:"basis_version"` // under which the basis was sent
	Point
	Retrains       int64  `json:"retrains,omitempty"` // of its training
	Serial         uint64 `json:"serial"`             // counts the lineage's models
	HistoryLineage string `json:"past,omitempty"`     // of the history that it reads
	Kept           bool   `json:"kept,omitempty"`     // it was live when another training last took over

	Edition  int64 `json:"edition,omitempty"`  // the manifest's, when it was made
	Outdated bool  `json:"outdated,omitempty"` // sums that it may read have been dropped
}

// encode compresses, since the checkpoints of the history name much the same parts.
func (m *Manifest) encode() ([]byte, error) {
	if m.Standby {
		m = m.standBy()
	}
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	err := cmp.Or(json.NewEncoder(w).Encode(m), w.Close())
	return out.Bytes(), err
}

func decodeManifest(data []byte) (_ *Manifest, err error) {
	m, text := &Manifest{}, io.Reader(bytes.NewReader(data))
	if !bytes.HasPrefix(data, []byte("{")) { // as format 1 does
		if text, err = gzip.NewReader(text); err != nil {
			return nil, fmt.Errorf("manifest: %w", err)
		}
	}
	stored := struct {
		*Manifest
		Resumed bool // as formats 1 and 2 say it
	}{Manifest: m}
	if err := json.NewDecoder(io.LimitReader(text, 256<<20)).Decode(&stored); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	if stored.Resumed && m.Publishing == Flowing {
		m.Publishing = Resumed
	}
	if err := m.Progress.validate(); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	m.Progress = m.Progress.Clone()
	if m.Other == nil {
		return m, nil
	}
	m.Other.Progress = m.Other.Progress.Clone()
	if err := m.Other.Progress.validate(); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	return m, nil
}

// Next returns a copy to be changed and committed.
func (m *Manifest) Next() *Manifest {
	next := *m
	next.Sequence++
	next.Progress, next.History = m.Progress.Clone(), slices.Clone(m.History)
	if m.Other != nil {
		next.Other = new(*m.Other)
	}
	return &next
}

// SameLearner reports whether two manifests hold one learner at one place in the
// input, and so differ at most in what is published.
func (m *Manifest) SameLearner(other *Manifest) bool {
	return m.Lineage == other.Lineage && m.Retrains == other.Retrains && m.Standby == other.Standby && m.Rewinds == other.Rewinds &&
		m.Checkpoint.Root == other.Checkpoint.Root && m.Stream.Root == other.Stream.Root &&
		maps.Equal(m.Progress.Positions, other.Progress.Positions)
}

// HistoryLineage returns the one under which the learner's history is published.
func (m *Manifest) HistoryLineage() string {
	if m.Retrains == 0 {
		return m.Lineage
	}
	return fmt.Sprint(m.Lineage, "-", m.Retrains)
}

// Outdate marks the models that read the learner's history under an edition before the
// oldest, and lets go of their learners. It returns the versions that were not marked yet.
func (m *Manifest) Outdate(oldest int64) (versions []int64) {
	for i := range m.History {
		p := &m.History[i]
		if !p.Outdated && p.HistoryLineage == m.HistoryLineage() && p.Edition < oldest {
			p.Outdated, p.Point = true, Point{}
			versions = append(versions, p.Version)
		}
	}
	return versions
}

// Job describes the holds, the live model, and those that can be rolled back to.
func (m *Manifest) Job() *report.Job {
	job := &report.Job{Held: m.Publishing.Hold()}
	for i, p := range m.History {
		if p.Outdated && i < len(m.History)-1 {
			continue
		}
		version := report.Version{Version: p.Version, Created: p.Created, Rows: p.Rows, Recent: p.Recent, RollbackOf: p.RollbackOf}
		job.History = append(job.History, version)
	}
	return job
}

// Add puts a model in the history as this manifest's version, and thins the rest
// to the given number.
func (m *Manifest) Add(p Published, earlier int) {
	p.Version, p.BasisVersion, p.Serial = m.Sequence, m.Sequence, 1
	for _, old := range m.History {
		p.Serial = old.Serial + 1
		if old.Basis == p.Basis {
			p.BasisVersion = old.BasisVersion
		}
	}
	m.History = append(m.History, p)
	for len(m.History) > earlier+1 {
		i := m.leastMissed(earlier, p.RollbackOf)
		m.History = slices.Delete(m.History, i, i+1)
	}
}

// leastMissed picks the model to drop, an outdated one first. The newest third stay, and the
// others thin out with age, so that a short history still reaches far back: a model's worth is
// the largest power of two that divides its serial, over its age.
func (m *Manifest) leastMissed(earlier int, spared int64) (least int) {
	if i := slices.IndexFunc(m.History, func(p Published) bool { return p.Outdated }); i >= 0 {
		return i
	}
	newest := m.History[len(m.History)-1].Serial
	lowest := -1.0
	for i, p := range m.History[:len(m.History)-1-earlier/3] {
		worth := float64(uint64(1)<<min(bits.TrailingZeros64(p.Serial), 62)) / float64(newest-p.Serial)
		if p.Version != spared && !p.Kept && (lowest < 0 || worth < lowest) {
			least, lowest = i, worth
		}
	}
	return least
}
