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
	From map[int]Position `json:"from"`
	To   map[int]Position `json:"to"`
	// Unlearned says that a rewind has made the learner forget the stretch, so only the join needs it.
	Unlearned bool `json:"unlearned,omitempty"`
}

// The reasons for which newer models are held back.
const (
	HeldByGate     = "gate"
	HeldByRollback = "rollback"
	HeldByRetrain  = "retrain"
)

// Manifest is the whole state of a job.
type Manifest struct {
	Lineage  string `json:"lineage"`
	Sequence int64  `json:"sequence"`
	// Settings holds the config keys that shaped the learner, as JSON.
	Settings   map[string]string `json:"settings,omitempty"`
	Progress   Progress          `json:"progress"`
	Checkpoint Checkpoint        `json:"checkpoint"`
	// Stream is the join's parts, which are stored together with the learner's.
	Stream Checkpoint `json:"stream,omitzero"`
	// Epoch is set while every worker trains on its own partitions, and changes
	// whenever their work in progress can no longer be merged.
	Epoch string `json:"epoch,omitempty"`
	// Rewinds counts the times that an earlier checkpoint has been put back.
	Rewinds int64 `json:"rewinds,omitempty"`
	// Retrains counts the times that the learner has been started afresh under another config.
	Retrains int64 `json:"retrains,omitempty"`
	// Relearn is where the last one had come to, until its successor is there.
	Relearn map[int]Position `json:"relearn,omitempty"`
	// Drifts is the latest ones.
	Drifts []report.Event `json:"drifts,omitempty"`

	// Covered says that nothing has been learned since a model was last offered
	// for publishing.
	Covered   bool   `json:"covered,omitempty"`
	Held      string `json:"held,omitempty"`
	Resumed   bool   `json:"resumed,omitempty"` // the next model skips the gate
	GateHolds int64  `json:"gate_holds,omitempty"`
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

	Basis        string     `json:"basis"`
	BasisVersion int64      `json:"basis_version"`  // under which the basis was sent
	Checkpoint   Checkpoint `json:"checkpoint"`     // of the learner that it came from
	Serial       uint64     `json:"serial"`         // counts the lineage's models
	Past         string     `json:"past,omitempty"` // the lineage of the history that it reads
	Kept         bool       `json:"kept,omitempty"` // it was live when the last retraining began
}

// encode compresses, since the checkpoints of the history name much the same parts.
func (m *Manifest) encode() ([]byte, error) {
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
	if err := json.NewDecoder(io.LimitReader(text, 256<<20)).Decode(m); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	if err := m.Progress.validate(); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	m.Progress = m.Progress.Clone()
	return m, nil
}

// Next returns a copy to be changed and committed.
func (m *Manifest) Next() *Manifest {
	next := *m
	next.Sequence++
	next.Progress, next.History = m.Progress.Clone(), slices.Clone(m.History)
	return &next
}

// SameLearner reports whether two manifests hold one learner at one place in the
// input, and so differ at most in what is published.
func (m *Manifest) SameLearner(other *Manifest) bool {
	return m.Lineage == other.Lineage && m.Rewinds == other.Rewinds && m.Checkpoint.Root == other.Checkpoint.Root && m.Stream.Root == other.Stream.Root &&
		maps.Equal(m.Progress.Positions, other.Progress.Positions)
}

// Past returns the lineage under which the learner's history is published.
func (m *Manifest) Past() string {
	if m.Retrains == 0 {
		return m.Lineage
	}
	return fmt.Sprint(m.Lineage, "-", m.Retrains)
}

// Job describes the holds and the history.
func (m *Manifest) Job() *report.Job {
	job := &report.Job{Held: m.Held}
	for _, p := range m.History {
		job.History = append(job.History, report.Version{Version: p.Version, Created: p.Created, Rows: p.Rows, Recent: p.Recent, RollbackOf: p.RollbackOf})
	}
	return job
}

// Add puts a model in the history as this manifest's version, and thins the rest
// to the given number.
func (m *Manifest) Add(p Published, earlier int) {
	p.Version, p.BasisVersion, p.Serial = m.Sequence, m.Sequence, 1
	for _, old := range m.History {
		if p.Serial = old.Serial + 1; old.Basis == p.Basis {
			p.BasisVersion = old.BasisVersion
		}
	}
	m.History = append(m.History, p)
	for len(m.History) > earlier+1 {
		i := m.leastMissed(earlier, p.RollbackOf)
		m.History = slices.Delete(m.History, i, i+1)
	}
}

// leastMissed picks the model to drop. The newest third stay, and the others thin
// out with age, so that a short history still reaches far back: a model's worth is
// the largest power of two that divides its serial, over its age.
func (m *Manifest) leastMissed(earlier int, spared int64) (least int) {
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
