package stages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/config"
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
func Fit(ctx context.Context, cfg *config.Config, file File, o FitOptions, log *slog.Logger) (schemas.File, error) {
	learner := learn.New(cfg, log)
	if o.Exact {
		if err := learner.KeepExact(); err != nil {
			return schemas.File{}, err
		}
	} else if o.Goal.Gap > 0 {
		learner.Keep()
	}
	var scores *scoreWriter
	if o.Scores != nil {
		scores = &scoreWriter{out: newCSVWriter(o.Scores)}
		learner.OnScores = scores.scored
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
		if err := scores.close(u); err != nil {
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
func feedFile(ctx context.Context, cfg *config.Config, file File, limit int, learner *learn.Learner, scores *scoreWriter, log *slog.Logger) error {
	faults := newFaultLog(log, "row rejected")
	learner.OnLateFault = faults.row
	if limit <= 0 {
		limit = math.MaxInt
	}
	var order labelOrder
	err := file.Each(ctx, learn.ReadOptions(cfg), log, func(b *table.Batch) error {
		if b.Rows > limit {
			b = b.Slice(0, limit)
		}
		if err := learner.Check(b); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		order.observe(b.Column(cfg.Data.Labels[0]), b.Rows)
		outcome, err := learner.Add(b, file.Name)
		faults.batch(file.Name, b, outcome.Faults)
		if err == nil && scores != nil {
			err = scores.taken(b.Rows, outcome)
		}
		if limit -= b.Rows; err == nil && limit == 0 {
			return errEnough
		}
		return err
	})
	if err == nil && order.sorted() {
		log.Warn("the file is sorted by label, which one pass cannot learn well from: shuffle its rows", "file", file.Name)
	}
	return err
}

// labelOrder finds out whether no label ever comes back, and numbers go one way.
type labelOrder struct {
	rows, runs   int
	last         table.Cell
	passed       []string // the strings that have been left behind
	rises, falls bool
	mixed        bool
}

func (o *labelOrder) observe(labels *table.Column, rows int) {
	for i := 0; labels != nil && i < rows && !o.mixed; i++ {
		cell := labels.At(i)
		if cell.Kind == table.Missing {
			continue
		}
		if o.rows++; o.rows > 1 && (cell.Num != o.last.Num || cell.Kind == table.String && cell.Str != o.last.Str) {
			o.runs++
			o.rises, o.falls = o.rises || cell.Num > o.last.Num, o.falls || cell.Num < o.last.Num
			if cell.Kind == table.String {
				o.passed = append(o.passed, o.last.Str)
			}
			o.mixed = o.rises && o.falls || slices.Contains(o.passed, cell.Str) || len(o.passed) > 1000
		}
		o.last = cell
	}
}

func (o *labelOrder) sorted() bool {
	// Strings that are nearly all different never come back, in any order.
	return !o.mixed && o.runs > 0 && o.rows >= max(20, 4*len(o.passed))
}

// CountRows reads through a file to count its rows.
func CountRows(ctx context.Context, cfg *config.Config, file File) (rows int, err error) {
	err = file.Each(ctx, learn.ReadOptions(cfg), slog.New(slog.DiscardHandler), func(b *table.Batch) error {
		rows += b.Rows
		return nil
	})
	return rows, err
}

// Describe returns the feature columns and the classes, if any, that a job would
// choose from the file's rows.
func Describe(ctx context.Context, cfg *config.Config, file File, log *slog.Logger) ([]schemas.Field, []string, error) {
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
