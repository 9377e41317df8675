package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
)

const (
	// maxRecord bounds one CSV row or JSON object of a file.
	maxRecord = 16 << 20

	batchRows, batchCells, batchBytes = 4096, 1 << 20, 16 << 20

	byteOrderMark = "\ufeff"
	endOfFileMark = 0x1a // left by DOS tools
)

func batchIsFull(rows, columns, size int) bool {
	return rows >= batchRows || rows*columns >= batchCells || size >= batchBytes
}

// Reader reads a file or pipe in batches, in bounded memory.
type Reader struct {
	name    string
	options Options
	next    func() (*Batch, error)
	notes   notes
	err     error
}

// NewReader tells CSV, JSON Lines and Arrow apart by content. The name is used
// only in errors. An Arrow file, whose index is at its end, is first copied to
// a temporary file unless r can seek.
func NewReader(r io.Reader, name string, o Options) (*Reader, error) {
	reader := &Reader{name: name, options: o}
	err := o.check()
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
func (r *Reader) Next() (*Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	b, err := r.next()
	switch {
	case err == nil:
		r.options.settleDates(b)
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
func (r *Reader) Notes() []string { return slices.Clone(r.notes.list) }

// notes keeps the first note of each topic.
type notes struct {
	list   []string
	topics map[string]bool
}

func (n *notes) add(topic, format string, args ...any) {
	if n.topics[topic] {
		return
	}
	if n.topics == nil {
		n.topics = map[string]bool{}
	}
	n.topics[topic] = true
	n.list = append(n.list, fmt.Sprintf(format, args...))
}

// jsonStart is narrow enough to leave a CSV header such as "[id],x" alone.
var jsonStart = regexp.MustCompile(`^\x{feff}?\s*(\{\s*(["'}]|\w+\s*:|$)|\[\s*([{\[]|\]\s*$|$))`)

func (r *Reader) open(source io.Reader, o Options) error {
	in := bufio.NewReaderSize(source, 64<<10)
	head, err := peek(in)
	switch {
	case err != nil:
		return err
	case arrowsafe.IsFile(head):
		return r.openArrowFile(source, in, o)
	case arrowsafe.IsStream(head):
		r.next = (&arrowFile{records: arrowsafe.NewStreamReader(in), converter: converter{options: o}}).next
		return nil
	}
	if err := refuseForeign(head); err != nil {
		return err
	}
	if wide, name := wideEncoding(head); wide != nil {
		r.notes.add("encoding", "read as %s", name)
		in = bufio.NewReaderSize(wide.NewDecoder().Reader(in), 64<<10)
		if head, err = peek(in); err != nil {
			return err
		}
	}
	if jsonStart.Match(head) {
		r.next = (&jsonReader{source: in, options: o, line: 1}).next
		return nil
	}
	csv, err := newCSVReader(in, o, &r.notes)
	r.next = csv.next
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

// wideEncoding recognises UTF-16 and UTF-32 by a byte order mark, or UTF-16 by
// the zero bytes of its first two characters.
func wideEncoding(head []byte) (encoding.Encoding, string) {
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	zeros := func(i int) bool { return len(head) >= 4 && head[i] == 0 && head[i+2] == 0 && head[1-i] != 0 }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "UTF-32"
	case starts("\xff\xfe"), zeros(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16"
	case starts("\xfe\xff"), zeros(0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "UTF-16"
	}
	return nil, ""
}

func (r *Reader) openArrowFile(source io.Reader, in *bufio.Reader, o Options) error {
	if section := remainder(source, in.Buffered()); section != nil {
		r.next = (&arrowFile{records: arrowsafe.NewFileReader(section, section.Size()), converter: converter{options: o}}).next
		return nil
	}
	spool, err := os.CreateTemp("", "etastream-*.arrow")
	if err != nil {
		return fmt.Errorf("an Arrow file on a pipe needs a temporary copy: %w", err)
	}
	// Where an open file can be unlinked, not even a kill leaves it behind.
	unlinked := os.Remove(spool.Name()) == nil
	discard := func() {
		_ = spool.Close()
		if !unlinked {
			_ = os.Remove(spool.Name())
		}
	}
	size, err := io.Copy(spool, in)
	if err != nil {
		discard()
		return err
	}
	file := &arrowFile{records: arrowsafe.NewFileReader(spool, size), converter: converter{options: o}}
	r.next = func() (*Batch, error) {
		b, err := file.next()
		if err != nil {
			discard()
		}
		return b, err
	}
	return nil
}

// remainder returns source from where it stood before some bytes were read
// ahead, or nil if it cannot seek.
func remainder(source io.Reader, readAhead int) *io.SectionReader {
	file, ok := source.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	here, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	start := here - int64(readAhead)
	return io.NewSectionReader(file, start, end-start)
}

// arrowFile hands out large records a piece at a time.
type arrowFile struct {
	records   *arrowsafe.Reader
	converter converter
	record    arrow.Record
	done      int // rows of record that have been handed out
}

func (f *arrowFile) next() (b *Batch, err error) {
	for f.record == nil || f.done == int(f.record.NumRows()) {
		if f.record, err = f.records.Next(); err != nil {
			return nil, err
		}
		f.done = 0
	}
	lo := f.done
	f.done += min(int(f.record.NumRows())-lo, batchRows, 1+batchCells/int(1+f.record.NumCols()))
	f.converter.spent = 0
	err = arrowsafe.Guard(func() error {
		b, err = f.converter.batch(f.record, lo, f.done)
		return err
	})
	return b, err
}
