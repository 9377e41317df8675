package arrow

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/etastream/etastream/internal/codec/arrowsafe"
	"github.com/etastream/etastream/internal/table"
)

// OpenStream returns a function that gives an IPC stream's batches, and then io.EOF.
func OpenStream(in io.Reader, o table.Options) func() (*table.Batch, error) {
	return (&pieces{records: arrowsafe.NewStreamReader(in), converter: converter{options: o}}).next
}

// OpenFile is OpenStream for the file format, whose index is at its end. The
// buffer in has read ahead in source. Unless that can seek, it is first copied to
// a temporary file.
func OpenFile(source io.Reader, in *bufio.Reader, o table.Options) (func() (*table.Batch, error), error) {
	if section := remainder(source, in.Buffered()); section != nil {
		return (&pieces{records: arrowsafe.NewFileReader(section, section.Size()), converter: converter{options: o}}).next, nil
	}
	spool, err := os.CreateTemp("", "etastream-*.arrow")
	if err != nil {
		return nil, fmt.Errorf("an Arrow file on a pipe needs a temporary copy: %w", err)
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
		return nil, err
	}
	file := &pieces{records: arrowsafe.NewFileReader(spool, size), converter: converter{options: o}}
	return func() (*table.Batch, error) {
		b, err := file.next()
		if err != nil {
			discard()
		}
		return b, err
	}, nil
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

// pieces hands out large records a piece at a time.
type pieces struct {
	records   *arrowsafe.Reader
	converter converter
	record    arrow.Record
	done      int // rows of record that have been handed out
}

func (f *pieces) next() (b *table.Batch, err error) {
	for f.record == nil || f.done == int(f.record.NumRows()) {
		if f.record, err = f.records.Next(); err != nil {
			return nil, err
		}
		f.done = 0
	}
	lo := f.done
	f.done += min(int(f.record.NumRows())-lo, table.BatchRows, 1+table.BatchCells/int(1+f.record.NumCols()))
	f.converter.spent = 0
	err = arrowsafe.Guard(func() error {
		b, err = f.converter.batch(f.record, lo, f.done)
		return err
	})
	return b, err
}
