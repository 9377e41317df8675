// Package files reads data files, and applies a model to them.
package files

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"golang.org/x/sync/semaphore"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/table"
)

// File is a data file, or standard input.
type File struct {
	Name string
	// Open starts reading from the beginning.
	Open func() (io.ReadCloser, error)
}

// queueBytes bounds the batches that are read ahead: enough for a large step, and
// few enough to be still in cache when their turn comes.
const queueBytes = 3 << 20

// ErrEnough from a visit ends the reading of a file early, and is no failure.
var ErrEnough = errors.New("enough rows")

// Each calls visit with the file's batches in order, while the next few are read
// and decoded. A batch is valid only during its visit.
func (f File) Each(ctx context.Context, o table.Options, log *slog.Logger, visit func(*table.Batch) error) error {
	in, err := f.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	batches, done := make(chan *table.Batch, 256), make(chan error, 1)
	memory := semaphore.NewWeighted(queueBytes)
	go func() {
		defer close(batches)
		done <- f.decode(in, o, log, func(b *table.Batch) error {
			if err := memory.Acquire(ctx, min(b.Bytes(), queueBytes)); err != nil {
				return err
			}
			select {
			case batches <- b:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case b, ok := <-batches:
			if !ok {
				return <-done
			}
			memory.Release(min(b.Bytes(), queueBytes))
			if err := visit(b); errors.Is(err, ErrEnough) {
				return nil
			} else if err != nil {
				return err
			}
			b.Release()
		}
	}
}

func (f File) decode(in io.Reader, o table.Options, log *slog.Logger, send func(*table.Batch) error) error {
	reader, err := codec.NewReader(in, f.Name, o)
	if err != nil {
		return err
	}
	for logged := 0; ; {
		b, err := reader.Next()
		for _, note := range reader.Notes()[logged:] {
			log.Info(note, "file", f.Name)
			logged++
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := send(b); err != nil {
			return err
		}
	}
}

// CountRows reads through the file to count its rows.
func (f File) CountRows(ctx context.Context, o table.Options) (rows int, err error) {
	err = f.Each(ctx, o, slog.New(slog.DiscardHandler), func(b *table.Batch) error {
		rows += b.Rows
		return nil
	})
	return rows, err
}
