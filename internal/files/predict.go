package files

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
)

// Predict writes a CSV line for each row of the file. A row that cannot be scored
// is logged, and its cells are left empty.
func Predict(ctx context.Context, cfg *config.Config, p *predict.Predictor, file File, out io.Writer, log *slog.Logger) error {
	w, unscored := newCSVWriter(out), encode.NewFaultLog(log, "row not scored")
	err := file.Each(ctx, p.Options(cfg.Spelling()), log, func(b *table.Batch) error {
		scores, faults, err := p.Batch(b)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		unscored.Batch(file.Name, b, faults)
		return w.out.WriteAll(w.rows(p.Update, scores))
	})
	if err != nil {
		return err
	}
	w.rows(p.Update, nil) // a file with no rows still gets a header
	return w.flush()
}
