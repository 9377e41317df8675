// Package json reads and writes JSON objects as batches.
package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
	"github.com/etastream/etastream/internal/codec/charset"
	"github.com/etastream/etastream/internal/table"
)

// Decode reads one Kafka message, all of it or nothing: one object, JSON
// Lines or an array of objects. Columns are in order of first appearance. The
// result does not alias data.
func Decode(data []byte, o table.Options) ([]*table.Batch, error) {
	switch {
	case len(data) > arrowsafe.MaxBytes:
		return nil, fmt.Errorf("the message has %d bytes, above the limit of %d", len(data), arrowsafe.MaxBytes)
	case arrowsafe.IsStream(data) || arrowsafe.IsFile(data):
		return nil, errors.New("not JSON: it looks like Arrow (for a topic of Arrow batches, set kafka.format: arrow)")
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("not JSON: it is empty")
	}
	r := reader{scanner: scanner{data: data}, options: o, line: 1}
	b, err := r.read(func(rows *gatherer) (bool, error) {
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
	o.SettleDates(b)
	return []*table.Batch{b}, nil
}

// reader reads objects from a message, or from a file through a window.
type reader struct {
	scanner
	source  io.Reader // nil once data holds all that is left
	options table.Options

	line, counted int  // the line number at data[counted]
	inArray       bool // between the brackets of an array of objects
	members       []member
}

type member struct {
	column int
	cell   table.Cell
}

// Open returns a function that gives a file's batches, and then io.EOF.
func Open(in io.Reader, o table.Options) func() (*table.Batch, error) {
	return (&reader{source: in, options: o, line: 1}).next
}

func (r *reader) next() (*table.Batch, error) {
	return r.read(func(rows *gatherer) (bool, error) {
		return table.BatchIsFull(len(rows.lines), len(rows.columns), rows.contents), nil
	})
}

func (r *reader) read(full func(*gatherer) (bool, error)) (*table.Batch, error) {
	rows := gatherer{options: r.options, byName: map[string]int{}}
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

func (r *reader) lineHere() int {
	for i, c := range r.data[r.counted:r.pos] {
		if next := r.counted + i + 1; c == '\n' || (c == '\r' && next < len(r.data) && r.data[next] != '\n') {
			r.line++
		}
	}
	r.counted = r.pos
	return r.line
}

// row reads one object. If the window ends within it, it is read again.
func (r *reader) row(rows *gatherer) error {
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
func (r *reader) seekObject() error {
	for {
		c, err := r.peek()
		switch rest := r.data[r.pos:]; {
		case err != nil:
			return err
		case c == '{':
			return nil
		case c == '[' && !r.inArray, c == ']' && r.inArray:
			r.inArray = !r.inArray
		case c == ',', c == charset.EndOfFileMark:
		case bytes.HasPrefix(rest, []byte(charset.ByteOrderMark)):
			r.pos += len(charset.ByteOrderMark) - 1
		case bytes.HasPrefix([]byte(charset.ByteOrderMark), rest):
			return errJSONEnd
		default:
			return r.unexpected("an object for each row")
		}
		r.pos++
	}
}

func (r *reader) object(rows *gatherer) error {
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
			return fmt.Errorf("key %s: %w", table.Quote(string(key[1:len(key)-1])), err)
		}
		if column != unused {
			r.members = append(r.members, member{column, cell})
		}
		return nil
	})
}

// refill drops what has been read and at least doubles the rest.
func (r *reader) refill() error {
	rest := r.data[r.pos:]
	if len(rest) > table.MaxRecord {
		return fmt.Errorf("an object is longer than %d MiB, which is the limit: put each row in an object of its own", table.MaxRecord>>20)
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

// gatherer gathers objects into columns.
type gatherer struct {
	options table.Options
	columns []table.Column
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

func (j *gatherer) columnOf(key []byte, position int) (int, error) {
	if position < len(j.recent) && j.recent[position].spelling == string(key) {
		return j.recent[position].column, nil
	}
	name, err := unquote(key)
	if err != nil {
		return 0, err
	}
	column, known := j.byName[name]
	if !known {
		if column = unused; j.options.Uses(name) {
			column = len(j.columns)
			j.columns = append(j.columns, table.Column{Name: name})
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

func (j *gatherer) add(members []member, line int) error {
	row := len(j.lines)
	for _, m := range members {
		c := &j.columns[m.column]
		if c.Len() > row {
			return fmt.Errorf("the key %s appears twice in one object", table.Quote(c.Name))
		}
		if c.Widens(m.cell) {
			j.rowSize += table.CellSize
		}
		j.contents += len(m.cell.Str) + 8*len(m.cell.Vec)
		if (row+1)*j.rowSize+j.contents > table.MaxDecoded {
			return table.ErrTooLarge
		}
		c.Pad(row)
		c.Append(m.cell)
	}
	if (row+1)*j.rowSize > table.MaxDecoded {
		return table.ErrTooLarge
	}
	j.lines = append(j.lines, line)
	return nil
}

func (j *gatherer) batch() (*table.Batch, error) {
	for i := range j.columns {
		j.columns[i].Pad(len(j.lines))
	}
	b := &table.Batch{Rows: len(j.lines), Columns: j.columns, Sparse: true, Lines: j.lines}
	return b, b.Index()
}
