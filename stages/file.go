package stages

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/etastream/etastream/internal/table"
)

// File is a data file, or standard input.
type File struct {
	Name string
	// Open starts reading from the beginning.
	Open func() (io.ReadCloser, error)
}

// errEnough ends the reading of a file early, and is no failure.
var errEnough = errors.New("enough rows")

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

	batches, done := make(chan *table.Batch, 8), make(chan error, 1)
	go func() {
		defer close(batches)
		done <- f.decode(ctx, in, o, log, batches)
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case b, ok := <-batches:
			if !ok {
				return <-done
			}
			if err := visit(b); errors.Is(err, errEnough) {
				return nil
			} else if err != nil {
				return err
			}
			b.Release()
		}
	}
}

func (f File) decode(ctx context.Context, in io.Reader, o table.Options, log *slog.Logger, out chan<- *table.Batch) error {
	reader, err := table.NewReader(in, f.Name, o)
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
		select {
		case out <- b:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
