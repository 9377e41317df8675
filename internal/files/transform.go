package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
)

// recordValues bounds the features in one record batch, and so in memory.
const recordValues = 2 << 20

// Transform writes an Arrow file with a row for each of the file's, and for each
// kernel a column of fixed-size lists that hold its φ. A kernel without features
// gets a single 0. A row that cannot be read is logged, and its lists are null.
func Transform(ctx context.Context, cfg *config.Config, p *predict.Predictor, file File, out io.Writer, log *slog.Logger) error {
	w, err := newFeatureWriter(p.Basis, out)
	if err != nil {
		return err
	}
	unread := encode.NewFaultLog(log, "row not transformed")
	err = file.Each(ctx, p.Options(cfg.Spelling()), log, func(b *table.Batch) error {
		rows, faults, err := p.Read(b)
		if err != nil {
			return fmt.Errorf("%s: %w", file.NameOf(b), err)
		}
		unread.Batch(file.NameOf(b), b, faults)
		for lo := 0; lo < b.Rows && err == nil; lo += w.rows {
			err = errors.Join(ctx.Err(), w.write(rows.Slice(lo, min(lo+w.rows, b.Rows)), faults, lo))
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.file.Close()
}

type featureWriter struct {
	basis   *basis.Basis
	schema  *arrow.Schema
	file    *ipc.FileWriter
	rows    int         // the most in one record batch
	columns [][]float32 // reused from one to the next
}

func newFeatureWriter(b *basis.Basis, out io.Writer) (w *featureWriter, err error) {
	w = &featureWriter{basis: b, rows: max(recordValues/(b.Rank+len(b.Groups)), 1)}
	var fields []arrow.Field
	for j, size := range b.Groups {
		size = max(size, 1) // Arrow's Go library has no lists of length 0
		lists := arrow.FixedSizeListOf(int32(size), arrow.PrimitiveTypes.Float32)
		fields = append(fields, arrow.Field{Name: b.Kernels[j].Name, Type: lists, Nullable: true})
		w.columns = append(w.columns, make([]float32, w.rows*size))
	}
	w.schema = arrow.NewSchema(fields, nil)
	w.file, err = ipc.NewFileWriter(&positionWriter{Writer: out}, ipc.WithSchema(w.schema))
	return w, err
}

// write adds one record batch. Its rows have the indices from first on in faults.
func (w *featureWriter) write(rows encode.Rows, faults encode.Faults, first int) error {
	n, nulls := rows.Len(), 0
	valid := make([]byte, bitutil.BytesForBits(int64(n)))
	phi := w.basis.Features(rows, false)
	for i := range n {
		row := phi.Row(i)
		if faults[first+i] == nil {
			bitutil.SetBit(valid, i)
		} else {
			nulls++
			clear(row)
		}
		for j, size := range w.basis.Groups {
			row = row[copy(w.columns[j][i*size:], row[:size]):]
		}
	}
	arrays := make([]arrow.Array, len(w.columns))
	for j, column := range w.columns {
		column = column[:len(column)/w.rows*n]
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Float32Traits.CastToBytes(column))}
		values := array.NewData(arrow.PrimitiveTypes.Float32, len(column), buffers, nil, 0, 0)
		arrays[j] = array.NewFixedSizeListData(array.NewData(
			w.schema.Field(j).Type, n, []*memory.Buffer{memory.NewBufferBytes(valid)}, []arrow.ArrayData{values}, nulls, 0))
	}
	return w.file.Write(array.NewRecord(w.schema, arrays, int64(n)))
}

// positionWriter lets an Arrow file go to a pipe. Arrow's writer demands Seek, but
// only to ask where it is.
type positionWriter struct {
	io.Writer
	position int64
}

func (w *positionWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.position += int64(n)
	return n, err
}

func (w *positionWriter) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekCurrent {
		return 0, errors.ErrUnsupported
	}
	return w.position, nil
}
