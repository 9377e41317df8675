package intake

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/expr"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

func noLabel(name string) *encode.Fault {
	return &encode.Fault{Reason: encode.NoLabel, Column: name, Cause: "the label is missing"}
}

var passedOver = &encode.Fault{Reason: encode.NoLabel, Column: expr.Void, Cause: "labels.void is true", Pending: true}

// voided returns a fault for a row that is not to be learned. The column may be nil.
func voided(void *table.Column, row int) *encode.Fault {
	if void == nil || void.At(row).Num == 0 {
		return nil
	}
	return passedOver
}

func unknownClass(name string, c table.Cell) *encode.Fault {
	return &encode.Fault{Reason: encode.UnknownClass, Column: name, Cause: fmt.Sprintf("%.40q is not one of the classes", c.Text())}
}

// checkLabel makes the checks that need no knowledge of the task.
func checkLabel(spec *Spec, name string, c table.Cell) *encode.Fault {
	data := &spec.Data
	if encode.Unlabelled(c, encode.ClassKeys(data.Classes)) {
		return noLabel(name)
	}
	if _, fault := encode.Category(&schemas.Field{Name: name}, c); fault != nil {
		return fault
	}
	if data.Classes != nil && !slices.Contains(encode.ClassKeys(data.Classes), encode.ClassKey(c)) {
		return unknownClass(name, c)
	}
	if value, fault := encode.Number(name, c); fault == nil && value < spec.leastLabel() {
		return encode.Negative(name, value)
	}
	return nil
}

// leastLabel returns the lowest number that the loss can learn.
func (s *Spec) leastLabel() float64 {
	if s.Loss == config.Poisson {
		return 0
	}
	return -math.MaxFloat32
}

func readWeight(name string, c table.Cell) (float64, *encode.Fault) {
	weight, fault := encode.Number(name, c)
	if fault == nil && !(weight >= 0) {
		fault = &encode.Fault{Reason: encode.BadWeight, Column: name, Cause: "the weight is missing or negative"}
	}
	return weight, fault
}

// read stores a label's value, or the index of its class.
func (t *Target) read(dst *float64, name string, c table.Cell) (fault *encode.Fault) {
	switch {
	case encode.Unlabelled(c, t.Keys):
		return noLabel(name)
	case t.Classes == nil:
		*dst, fault = encode.Number(name, c)
		if fault == nil && *dst < t.spec.leastLabel() {
			return encode.Negative(name, *dst)
		}
		return fault
	}
	*dst = float64(slices.Index(t.Keys, encode.ClassKey(c)))
	if *dst >= 0 && c.Kind < table.Vector {
		return nil
	}
	_, fault = encode.Category(&schemas.Field{Name: name}, c)
	return cmp.Or(fault, unknownClass(name, c))
}

// labelReader reads a batch's labels and weight.
type labelReader struct {
	target *Target
	labels []*table.Column
	weight *table.Column
	plain  []float64 // the one numeric label, if that is all there is to read
	least  float64   // that it may be
}

func newLabelReader(t *Target, b *table.Batch) (r *labelReader, err error) {
	data := &t.spec.Data
	r = &labelReader{target: t, labels: make([]*table.Column, len(data.Labels)), least: t.spec.leastLabel()}
	for k, name := range data.Labels {
		if r.labels[k], err = encode.Column(b, name); err != nil {
			return nil, err
		}
	}
	if data.Weight != "" {
		r.weight, err = encode.Column(b, data.Weight)
	} else if t.Classes == nil && len(r.labels) == 1 {
		r.plain = r.labels[0].Floats()
	}
	return r, err
}

// read fills the slots that follow a row's fields. A class that is new is
// put to admit, unless the config lists the classes or there is no room.
func (r *labelReader) read(slots []float64, i int, admit Admit) (fault *encode.Fault) {
	t := r.target
	slots[t.Labels] = 1
	if r.plain != nil && r.plain[i] >= r.least && r.plain[i] <= math.MaxFloat32 {
		slots[0] = r.plain[i]
		return nil
	}
	if r.weight != nil {
		slots[t.Labels], fault = readWeight(r.weight.Name, r.weight.At(i))
		if fault != nil {
			return fault
		}
	}
	for k, column := range r.labels {
		cell := column.At(i)
		fault = t.read(&slots[k], column.Name, cell)
		if fault != nil && fault.Reason == encode.UnknownClass && t.open() {
			if admit(strings.TrimSpace(cell.Text())) {
				slots[k], fault = float64(len(t.Classes)-1), nil
			}
		}
		if fault != nil {
			return fault
		}
	}
	return nil
}

func (t *Target) open() bool {
	return t.Classes != nil && !t.Closed && len(t.Classes) < classLimit(t.LossName)
}

// MayAddClass reports whether a batch has a label that would become a new class.
func (in *Intake) MayAddClass(b *table.Batch) bool {
	labels := b.Column(in.spec.Data.Labels[0])
	if labels == nil || !in.Target.open() {
		return false
	}
	for i := range b.Rows {
		if in.Target.IsNew(labels.At(i)) {
			return true
		}
	}
	return false
}

// IsNew reports whether a label would become a new class.
func (t *Target) IsNew(label table.Cell) bool {
	var class float64
	if !t.open() {
		return false
	}
	fault := t.read(&class, "", label)
	return fault != nil && fault.Reason == encode.UnknownClass
}

// AddClass adds a class, and reports whether it is new and there was room.
func (t *Target) AddClass(class string) bool {
	key := encode.ClassKeys([]string{class})[0]
	if !t.open() || slices.Contains(t.Keys, key) {
		return false
	}
	t.Classes = append(t.Classes, class)
	t.Keys = append(t.Keys, key)
	t.Sums = append(t.Sums, 0)
	return true
}
