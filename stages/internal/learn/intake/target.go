package intake

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/num/family"
	"github.com/etastream/etastream/internal/num/parallel"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/mkl"
)

// MaxClasses bounds a classifier.
const MaxClasses = 256

// Target is what is predicted. After its fields, a row holds its labels (for a
// classifier, the class's index) and then its weight.
type Target struct {
	Labels   int
	LossName string

	Classes []string // as the data or the config spells them
	Keys    []string // the ClassKey of each
	Closed  bool     // no class may be added

	// The solver sees (label − Means[k])/Scale. One scale for all the labels keeps
	// the objective in proportion to the one in their own units. Under the Poisson loss
	// it sees label/Scale, and Means[k] is the score from which its own are counted.
	Means, Deviations []float64
	Scale             float64

	// Over the rows stepped on: their number, their weight, and per class their
	// number or per label its sum. Under a quantile, they are the family's sums in the solver's units.
	Seen, Weight float64
	Sums         []float64

	// Stands, if set, is how many rows one of each class stands for. It is not stored.
	Stands []float64

	spec  *Spec
	first int // the slot of a row's first label
}

func (t *Target) slots() int { return t.Labels + 1 }

// Outputs returns the number of scores that a row gets.
func (t *Target) Outputs() int { return predict.Outputs(t.Labels, len(t.Classes)) }

// Clone returns a copy that can be changed.
func (t Target) Clone() Target {
	t.Classes, t.Keys, t.Sums = slices.Clone(t.Classes), slices.Clone(t.Keys), slices.Clone(t.Sums)
	return t
}

func chooseTarget(spec *Spec, rows []rawRow) (Target, error) {
	data, loss := &spec.Data, spec.Loss
	t := Target{Labels: len(data.Labels), LossName: loss, Scale: 1, spec: spec}
	first := map[string]table.Cell{}
	counts := map[string]int{}
	var numbers, numerals int
	for _, row := range rows {
		cell := row.Labels[0]
		if _, ok := first[encode.ClassKey(cell)]; !ok {
			first[encode.ClassKey(cell)] = cell
		}
		counts[encode.ClassKey(cell)]++
		if cell.Kind == table.Number {
			numbers++
		} else if isNumber(cell) {
			numerals++
		}
	}
	numeric := 2*numbers > len(rows)
	classifier := family.TraitsOf(loss).Classifier
	regression := data.Task == config.Regression || t.Labels > 1 || loss != config.Auto && !classifier
	asked := data.Task == config.Classification || data.Classes != nil || classifier
	if !asked && numeric { // a stray string is rejected, and does not count as a value
		maps.DeleteFunc(first, func(_ string, c table.Cell) bool { return !isNumber(c) })
	}
	if regression || !asked && numeric && !twoCodes(first, counts) {
		if 2*(numbers+numerals) <= len(rows) {
			return t, fmt.Errorf("label %q holds values such as %.40q, but regression needs numbers", data.Labels[0], rows[0].Labels[0].Text())
		}
		if loss == config.Auto {
			t.LossName = config.Squared
		}
		t.Sums = make([]float64, t.Labels*t.Family().Sums())
		return t, nil
	}

	if loss == config.Auto {
		t.LossName = config.Logistic
	}
	t.Classes, t.Closed = data.Classes, data.Classes != nil
	if !t.Closed {
		order := func(a, b table.Cell) int {
			if numeric {
				return cmp.Or(cmp.Compare(a.Num, b.Num), strings.Compare(encode.ClassKey(a), encode.ClassKey(b)))
			}
			return strings.Compare(a.Text(), b.Text())
		}
		for _, cell := range slices.SortedFunc(maps.Values(first), order) {
			t.Classes = append(t.Classes, strings.TrimSpace(cell.Text()))
		}
	}
	t.Keys = encode.ClassKeys(t.Classes)
	t.Sums = make([]float64, len(t.Classes))
	if len(t.Classes) > classLimit(t.LossName) {
		return t, fmt.Errorf("label %q has %d classes, and %s loss takes at most %d: list the wanted ones in data.classes, or set data.task to regression",
			data.Labels[0], len(t.Classes), t.LossName, classLimit(t.LossName))
	}
	return t, nil
}

