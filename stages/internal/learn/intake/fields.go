package intake

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// census counts what a column's cells look like.
type census struct {
	present, numbers, times, others int
	numerals, decimals, padded      int // strings that spell a number; with a fraction; like 007
	words                           int
	lengths                         []int // of the vectors
	distinct                        map[string]bool
}

func (c *census) add(cell table.Cell) {
	if encode.IsMissing(cell) {
		return
	}
	c.present++
	switch cell.Kind {
	case table.Number, table.Bool:
		c.numbers++
	case table.Time:
		c.times++
	case table.Vector:
		c.lengths = append(c.lengths, len(cell.Vec))
	case table.String:
		c.addString(strings.TrimSpace(cell.Str))
	default:
		c.others++
	}
}

func (c *census) addString(s string) {
	if c.distinct == nil {
		c.distinct = map[string]bool{}
	}
	c.distinct[s] = true
	if v, ok := table.ParseNumber(s); ok {
		c.numerals++
		if v != float64(int64(v)) {
			c.decimals++
		} else if len(s) > 1 && s[0] == '0' && s[1] != '.' {
			c.padded++
		}
	} else if _, ok := table.ParseTime(s); ok || table.IsAmbiguousDate(s) {
		c.times++
	}
	c.words += len(strings.Fields(s))
	for _, r := range s {
		if r >= 0x3040 && r <= 0x9fff { // Chinese and Japanese are written without spaces
			c.words++
		}
	}
}

const fewLevels = 32

func (c *census) most(n int) bool { return 5*n >= 4*c.present }

// field returns the kind that most cells fit. The rest are then rejected one by
// one, so an odd cell never turns a numeric column into categories.
func (c *census) field(name string) (f schemas.Field, usable bool) {
	f.Name = name
	quantities := c.padded == 0 && (c.decimals > 0 || len(c.distinct) > fewLevels)
	switch {
	case c.present == 0:
		f.Kind, f.Lenient = schemas.Number, true
	case 2*len(c.lengths) > c.present:
		slices.Sort(c.lengths)
		f.Kind, f.Length = schemas.Vector, c.lengths[len(c.lengths)/2]
		first, _ := slices.BinarySearch(c.lengths, f.Length)
		after, _ := slices.BinarySearch(c.lengths, f.Length+1)
		return f, f.Length > 0 && 3*(after-first) >= 2*len(c.lengths)
	case 2*(c.others+len(c.lengths)) >= c.present:
		return f, false
	case 2*c.numbers > c.present, c.most(c.numbers+c.numerals) && quantities:
		f.Kind = schemas.Number
	case c.most(c.times):
		f.Kind = schemas.Time
	case c.words >= 3*c.present && (len(c.distinct) > 2*fewLevels || 2*len(c.distinct) > c.present):
		f.Kind = schemas.Text
	default:
		f.Kind = schemas.Category
	}
	return f, true
}

// chooseFields returns the feature columns, and the place of each among the names.
func (w *warmup) chooseFields(spec *Spec, log *slog.Logger) (fields []schemas.Field, sources []int, err error) {
	data := &spec.Data
	known := table.Among(w.Names)
	for _, name := range slices.Concat(data.Categorical, data.Text) {
		if !known(name) && !table.Among(slices.Concat(data.Labels, data.Ignore))(name) && data.Features == nil {
			log.Warn("a column listed in data.categorical or data.text is not in the warm-up rows", "column", name)
		}
	}
	categorical, text, wanted := table.Among(data.Categorical), table.Among(data.Text), spec.Kernels.Read()
	for source, name := range w.Names {
		if !wanted(name) {
			continue
		}
		var c census
		for i := range w.Rows {
			c.add(w.Rows[i].at(source))
		}
		field, usable := c.field(name)
		switch {
		case categorical(name):
			field = schemas.Field{Name: name, Kind: schemas.Category}
		case text(name):
			field = schemas.Field{Name: name, Kind: schemas.Text}
		case !usable && data.Features != nil:
			return nil, nil, fmt.Errorf("feature %q holds neither numbers, strings, times nor vectors of one length", name)
		case !usable:
			log.Warn("column ignored: it holds neither numbers, strings, times nor vectors of one length", "column", name)
			continue
		case field.Lenient:
			log.Warn("column is empty so far and will be read as numbers; if it holds strings, list it in data.categorical", "column", name)
		}
		if field.Kind == schemas.Text && spec.Kernels != nil && !spec.Kernels.Named()(name) {
			log.Warn("text column unused: give it a linear kernel of its own", "column", name)
		}
		fields, sources = append(fields, field), append(sources, source)
	}
	if len(fields) == 0 {
		return nil, nil, errors.New("the rows have no feature column, or none that the kernels name")
	}
	return fields, sources, nil
}

// Description is what a learner makes of the columns.
type Description struct {
	Fields  []schemas.Field
	Classes []string // empty for regression
}

// Describe returns the fields and classes that the rows so far suggest.
func (in *Intake) Describe() (Description, error) {
	if in.warmup == nil {
		return Description{in.Layout.Fields, in.Target.Classes}, nil
	}
	if len(in.warmup.Rows) == 0 {
		return Description{}, ErrNoRows
	}
	fields, _, err := in.warmup.chooseFields(in.spec, in.log)
	goal, targetErr := chooseTarget(in.spec, in.warmup.Rows)
	return Description{fields, goal.Classes}, errors.Join(err, targetErr)
}
