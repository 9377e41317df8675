package codec

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/etastream/etastream/internal/codec/arrow"
	"github.com/etastream/etastream/internal/codec/arrowsafe"
	"github.com/etastream/etastream/internal/codec/charset"
	"github.com/etastream/etastream/internal/codec/csv"
	"github.com/etastream/etastream/internal/codec/json"
	"github.com/etastream/etastream/internal/table"
)

// Reader reads a file or pipe in batches, in bounded memory.
type Reader struct {
	name    string
	options table.Options
	next    func() (*table.Batch, error)
	notes   []string
	noted   map[string]bool // the topics of the notes
	err     error
}

// NewReader tells CSV, JSON Lines and Arrow apart by content. The name is used
// only in errors. An Arrow file, whose index is at its end, is first copied to
// a temporary file unless r can seek.
func NewReader(r io.Reader, name string, o table.Options) (*Reader, error) {
	reader := &Reader{name: name, options: o, noted: map[string]bool{}}
	err := o.Check()
	if err == nil {
		err = reader.open(r, o)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return reader, nil
}

// Next returns the next batch, which has at least one row, or io.EOF at the
// end. After an error it keeps returning that error.
func (r *Reader) Next() (*table.Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	b, err := r.next()
	switch {
	case err == nil:
		r.options.SettleDates(b)
		return b, nil
	case errors.Is(err, io.EOF):
		r.err = io.EOF
	default:
		r.err = fmt.Errorf("%s: %w", r.name, err)
	}
	return nil, r.err
}

// Notes lists what has been assumed about the file so far, for the log. Later
// calls of Next can add to the list.
func (r *Reader) Notes() []string { return slices.Clone(r.notes) }

// note keeps the first note of each topic.
func (r *Reader) note(topic, format string, args ...any) {
	if !r.noted[topic] {
		r.noted[topic], r.notes = true, append(r.notes, fmt.Sprintf(format, args...))
	}
}

// jsonStart is narrow enough to leave a CSV header such as "[id],x" alone.
var jsonStart = regexp.MustCompile(`^\x{feff}?\s*(\{\s*(["'}]|\w+\s*:|$)|\[\s*([{\[]|\]\s*$|$))`)

func (r *Reader) open(source io.Reader, o table.Options) error {
	in := bufio.NewReaderSize(source, 64<<10)
	head, err := peek(in)
	switch {
	case err != nil:
		return err
	case arrowsafe.IsFile(head):
		r.next, err = arrow.OpenFile(source, in, o)
		return err
	case arrowsafe.IsStream(head):
		r.next = arrow.OpenStream(in, o)
		return nil
	}
	if err := refuseForeign(head); err != nil {
		return err
	}
	if wide, name := charset.Wide(head); wide != nil {
		r.note("encoding", "read as %s", name)
		in = bufio.NewReaderSize(wide.NewDecoder().Reader(in), 64<<10)
		if head, err = peek(in); err != nil {
			return err
		}
	}
	if jsonStart.Match(head) {
		r.next = json.Open(in, o)
		return nil
	}
	r.next, err = csv.Open(in, o, r.note)
	return err
}

func peek(in *bufio.Reader) ([]byte, error) {
	head, err := in.Peek(512)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

func refuseForeign(head []byte) error {
	const export, unpack = "save it as CSV or Arrow", "decompress it, or pipe it to standard input"
	for _, f := range []struct{ magic, what, fix string }{
		{"PAR1\x15", "a Parquet file", export},
		{"FEA1", "a Feather version 1 file", export},
		{"PK\x03\x04", "an Excel workbook or a ZIP archive", export},
		{"\xd0\xcf\x11\xe0", "an Excel workbook", export},
		{"<?xml", "an XML file", export},
		{"\x1f\x8b", "a gzip file", unpack},
		{"\x28\xb5\x2f\xfd", "a zstd file", unpack},
		{"\xfd7zXZ", "an xz file", unpack},
	} {
		if bytes.HasPrefix(head, []byte(f.magic)) {
			return fmt.Errorf("this is %s: %s", f.what, f.fix)
		}
	}
	return nil
}
