package table

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
)

const maxCSVColumns = arrowsafe.MaxColumns

// csvReader keeps one batch of rows in hand beyond the one it returns, so that
// a column's type never rests on the few values at the end of a batch.
type csvReader struct {
	splitter splitter
	options  Options
	notes    *notes
	header   record
	named    int // cells up to the last name
	columns  []csvColumn
	style    fileStyle

	ahead  []record
	held   *record // read, but behind empty lines that are yet to be given out
	blanks int     // such empty lines
	totals int     // rows so far that start with a word for a total
	last   record
}

func newCSVReader(in io.Reader, o Options, n *notes) (*csvReader, error) {
	lines := newLineReader(in, n)
	l, err := findLayout(lines, o)
	if err != nil {
		return nil, err
	}
	r := &csvReader{splitter: splitter{lines: lines, separator: l.separator}, options: o, notes: n, header: l.header}
	r.style = newFileStyle(o, l.separator)
	if l.separator != "," && l.separator != noSeparator {
		n.add("separator", "columns are separated by %q", l.separator)
	}
	for lines.number < l.header.line-1 {
		if title, _ := lines.next(); strings.Trim(title, " "+l.separator) != "" {
			n.add("title", "the header is on line %d: skipped %s and whatever else is above it", l.header.line, quote(title))
		}
	}
	if _, err := r.splitter.next(); err != nil {
		return nil, err
	}
	return r, r.nameColumns()
}

func (r *csvReader) nameColumns() error {
	var used []Column
	for i, name := range r.header.cells {
		if name != "" {
			r.named = i + 1
		}
		if i == 0 {
			name = strings.TrimPrefix(name, "# ") // as numpy.savetxt writes it
		}
		c := csvColumn{name: name, position: i, used: r.options.uses(name)}
		if i == 0 && (name == "" || name == "Unnamed: 0") {
			r.notes.add("index", "the first column has no name: skipped it as a row index")
			c.used = false
		}
		if slices.ContainsFunc(r.options.Text, func(text string) bool { return r.refersTo(text, name) }) {
			c.class = textCells
		}
		if c.used && name != "" {
			used = append(used, Column{Name: name})
		}
		r.columns = append(r.columns, c)
	}
	if _, err := indexColumns(used); err != nil {
		return fmt.Errorf("line %d: %w", r.header.line, err)
	}
	return nil
}

// refersTo matches names as Batch.Column does.
func (r *csvReader) refersTo(wanted, name string) bool {
	return wanted == name || (fold(wanted) == fold(name) && !slices.Contains(r.header.cells, wanted))
}

func (r *csvReader) next() (*Batch, error) {
	rows := r.ahead
	var err error
	if rows == nil {
		if rows, err = r.readRows(); err != nil {
			return nil, err
		}
	}
	if len(rows) == 0 {
		return nil, io.EOF
	}
	if r.ahead, err = r.readRows(); err != nil {
		return nil, err
	}
	r.settle(slices.Concat(rows, r.ahead))
	return r.convert(rows)
}

func (r *csvReader) readRows() ([]record, error) {
	var rows []record
	for size := 0; !batchIsFull(len(rows), len(r.columns), size); {
		row, err := r.readRow()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
		size += row.size
	}
	return rows, nil
}

// readRow skips empty rows, except in a file of one column. There an empty
// line before the last row is how a missing value is written.
func (r *csvReader) readRow() (record, error) {
	single := len(r.columns) == 1
	for r.held == nil {
		row, err := r.splitter.next()
		switch {
		case errors.Is(err, io.EOF) && r.totals == 1 && r.last.isTotal() && r.last.line > r.header.line+2:
			return row, fmt.Errorf("line %d starts with %s and looks like a row of totals: remove it, or if it is data move it up", r.last.line, quote(r.last.cell(0)))
		case err != nil:
			return row, err
		case single && row.cells == nil:
			r.blanks++
		case !single && row.filled() == 0:
			r.notes.add("blank", "skipped empty rows, the first on line %d", row.line)
		case slices.Equal(row.cells, r.header.cells) && !single:
			r.notes.add("repeat", "skipped repeats of the header, the first on line %d", row.line)
		case row.line == r.header.line+1 && row.isRule():
			r.notes.add("rule", "skipped the dashes under the header, on line %d", row.line)
		default:
			r.held, r.last = &row, row
			r.totals += btoi(!single && row.isTotal())
		}
	}
	if r.blanks > 0 {
		blank := record{line: r.held.line - r.blanks}
		r.notes.add("blank", "empty lines in a file of one column are missing values, the first on line %d", blank.line)
		r.blanks--
		return blank, nil
	}
	row := *r.held
	r.held = nil
	return row, r.checkWidth(row)
}

func (r record) isRule() bool {
	return r.filled() > 0 && !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.Trim(cell, "-=") != "" })
}

func (r record) isTotal() bool {
	word := strings.TrimSuffix(r.cell(0), ":")
	return slices.ContainsFunc([]string{"total", "totals", "grand total", "sum"}, func(w string) bool { return strings.EqualFold(w, word) })
}

// checkWidth lets a row differ from the header only in empty cells at its end.
func (r *csvReader) checkWidth(row record) error {
	n := len(row.cells)
	if n < r.named {
		return fmt.Errorf("line %d has %d cells, but the header on line %d has %d: complete or remove the row (it starts with %s)",
			row.line, n, r.header.line, r.named, quote(row.cells[0]))
	}
	if extra := (record{cells: row.cells[min(n, len(r.columns)):]}); extra.filled() > 0 {
		return fmt.Errorf("line %d has %d cells, but the header on line %d has %d: name every column, and put quotes around cells that hold %q",
			row.line, n, r.header.line, len(r.columns), r.splitter.separator)
	}
	return nil
}

// settle types the columns that have their first values in rows. Unused ones
// count too, since they show how the file writes numbers and dates.
func (r *csvReader) settle(rows []record) {
	for i := range r.columns {
		c := &r.columns[i]
		if c.class != noCells {
			continue
		}
		if mixed := c.settle(rows, &r.style); mixed != noCells && c.used {
			r.notes.add("mixed "+c.name, "column %s is read as strings, since much of it is not %s", quote(c.name), mixed.plural())
		}
		if c.used && c.class == numberCells && c.reading == second && r.style.decimal.forced == open {
			r.notes.add("decimal", "numbers have decimal commas, as in column %s", quote(c.name))
		}
	}
}

func (r *csvReader) convert(rows []record) (*Batch, error) {
	b := &Batch{Rows: len(rows), lines: make([]int, len(rows))}
	for i, row := range rows {
		b.lines[i] = row.line
	}
	for i := range r.columns {
		c := &r.columns[i]
		if !c.used {
			continue
		}
		if c.name == "" {
			if at := slices.IndexFunc(rows, func(row record) bool { return row.cell(i) != "" }); at >= 0 {
				return nil, fmt.Errorf("line %d: column %d holds %s but has no name on line %d: name or remove it", rows[at].line, i+1, quote(rows[at].cell(i)), r.header.line)
			}
			continue
		}
		column := Column{Name: c.name, nums: make([]float64, 0, len(rows))}
		for _, row := range rows {
			cell, err := c.parse(row.cell(i), &r.style)
			if err != nil {
				return nil, fmt.Errorf("line %d, column %s: %s %w", row.line, quote(c.name), quote(row.cell(i)), err)
			}
			column.append(cell)
		}
		b.Columns = append(b.Columns, column)
	}
	var err error
	b.index, err = indexColumns(b.Columns)
	return b, err
}
