package demo

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/table"
)

// Write puts the demo's data and config in a folder. It overwrites no file.
func Write(dir string, out io.Writer) error {
	stream := payments.New(1)
	past := stream.Draw(40_000)
	events, err1 := payments.Events(past)
	chargebacks, err2 := payments.Chargebacks(past)
	later, err3 := payments.Events(stream.Draw(200))
	if err := errors.Join(err1, err2, err3, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	for _, file := range []struct {
		name  string
		write func(io.Writer) error
	}{
		{"payments.csv", asCSV(events)},
		{"chargebacks.csv", asCSV(chargebacks)},
		{"new.csv", asCSV(later)},
		{"job.yaml", func(w io.Writer) error { _, err := fmt.Fprintf(w, job, "127.0.0.1:9092"); return err }},
	} {
		f, err := os.OpenFile(filepath.Join(dir, file.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			err = errors.Join(file.write(f), f.Close())
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "wrote", f.Name())
	}
	return nil
}

func asCSV(b *table.Batch) func(io.Writer) error {
	records := make([][]string, 1+b.Rows)
	for _, c := range b.Columns {
		records[0] = append(records[0], c.Name)
		for i := range b.Rows {
			records[1+i] = append(records[1+i], c.At(i).Text())
		}
	}
	return func(w io.Writer) error { return csv.NewWriter(w).WriteAll(records) }
}
