package stages

import (
	"context"
	"io"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/control"
)

// Check reports what a job needs of its cluster, what is there, and what the
// config would do to stored state. It changes nothing, and returns every problem.
func Check(ctx context.Context, cfg *config.Config, out io.Writer, log *slog.Logger) error {
	return control.Check(ctx, cfg, out, log)
}

// Live returns the live model. With history set it also returns the job's holds
// and history, if it may read the state topic.
func Live(ctx context.Context, cfg *config.Config, history bool, log *slog.Logger) (file schemas.File, job *report.Job, err error) {
	return control.Live(ctx, cfg, history, log)
}

// Rollback publishes an earlier model under a new version, which it returns, and
// holds it until [Resume]. With rewind the learner also forgets every row since.
func Rollback(ctx context.Context, cfg *config.Config, version int64, rewind bool, log *slog.Logger) (int64, error) {
	return control.Rollback(ctx, cfg, version, rewind, log)
}

// Resume lets publishing go on, past the gate for once, and reports whether
// anything was holding it.
func Resume(ctx context.Context, cfg *config.Config, log *slog.Logger) (held bool, err error) {
	return control.Resume(ctx, cfg, log)
}

// Reset drops the learner and its history, and returns the name of the new
// lineage. The live model stays until that lineage publishes its first.
func Reset(ctx context.Context, cfg *config.Config, log *slog.Logger) (string, error) {
	return control.Reset(ctx, cfg, log)
}
