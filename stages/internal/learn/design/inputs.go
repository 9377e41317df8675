package design

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/etastream/etastream/schemas"
)

const (
	maxLevels = 32   // of a category get an input of their own
	maxCurves = 2048 // wider rows are scaled linearly, to keep the basis small
	day       = 24 * 60 * 60
)

// inputs encodes every field but the texts. Numbers are standardised or, if
// robust, bent so that neither skew nor outliers dominate distances.
func inputs(s Sample, robust bool) (all []schemas.Input) {
	for f, field := range s.Layout.Fields {
		if field.Kind == schemas.Text {
			continue
		}
		gaps := false
		for element := range max(field.Length, 1) {
			values := present(s.Rows.Slot(s.Layout.Slots[f] + element))
			var made []schemas.Input
			switch {
			case field.Kind == schemas.Category:
				made = levels(values)
			case field.Kind == schemas.Time:
				made = cycles(values)
			case robust && s.Layout.Width <= maxCurves:
				made = append(made, curve(values))
			default:
				made = append(made, standardized(values))
			}
			if !gaps && len(values) < s.Rows.Len() {
				gaps, made = true, append(made, schemas.Input{Encoding: schemas.Missing, Scale: 1})
			}
			for _, in := range made {
				in.Field, in.Element = f, element
				all = append(all, in)
			}
		}
	}
	return all
}

func present(values []float64) []float64 { return slices.DeleteFunc(values, math.IsNaN) }

func constant(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return v != values[0] })
}

func standardized(values []float64) schemas.Input {
	in := schemas.Input{Encoding: schemas.Scaled}
	if !constant(values) { // a mean's rounding error must not pass for variance
		mean, deviation := stat.PopMeanStdDev(values, nil)
		if deviation > 1e-300 {
			in.Center, in.Scale = mean, 1/deviation
		}
	}
	return in
}

// byFrequency returns the distinct values, the commonest first.
func byFrequency(values []float64) []float64 {
	counts := map[float64]int{}
	for _, v := range values {
		counts[v]++
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b float64) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
}

func levels(hashes []float64) (made []schemas.Input) {
	for _, hash := range head(byFrequency(hashes), maxLevels) {
		made = append(made, schemas.Input{Encoding: schemas.Equals, Hash: uint64(hash), Scale: 1})
	}
	return made
}

// cycles encodes the time of day, the day of the week and, where the sample has
// seen most of one, the time of year.
func cycles(seconds []float64) (made []schemas.Input) {
	periods := []float64{day, 7 * day}
	if len(seconds) > 0 && slices.Max(seconds)-slices.Min(seconds) > 270*day {
		periods = append(periods, 365.2425*day)
	}
	for _, period := range periods {
		made = append(made,
			schemas.Input{Encoding: schemas.Sine, Period: period, Scale: math.Sqrt2},
			schemas.Input{Encoding: schemas.Cosine, Period: period, Scale: math.Sqrt2})
	}
	return made
}
