// Package interval learns how far a regression's errors reach, and says so for a row.
package interval

import (
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/schemas"
)

// Check refuses spreads that do not fit a model.
func Check(spreads []schemas.Spread, outputs int, l *encode.Layout) error {
	unfit := func(t schemas.SpreadTable) bool {
		return t.Field < -1 || t.Field >= len(l.Fields) || t.Field >= 0 && encode.Tokenized(l.Fields[t.Field].Kind) || len(t.Entries) != len(t.Edges)+1
	}
	if len(spreads) > 0 && len(spreads) != outputs || slices.ContainsFunc(spreads, func(s schemas.Spread) bool {
		return len(s.Coverages) != len(s.Widths) || slices.ContainsFunc(s.Tables, unfit)
	}) {
		return errors.New("the spreads do not fit the model")
	}
	return nil
}

// entry returns the place in a table of a row, or -1.
func entry(t *schemas.SpreadTable, l *encode.Layout, row []float64, prediction float64) int {
	v := prediction
	if t.Field >= 0 {
		v = row[l.Slots[t.Field]]
	}
	if t.Period > 0 {
		v -= t.Period * math.Floor(v/t.Period)
	}
	if math.IsNaN(v) {
		return -1
	}
	return sort.Search(len(t.Edges), func(i int) bool { return t.Edges[i] > v })
}

// Radius returns half the width of a row's interval, or NaN if too few errors are known for that coverage.
func Radius(s *schemas.Spread, coverage float64, l *encode.Layout, row []float64, prediction float64) float64 {
	i, _ := slices.BinarySearch(s.Coverages, coverage)
	if i == len(s.Coverages) {
		return math.NaN()
	}
	below, width, level := 0.0, 0.0, s.Level
	if i > 0 {
		below, width = s.Coverages[i-1], s.Widths[i-1]
	}
	width += (s.Widths[i] - width) * (coverage - below) / (s.Coverages[i] - below)
	for k := range s.Tables {
		if at := entry(&s.Tables[k], l, row, prediction); at >= 0 {
			level += s.Tables[k].Entries[at]
		}
	}
	return width * math.Exp(level)
}
