package stages

import (
	"context"
	"io"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/offline"
)

// FitOptions are the choices of [Fit]. The zero value makes one pass over all rows.
type FitOptions struct {
	Rows   int       // train on this many leading rows, if positive
	Goal   mkl.Goal  // go on to this duality gap, if positive
	Exact  bool      // reach the Goal on the full kernel matrices instead
	Scores io.Writer // gets each row's prediction from before it was trained on
}

// Fit trains on a file and returns the model, as version 1 of a new lineage.
func Fit(ctx context.Context, cfg *config.Config, file files.File, o FitOptions, log *slog.Logger) (schemas.File, error) {
	return offline.Fit(ctx, cfg, file, offline.Options(o), log)
}

// Describe returns the feature columns and the classes, if any, that a job would
// choose from the file's rows.
func Describe(ctx context.Context, cfg *config.Config, file files.File, log *slog.Logger) ([]schemas.Field, []string, error) {
	return offline.Describe(ctx, cfg, file, log)
}

// Kernels examines the kernels that a job would build from the file's first rows.
func Kernels(ctx context.Context, cfg *config.Config, file files.File, log *slog.Logger) ([]report.Kernel, error) {
	return offline.Kernels(ctx, cfg, file, log)
}
