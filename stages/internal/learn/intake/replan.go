package intake

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/schemas"
)

// Recall is the values that some features would have had.
type Recall struct {
	Names []string
	// Of returns an event's, by its [schemas.Serial], or nil if it is too old.
	Of func(event int64) []float32
}

// Replan gives each of a plan's features a field. A new one takes the place of one that is neither
// in the plan nor read, if there is such. It returns the function that makes rows fit again, or nil if they do.
func (in *Intake) Replan(plan *schemas.History, read func(feature string) bool, recall *Recall) (func(encode.Rows) encode.Rows, error) {
	spec := *in.spec
	spec.History = plan
	in.spec = &spec
	if in.Warming() || plan == nil {
		return nil, nil
	}
	old, wanted := in.Layout, spec.Kernels.Read()
	fields := slices.Clone(old.Fields)
	var fresh []int
	for _, feature := range plan.Features {
		f := fieldNamed(fields, feature.Name)
		if !wanted(feature.Name) || f >= 0 && (recall == nil || !slices.Contains(recall.Names, feature.Name)) {
			continue
		}
		if f < 0 {
			f = slices.IndexFunc(fields, func(f schemas.Field) bool { return f.Feature > 0 && spec.derived(f.Name) < 0 && !read(f.Name) })
		}
		if f < 0 {
			f = len(fields)
			fields = append(fields, schemas.Field{Kind: schemas.Number, Feature: 1})
		}
		fields[f].Name = feature.Name
		fresh = append(fresh, f)
	}
	if fresh == nil {
		return nil, nil
	}
	layout, err := encode.NewLayout(fields)
	if err != nil {
		return nil, err
	}
	in.Layout, in.Target.first, in.Watch.known = layout, layout.Width, nil
	fit := func(rows encode.Rows) encode.Rows {
		if rows.Len() == 0 {
			return in.NoRows()
		}
		rows = rows.Widen(old.Width, layout.Width-old.Width, 0)
		fill(rows, layout, fresh, recall)
		return rows
	}
	in.Pending, in.Guard.held = fit(in.Pending), fit(in.Guard.held)
	return fit, nil
}

// Rebound returns an earlier copy of the target, for rows of the present layout.
func (in *Intake) Rebound(t Target) Target {
	t.first = in.Layout.Width
	return t
}

func fieldNamed(fields []schemas.Field, name string) int {
	return slices.IndexFunc(fields, func(f schemas.Field) bool { return f.Name == name })
}

// fill sets some fields to what a recall has for each row, and otherwise to missing.
func fill(rows encode.Rows, layout *encode.Layout, fields []int, recall *Recall) {
	serial := fieldNamed(layout.Fields, schemas.Serial)
	sources := slices.Repeat([]int{-1}, len(fields))
	for k := 0; recall != nil && k < len(fields); k++ {
		sources[k] = slices.Index(recall.Names, layout.Fields[fields[k]].Name)
	}
	for i := range rows.Len() {
		row := rows.Row(i)
		var values []float32
		if recall != nil && serial >= 0 && !math.IsNaN(row[layout.Slots[serial]]) {
			values = recall.Of(int64(row[layout.Slots[serial]]))
		}
		for k, f := range fields {
			row[layout.Slots[f]] = math.NaN()
			if values != nil && sources[k] >= 0 {
				row[layout.Slots[f]] = float64(values[sources[k]])
			}
		}
	}
}
