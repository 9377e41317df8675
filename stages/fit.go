package stages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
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
	learner := learn.New(cfg, log)
	if o.Exact {
		if err := learner.KeepExact(); err != nil {
			return schemas.File{}, err
		}
	} else if o.Goal.Gap > 0 {
		learner.Keep()
	}
	var scores *files.ScoreWriter
	if o.Scores != nil {
		scores = files.NewScoreWriter(o.Scores)
		learner.OnScores = scores.Scored
	}
	if err := feedFile(ctx, cfg, file, o.Rows, learner, scores, log); err != nil {
		return schemas.File{}, err
	}
	if err := learner.Flush(); errors.Is(err, learn.ErrNoRows) {
		return schemas.File{}, fmt.Errorf("%s has no usable row with the label %q", file.Name, cfg.Data.Labels[0])
	} else if err != nil {
		return schemas.File{}, err
	}
	snapshot, err := solve(ctx, learner, o)
	if err != nil {
		return schemas.File{}, err
	}
	u := snapshot.Update
	u.Lineage, u.Version, u.Created = store.NewID(), 1, time.Now().UTC()
	if scores != nil {
		if err := scores.Close(u); err != nil {
			return schemas.File{}, err
		}
	}
	update, err := u.Encode()
	return schemas.File{Basis: snapshot.Encoded, Update: update}, err
}

func solve(ctx context.Context, learner *learn.Learner, o FitOptions) (*learn.Snapshot, error) {
	if o.Exact {
		return learner.Exact(ctx, o.Goal)
	}
	if o.Goal.Gap > 0 {
		return learner.Converge(ctx, o.Goal)
	}
	return learner.Snapshot()
}

// feedFile gives the learner up to limit rows of the file, or all if limit is 0.
func feedFile(ctx context.Context, cfg *config.Config, file files.File, limit int, learner *learn.Learner, scores *files.ScoreWriter, log *slog.Logger) error {
	faults := encode.NewFaultLog(log, "row rejected")
	learner.OnLateFault = faults.Row
	if limit <= 0 {
		limit = math.MaxInt
	}
	var order labelOrder
	err := file.Each(ctx, cfg.TrainingOptions(), log, func(b *table.Batch) error {
		if b.Rows > limit {
			b = b.Slice(0, limit)
		}
		if err := learner.Check(b); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		order.observe(b.Column(cfg.Data.Labels[0]), b.Rows)
		outcome, err := learner.Add(b, file.Name)
		faults.Batch(file.Name, b, outcome.Faults)
		if err == nil && scores != nil {
			err = scores.Taken(b.Rows, outcome.Warmup, outcome.Faults)
		}
		if limit -= b.Rows; err == nil && limit == 0 {
			return files.ErrEnough
		}
		return err
	})
	if err == nil && order.sorted() {
		log.Warn("the file is sorted by label, which one pass cannot learn well from: shuffle its rows", "file", file.Name)
	}
	return err
}

// Describe returns the feature columns and the classes, if any, that a job would
// choose from the file's rows.
func Describe(ctx context.Context, cfg *config.Config, file files.File, log *slog.Logger) ([]schemas.Field, []string, error) {
	const enough = 50_000
	wide := *cfg
	wide.Data.Warmup = enough + 1
	learner := learn.New(&wide, log)
	if err := feedFile(ctx, &wide, file, enough, learner, nil, log); err != nil {
		return nil, nil, err
	}
	d, err := learner.Describe()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	return d.Fields, d.Classes, nil
}