// twoCodes reports whether a label's distinct numbers, which were seen so often, stand for two
// classes. One that was seen once, and not beside the other, is a rare amount's first value.
func twoCodes(values map[string]table.Cell, counts map[string]int) bool {
	if len(values) != 2 {
		return false
	}
	const beside = 2 // as far apart as −1 and +1
	keys := slices.Collect(maps.Keys(values))
	a, _ := encode.Number("", values[keys[0]])
	b, _ := encode.Number("", values[keys[1]])
	return min(counts[keys[0]], counts[keys[1]]) > 1 || math.Abs(a-b) <= beside
}

// TaskWarning says why the task that was guessed may be the wrong one, or "". It follows from the
// classes alone, and so lasts through a restart.
func (t *Target) TaskWarning() string {
	numerals := 0
	for _, class := range t.Classes {
		if _, numeral := table.ParseNumber(class); numeral {
			numerals++
		}
	}
	if numerals <= 2 {
		return ""
	}
	data := &t.spec.Data
	if asked := data.Task != config.Auto || data.Classes != nil || t.spec.Loss != config.Auto; asked {
		return ""
	}
	return fmt.Sprintf("the label %q has more than two numbers, which are taken as classes, since the first rows had only two or had them as strings: "+
		"to predict its value set data.task to regression, or else to classification", data.Labels[0])
}

func isNumber(c table.Cell) bool {
	_, fault := encode.Number("", c)
	return fault == nil
}

func classLimit(loss string) int {
	if family.TraitsOf(loss).Binary {
		return 2
	}
	return MaxClasses
}

// view presents the rows' labels to a family.
func (t *Target) view(rows encode.Rows) family.Labels {
	labels := family.Labels{Rows: rows.Len(), Stride: rows.Width, Outputs: t.Outputs(), Classes: len(t.Classes)}
	if labels.Rows > 0 {
		labels.Values = rows.Values[t.first:]
	}
	return labels
}

// Standardize sets the labels' scaling from the rows.
func (t *Target) Standardize(rows encode.Rows) {
	t.Means, t.Deviations = t.Family().Scaling(t.view(rows))
	if spread := floats.Norm(t.Deviations, 2); spread > 0 {
		t.Scale = spread / math.Sqrt(float64(t.Labels))
	}
}

// Rescale takes over another's scaling.
func (t *Target) Rescale(to *Target) {
	t.Means, t.Deviations, t.Scale = to.Means, to.Deviations, to.Scale
	if t.Traits().Ranked {
		clear(t.Sums)
	}
}

// Only returns a copy of the rows' labels and weights.
func (t *Target) Only(rows encode.Rows) encode.Rows { return rows.Slots(t.first, rows.Width) }

// Slot returns that of a label in a row.
func (t *Target) Slot(label int) int { return t.first + label }

// Observe counts rows that hold only labels and a weight.
func (t *Target) Observe(rows encode.Rows) {
	f := t.Family()
	ranked := f.Traits().Ranked
	var weight float64
	y := make([]float32, t.Labels)
	for i := range rows.Len() {
		slots := rows.Row(i)
		switch {
		case t.Classes != nil:
			t.Sums[int(slots[0])]++
		case ranked:
			f.Encode(y, family.Labels{Values: slots, Rows: 1}, t.Means, t.Scale)
			f.Count(t.Sums, y, 1)
		default:
			for k := range t.Labels {
				t.Sums[k] += slots[k]
			}
		}
		weight += slots[t.Labels]
	}
	t.Seen += float64(rows.Len())
	t.Weight += weight
}

// Class returns that of a row.
func (t *Target) Class(rows encode.Rows, i int) int { return int(rows.Values[i*rows.Width+t.first]) }

// Minority returns the one of two classes that has had less than a share of the rows, or -1.
func (t *Target) Minority(share float64) int {
	if len(t.Classes) != 2 || slices.Min(t.Sums) >= share*t.Seen {
		return -1
	}
	return floats.MinIdx(t.Sums)
}

// Loss returns the loss, in the solver's units.
func (t *Target) Loss() mkl.Loss {
	loss := mkl.Loss{Type: mkl.LossType(t.LossName), Quantile: t.spec.Quantile}
	if len(t.Classes) > 2 {
		loss.Type = mkl.Softmax
	}
	if loss.Type == mkl.Huber {
		for _, deviation := range t.Deviations {
			loss.Thresholds = append(loss.Thresholds, t.spec.Huber*cmp.Or(deviation/t.Scale, 1))
		}
	}
	if t.Labels > 1 && (loss.Type == mkl.Quantile || loss.Type == mkl.Poisson) {
		for _, deviation := range t.Deviations {
			loss.Sizes = append(loss.Sizes, cmp.Or(deviation/t.Scale, 1))
		}
	}
	return loss
}

