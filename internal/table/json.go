package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
)

// DecodeJSON reads one Kafka message, all of it or nothing: one object, JSON
// Lines or an array of objects. Columns are in order of first appearance. The
// result does not alias data.
func DecodeJSON(data []byte, o Options) ([]*Batch, error) {
	switch {
	case len(data) > arrowsafe.MaxBytes:
		return nil, fmt.Errorf("the message has %d bytes, above the limit of %d", len(data), arrowsafe.MaxBytes)
	case arrowsafe.IsStream(data) || arrowsafe.IsFile(data):
		return nil, errors.New("not JSON: it looks like Arrow (for a topic of Arrow batches, set kafka.format: arrow)")
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("not JSON: it is empty")
	}
	r := jsonReader{scanner: scanner{data: data}, options: o, line: 1}
	b, err := r.read(func(rows *jsonRows) (bool, error) {
		if len(rows.lines) > arrowsafe.MaxRows {
			return false, fmt.Errorf("the message has more than %d rows, which is the limit", arrowsafe.MaxRows)
		}
		return false, nil
	})
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	o.settleDates(b)
	return []*Batch{b}, nil
}

// jsonReader reads objects from a message, or from a file through a window.
type jsonReader struct {
	scanner
	source  io.Reader // nil once data holds all that is left
	options Options

	line, counted int  // the line number at data[counted]
	inArray       bool // between the brackets of an array of objects
	members       []member
}

type member struct {
	column int
	cell   Cell
}

// next returns a batch of a file.
func (r *jsonReader) next() (*Batch, error) {
	return r.read(func(rows *jsonRows) (bool, error) {
		return batchIsFull(len(rows.lines), len(rows.columns), rows.contents), nil
	})
}

func (r *jsonReader) read(full func(*jsonRows) (bool, error)) (*Batch, error) {
	rows := jsonRows{options: r.options, byName: map[string]int{}}
	for done := false; !done; {
		err := r.row(&rows)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			done, err = full(&rows)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.lineHere(), err)
		}
	}
	if len(rows.lines) == 0 {
		return nil, io.EOF
	}
	return rows.batch()
}

func (r *jsonReader) lineHere() int {
	for i, c := range r.data[r.counted:r.pos] {
		if next := r.counted + i + 1; c == '\n' || (c == '\r' && next < len(r.data) && r.data[next] != '\n') {
			r.line++
		}
	}
	r.counted = r.pos
	return r.line
}

// row reads one object. If the window ends within it, it is read again.
func (r *jsonReader) row(rows *jsonRows) error {
	for {
		err := r.seekObject()
		found := err == nil
		start, line := r.pos, r.lineHere()
		if found {
			if err = r.object(rows); err == nil {
				return rows.add(r.members, line)
			}
		}
		if !errors.Is(err, errJSONEnd) {
			return err
		}
		r.pos = start
		if r.source == nil {
			if found || r.inArray || r.pos < len(r.data) {
				return err
			}
			return io.EOF
		}
		if err := r.refill(); err != nil {
			return err
		}
	}
}

// seekObject passes what may stand between objects.
func (r *jsonReader) seekObject() error {
	for {
		c, err := r.peek()
		switch rest := r.data[r.pos:]; {
		case err != nil:
			return err
		case c == '{':
			return nil
		case c == '[' && !r.inArray, c == ']' && r.inArray:
			r.inArray = !r.inArray
		case c == ',', c == endOfFileMark:
		case bytes.HasPrefix(rest, []byte(byteOrderMark)):
			r.pos += len(byteOrderMark) - 1
		case bytes.HasPrefix([]byte(byteOrderMark), rest):
			return errJSONEnd
		default:
			return r.unexpected("an object for each row")
		}
		r.pos++
	}
}

func (r *jsonReader) object(rows *jsonRows) error {
	r.members = r.members[:0]
	position := 0
	return r.sequence('}', func() error {
		key, err := r.key()
		if err != nil {
			return err
		}
		column, err := rows.columnOf(key, position)
		if err != nil {
			return err
		}
		position++
		cell, err := r.value(column != unused, 1)
		if err != nil {
			return fmt.Errorf("key %s: %w", quote(string(key[1:len(key)-1])), err)
		}
		if column != unused {
			r.members = append(r.members, member{column, cell})
		}
		return nil
	})
}

// refill drops what has been read and at least doubles the rest.
func (r *jsonReader) refill() error {
	rest := r.data[r.pos:]
	if len(rest) > maxRecord {
		return fmt.Errorf("an object is longer than %d MiB, which is the limit: put each row in an object of its own", maxRecord>>20)
	}
	window := bytes.NewBuffer(append(r.data[:0], rest...))
	_, err := io.CopyN(window, r.source, int64(max(len(rest), 256<<10)))
	r.data, r.pos, r.counted = window.Bytes(), 0, 0
	if errors.Is(err, io.EOF) {
		r.source = nil
		return nil
	}
	return err
}

// unused stands for the column of a key that is skipped.
const unused = -1

// jsonRows gathers objects into columns.
type jsonRows struct {
	options Options
	columns []Column
	lines   []int
	byName  map[string]int
	// recent holds the last object's keys, which the next nearly always repeats.
	recent []recentKey

	rowSize  int // bytes that a row takes in the columns
	contents int // bytes of strings and vectors
}

type recentKey struct {
	spelling string
	column   int
}

func (j *jsonRows) columnOf(key []byte, position int) (int, error) {
	if position < len(j.recent) && j.recent[position].spelling == string(key) {
		return j.recent[position].column, nil
	}
	name, err := unquote(key)
	if err != nil {
		return 0, err
	}
	column, known := j.byName[name]
	if !known {
		if column = unused; j.options.uses(name) {
			column = len(j.columns)
			j.columns = append(j.columns, Column{Name: name})
			j.byName[name] = column
			j.rowSize += 8
		}
	}
	if len(j.columns) > arrowsafe.MaxColumns || position >= arrowsafe.MaxColumns {
		return 0, fmt.Errorf("there are more than %d keys, which is the limit", arrowsafe.MaxColumns)
	}
	if position == len(j.recent) {
		j.recent = append(j.recent, recentKey{})
	}
	j.recent[position] = recentKey{string(key), column}
	return column, nil
}

func (j *jsonRows) add(members []member, line int) error {
	row := len(j.lines)
	for _, m := range members {
		c := &j.columns[m.column]
		if c.len() > row {
			return fmt.Errorf("the key %s appears twice in one object", quote(c.Name))
		}
		if c.cells == nil && (m.cell.Kind > Number || (m.cell.Str != "" && c.text == nil)) {
			j.rowSize += cellSize
		}
		j.contents += len(m.cell.Str) + 8*len(m.cell.Vec)
		if (row+1)*j.rowSize+j.contents > maxDecoded {
			return errTooLarge
		}
		c.pad(row)
		c.append(m.cell)
	}
	if (row+1)*j.rowSize > maxDecoded {
		return errTooLarge
	}
	j.lines = append(j.lines, line)
	return nil
}

func (c *Column) pad(rows int) {
	for c.len() < rows {
		c.append(Cell{})
	}
}

func (j *jsonRows) batch() (*Batch, error) {
	for i := range j.columns {
		j.columns[i].pad(len(j.lines))
	}
	index, err := indexColumns(j.columns)
	return &Batch{Rows: len(j.lines), Columns: j.columns, Sparse: true, index: index, lines: j.lines}, err
}
