package schemas

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
)

// Update is one version of a model. Output k of a row x is
//
//	Intercept[k] + Σ_j √Eta[j] · W[k][j]·φ_j(x)
//
// Under the Poisson loss that is the logarithm of the prediction.
type Update struct {
	Lineage string    `json:"lineage"`
	Version int64     `json:"version"`
	Basis   string    `json:"basis"` // the BasisID of the basis that gives φ
	Created time.Time `json:"created,omitzero"`
	// RollbackOf is the earlier version that this one repeats, if any.
	RollbackOf int64 `json:"rollback_of,omitempty"`

	// HistoryTopic is where the history is published, if the basis reads one.
	HistoryTopic string `json:"history_topic,omitempty"`
	// HistoryLineage is that of its messages there.
	HistoryLineage string `json:"history_lineage,omitempty"`

	Labels []string `json:"labels"`
	// Classes is empty for regression. Of two, the second is the positive one.
	Classes   []string  `json:"classes,omitempty"`
	Loss      string    `json:"loss"`
	Quantile  float64   `json:"quantile,omitempty"` // under the quantile loss
	Intercept []float64 `json:"intercept"`

	Kernels []string      `json:"-"`
	Eta     []float64     `json:"-"`
	W       [][][]float32 `json:"-"` // by output, then kernel; empty where η is 0

	// Spreads has one for each label of a regression, once enough rows have been scored.
	Spreads []Spread `json:"spreads,omitempty"`

	Training
}

// Training describes how a model came about. Predictions do not depend on it.
type Training struct {
	Rows         int64   `json:"rows"`
	RejectedRows int64   `json:"rejected_rows"`
	Lambda       float64 `json:"lambda"`
	HalfLife     float64 `json:"half_life,omitempty"`
	// Objective and Gap hold on GapRows rows: all of them, or a recent window.
	Objective *float64 `json:"objective,omitempty"`
	Gap       *float64 `json:"gap,omitempty"`
	GapRows   int      `json:"gap_rows,omitempty"`
	// Each row is scored before it is trained on: by the model, by a constant
	// predictor and, where one runs, by a learner with uniform η. Recent metrics
	// weigh the newest rows most.
	Metrics        Metrics `json:"metrics"`
	Constant       Metrics `json:"constant_metrics,omitempty"`
	Uniform        Metrics `json:"uniform_metrics,omitempty"`
	Recent         Metrics `json:"recent_metrics,omitempty"`
	RecentConstant Metrics `json:"recent_constant_metrics,omitempty"`
	RecentUniform  Metrics `json:"recent_uniform_metrics,omitempty"`
	// Join is set where events have a time. The metrics are then those of the predictions made at that time.
	Join *Join `json:"join,omitempty"`
	// Importance is the rise in the mean loss on recent rows when an input column is shuffled.
	Importance map[string]float64 `json:"importance,omitempty"`
	Columns    map[string]Column  `json:"columns,omitempty"`
	// For two classes under the logistic loss, over the same rows as Metrics.
	Thresholds  []Threshold `json:"thresholds,omitempty"`
	Calibration []Band      `json:"calibration,omitempty"`
	// NoBetterThanConstant is set while the model's recent loss is not clearly below a constant's.
	NoBetterThanConstant bool `json:"no_better_than_constant,omitempty"`
	// Troubles is what was wrong with the input or the learner when the model was made.
	Troubles []Trouble `json:"troubles,omitempty"`
}

// Metrics holds rmse and mae, with poisson_deviance under that loss; or pinball_loss and coverage;
// or log_loss, error, roc_auc and average_precision, as far as they are defined.
type Metrics map[string]float64

var updateFields = []arrow.Field{
	{Name: "kernel", Type: arrow.BinaryTypes.String},
	{Name: "output", Type: arrow.PrimitiveTypes.Int32},
	{Name: "eta", Type: arrow.PrimitiveTypes.Float64},
	{Name: "w", Type: floatList},
}

type updateRow struct {
	kernel string
	output int
	eta    float64
	w      []float32
}

func (r *updateRow) cells() []any { return []any{&r.kernel, &r.output, &r.eta, &r.w} }

// Encode returns the update as an Arrow IPC stream with one row per output and
// kernel. It refuses numbers that are not finite.
func (u *Update) Encode() ([]byte, error) {
	var rows [][]any
	for k, weights := range u.W {
		if len(weights) != len(u.Kernels) || len(u.Eta) != len(u.Kernels) {
			return nil, errors.New("update: kernels, η and w differ in length")
		}
		for j, w := range weights {
			rows = append(rows, (&updateRow{u.Kernels[j], k, u.Eta[j], w}).cells())
		}
	}
	return encodeTable(updateFields, u, rows)
}

// DecodeUpdate reads what Encode wrote.
func DecodeUpdate(data []byte) (*Update, error) {
	u := &Update{}
	var rows []*updateRow
	err := decodeTable(data, updateFields, u, func() []any {
		rows = append(rows, &updateRow{})
		return rows[len(rows)-1].cells()
	})
	if err != nil {
		return nil, fmt.Errorf("update: %w", err)
	}
	outputs := len(u.Intercept)
	if outputs == 0 || len(rows) == 0 || len(rows)%outputs != 0 {
		return nil, fmt.Errorf("update: %d rows for %d outputs", len(rows), outputs)
	}
	kernels := len(rows) / outputs
	u.W = make([][][]float32, outputs)
	for i, row := range rows {
		if first := rows[i%kernels]; row.output != i/kernels || row.kernel != first.kernel || row.eta != first.eta || row.eta < 0 {
			return nil, fmt.Errorf("update: row %d is out of order or has a wrong η", i+1)
		}
		if row.output == 0 {
			u.Kernels = append(u.Kernels, row.kernel)
			u.Eta = append(u.Eta, row.eta)
		}
		u.W[row.output] = append(u.W[row.output], row.w)
	}
	return u, nil
}