// Family returns that of the loss.
func (t *Target) Family() family.Family {
	loss := t.Loss()
	return family.Named(string(loss.Type), family.Params{Thresholds: loss.Thresholds, Quantile: loss.Quantile, Sizes: loss.Sizes, Scale: t.Scale})
}

// Traits returns those of the loss.
func (t *Target) Traits() family.Traits { return family.TraitsOf(t.LossName) }

// Units returns what the solver's scores and slopes are multiplied by, to be in the labels' own units.
func (t *Target) Units() (score, slope float64) {
	return family.Named(t.LossName, family.Params{}).Units(t.Scale)
}

// OwnLoss returns one of the solver's losses in the labels' own units.
func (t *Target) OwnLoss(loss float64) float64 {
	score, slope := t.Units()
	return loss * score * slope
}

// LambdaUnit returns the solver's λ for a problem whose λ is 1 in the labels' own units.
func (t *Target) LambdaUnit() float64 {
	score, slope := t.Units()
	return score / slope
}

// Encode returns the rows' labels as the solver wants them.
func (t *Target) Encode(rows encode.Rows) []float32 {
	f, k := t.Family(), t.Outputs()
	labels := make([]float32, rows.Len()*k)
	parallel.Ranges(rows.Len(), 2048, func(lo, hi int) {
		f.Encode(labels[lo*k:hi*k], t.view(rows.Slice(lo, hi)), t.Means, t.Scale)
	})
	return labels
}

// Proxies returns what stands for the rows' labels where a basis is designed.
func (t *Target) Proxies(rows encode.Rows) []float32 {
	f, k := t.Family(), t.Outputs()
	labels := t.Encode(rows)
	for i, y := range labels {
		labels[i] = f.Proxy(y, i%k)
	}
	return labels
}

// Weights returns the rows' weights, scaled so that their mean over the stream
// is 1, or nil if there are none.
func (t *Target) Weights(rows encode.Rows) []float32 {
	data := &t.spec.Data
	byClass := t.Classes != nil && (data.Balanced || data.ClassWeights != nil)
	if data.Weight == "" && !byClass && t.Stands == nil {
		return nil
	}
	var classes []float64
	mean := cmp.Or(t.Weight/t.Seen, 1)
	if byClass {
		classes = data.ClassWeights
		if data.Balanced {
			for _, count := range t.Sums {
				classes = append(classes, 1/max(count, 1))
			}
		}
		mean *= cmp.Or(floats.Dot(classes, t.Sums)/t.Seen, 1)
	}
	weights := make([]float32, rows.Len())
	for i := range weights {
		slots := rows.Row(i)[t.first:]
		weight := slots[t.Labels] / mean
		if byClass {
			weight *= classes[int(slots[0])]
		}
		if t.Stands != nil {
			weight *= t.Stands[int(slots[0])]
		}
		weights[i] = float32(min(weight, 1e12))
	}
	return weights
}

// Unscaling leads from the solver's scores to the labels' own units.
type Unscaling struct {
	Unit  float64
	Means []float64 // by label; nil for none
}

// Unscaling returns the present one.
func (t *Target) Unscaling() Unscaling {
	unit, _ := t.Units()
	return Unscaling{Unit: unit, Means: slices.Clone(t.Means)}
}

// Apply returns scores in the labels' own units.
func (s Unscaling) Apply(scores []float32) []float64 {
	values := make([]float64, len(scores))
	for i, score := range scores {
		values[i] = float64(score) * s.Unit
	}
	for k, mean := range s.Means {
		for i := k; i < len(values); i += len(s.Means) {
			values[i] += mean
		}
	}
	return values
}

// Scaled returns scores as the solver sees them, given in the labels' own units.
func (t *Target) Scaled(scores []float64) []float32 {
	unit, _ := t.Units()
	scaled := make([]float32, len(scores))
	for i, score := range scores {
		if t.Means != nil {
			score = (score - t.Means[i%t.Labels]) / unit
		}
		scaled[i] = float32(score)
	}
	return scaled
}

// Constant returns the scores of the best constant predictor so far.
func (t *Target) Constant() []float64 {
	f := t.Family()
	if !f.Traits().Ranked {
		return f.Baseline(t.Sums, t.Seen)
	}
	scores := make([]float32, t.Labels)
	for k := range scores {
		scores[k] = float32(f.Intercept(t.Sums, t.Seen, k))
	}
	return t.Unscaling().Apply(scores)
}
