package answer

import (
	"fmt"
	"slices"

	"github.com/etastream/etastream/internal/table"
)

// Admits refuses the columns that a config key would put in front of an answer, if it has one of their names.
func (a Answer) Admits(key string, kept ...string) error {
	if len(kept) == 0 {
		return nil
	}
	for _, c := range a.Slice(0, 0).Columns() {
		if slices.Contains(kept, c.Name) {
			return fmt.Errorf("%s names %q, which is also a column of the output", key, c.Name)
		}
	}
	return nil
}

// Whole refuses a cell of a kept column that does not hold all of the value that it was read from.
func Whole(column string, c table.Cell) error {
	if c.Kind == table.Other || slices.ContainsFunc(c.Vec, func(v float64) bool { return v >= 1<<53 || v <= -1<<53 }) {
		return fmt.Errorf("score.keep cannot pass on the nested value of %q: send it as a string", column)
	}
	return nil
}
