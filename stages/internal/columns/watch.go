// Package columns notices when the input's columns come, go or change their type. Nothing that is learned depends on it.
package columns

import (
	"math"
	"slices"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/internal/table"
)

// Watch is stored as it is. The zero value knows no column.
type Watch struct {
	Columns []Column
	Rows    int64
}

// Column is what is known of one.
type Column struct {
	Name string
	// It has had a value in so many of its first rows.
	Had, Of float64
	// Fresh is the rows for which it still counts as new.
	Fresh int
	// Absent and Wrong are the rows in a run without a value, and the values in a run of another type.
	Absent, Wrong int
	Refused       bool    // the last table lacked it, and was refused
	Missing       float64 // the share of recent rows
}

const (
	// A column has gone once it would have had so many values, or more if it is a rare one.
	absentRun, wrongRun = 48, 8
	// A column is new for so many rows, and what is usual or recent is taken from so many.
	freshRows, usualRows = 10_000, 1000
	// Beyond these, further columns are not watched.
	mostColumns, mostFresh = 2048, 64
)

func (c *Column) gone() bool {
	const doubt = 16 // rows, so that a few values do not make it usual
	usual := c.Had / (c.Of + doubt)
	return c.Refused || float64(c.Absent)*usual*usual >= absentRun
}

// Clone returns a copy that another goroutine may use.
func (w *Watch) Clone() Watch { return Watch{slices.Clone(w.Columns), w.Rows} }

// Assume adds a column that has a value in some share of the rows.
func (w *Watch) Assume(name string, share float64) {
	if !slices.ContainsFunc(w.Columns, func(c Column) bool { return c.Name == name }) {
		w.Columns = append(w.Columns, Column{Name: name, Had: share * usualRows, Of: usualRows, Missing: 1 - share})
	}
}

// Sight is a batch as it came, and what became of it.
type Sight struct {
	*table.Batch
	Faults  encode.Faults
	Refused bool // whole
	// Warmup is the first rows, whose columns are not new.
	Warmup int
	// Skip reports whether a column that is not watched yet is to stay so.
	Skip func(name string) bool
}

// Observe looks at a batch.
func (w *Watch) Observe(s Sight) {
	watched := make([]*table.Column, len(w.Columns))
	found := 0
	for i := range w.Columns {
		watched[i] = s.Column(w.Columns[i].Name)
		w.Columns[i].observe(watched[i], s)
		if watched[i] != nil {
			found++
		}
	}
	// One that came and went again is forgotten.
	w.Columns = slices.DeleteFunc(w.Columns, func(c Column) bool { return c.Fresh > 0 && (c.gone() || c.Absent >= usualRows) })
	for i := 0; found < len(s.Columns) && i < len(s.Columns); i++ {
		if c := &s.Columns[i]; !s.Skip(c.Name) && !slices.Contains(watched, c) && LastValue(c, s.Rows) >= 0 {
			w.add(c, s)
		}
	}
	w.Rows += int64(s.Rows)
}

func (w *Watch) add(values *table.Column, s Sight) {
	c, fresh := Column{Name: values.Name}, 0
	for i := range w.Columns {
		fresh += min(w.Columns[i].Fresh, 1)
	}
	if len(w.Columns) >= mostColumns || fresh >= mostFresh {
		return
	}
	c.Missing = 1 - present(values, s.Rows)
	if w.Rows < int64(s.Warmup) {
		c.Of = float64(w.Rows)
	}
	c.observe(values, s)
	if w.Rows >= int64(s.Warmup) {
		c.Fresh = freshRows
	}
	w.Columns = append(w.Columns, c)
}

// observe takes nil for a column that the batch lacks.
func (c *Column) observe(values *table.Column, s Sight) {
	rows, last := float64(s.Rows), LastValue(values, s.Rows)
	c.Refused = s.Refused && values == nil && c.Had >= c.Of
	c.Fresh = max(c.Fresh-s.Rows, 0)
	share := present(values, s.Rows)
	if last >= 0 && c.Of < usualRows { // a run without a value counts only once it has ended
		c.Had += share * rows
		c.Of += float64(c.Absent) + rows
	}
	c.Absent += s.Rows
	if last >= 0 {
		c.Absent = s.Rows - 1 - last
	}
	c.Missing += (1 - share - c.Missing) * (1 - math.Exp(-rows/usualRows))
	wrong := 0
	for i := last; i >= 0 && wrong < wrongRun; i-- {
		fault := s.Faults[i]
		if fault == nil && !values.Missing(i) {
			c.Wrong = 0
			break
		}
		if fault != nil && s.Column(fault.Column) == values && (fault.Reason == encode.WrongType || fault.Reason == encode.WrongLength) {
			wrong++
		}
	}
	c.Wrong += wrong
}

// LastValue returns the last row in which a column, which may be nil, has one, or -1.
func LastValue(c *table.Column, rows int) int {
	for i := rows - 1; c != nil && i >= 0; i-- {
		if !c.Missing(i) {
			return i
		}
	}
	return -1
}

// present returns the share of rows that have a value, from a few of them.
func present(c *table.Column, rows int) float64 {
	const most = 32
	looked, had := min(rows, most), 0
	for i := 0; c != nil && i < looked; i++ {
		row := i
		if rows > most { // an even stride could see only one of some kinds of row that take turns
			_, place := math.Modf(float64(i) * math.Phi)
			row = int(place * float64(rows))
		}
		if !c.Missing(row) {
			had++
		}
	}
	return float64(had) / float64(max(looked, 1))
}

// State is what is to be said of the columns, by their names.
type State struct {
	Changes map[string]string
	Missing map[string]float64 // the share of recent rows that lack each
}

// State tells of those that a layout reads, and of new ones that it does not. It takes nil while there is none.
func (w *Watch) State(layout *encode.Layout) State {
	var names []string
	for i := 0; layout != nil && i < len(layout.Fields); i++ {
		names = append(names, layout.Fields[i].Name)
	}
	s, reads := State{map[string]string{}, map[string]float64{}}, table.Among(names)
	for i := range w.Columns {
		c := &w.Columns[i]
		if layout != nil && !reads(c.Name) {
			if c.Fresh > 0 {
				s.Changes[c.Name] = report.Came
			}
			continue
		}
		s.Missing[c.Name] = math.Round(1000*c.Missing) / 1000
		switch {
		case c.gone():
			s.Changes[c.Name], s.Missing[c.Name] = report.Went, 1
		case c.Wrong >= wrongRun:
			s.Changes[c.Name] = report.Retyped
		case c.Fresh > 0 && layout == nil:
			s.Changes[c.Name] = report.Came
		}
	}
	return s
}
