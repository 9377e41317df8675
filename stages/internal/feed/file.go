package feed

import (
	"context"
	"fmt"
	"iter"
	"log/slog"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/expr"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/flow"
)

// File is a pass over a file, for a fit or a backfill.
type File struct {
	Config *config.Config
	Log    *slog.Logger
	Rows   files.File
	Labels *files.File // nil if the rows have their own, or are of a topic with both
	Limit  int         // on the rows that are read, if positive
	// Continued says that a topic follows the rows.
	Continued bool
	// Taken counts the rows that the chain has had. Those that it starts with are passed over.
	Taken *int
	// LabelsTaken is the same for the labels.
	LabelsTaken *int
	// Scores, if set, gets each row's prediction from before it was learned, in the file's order.
	Scores *files.ScoreWriter
	// Rejects, if set, counts the rows that are rejected. It is for Between to ask it.
	Rejects *FileRejects
	// Between is called after each batch. Its error ends the pass.
	Between func() error
}

// Into gives a chain the rows: in the order of their times, if they have any.
func (f File) Into(ctx context.Context, chain *flow.Chain) error {
	faults := &fileFaults{log: encode.NewFaultLog(f.Log, "row rejected"), rejects: f.Rejects}
	batches := f.batches(ctx, f.Rows, f.Config.TrainingOptions(), f.Limit, f.Scores)
	if chain.Timed() {
		return f.replay(ctx, batches, chain, faults)
	}
	var order labelOrder
	skip := *f.Taken
	for b, err := range batches {
		if err != nil {
			return err
		}
		if err := chain.Learner().Check(b); err != nil {
			return fmt.Errorf("%s: %w", f.Rows.NameOf(b), err)
		}
		order.observe(b.Column(f.Config.Data.Labels[0]), b.Rows)
		if passed := min(skip, b.Rows); passed > 0 {
			skip -= passed
			b = b.Slice(passed, b.Rows)
		}
		if err := f.learn(b, chain.Learner(), faults); err != nil {
			return err
		}
		if err := f.Between(); err != nil {
			return err
		}
	}
	if order.sorted() {
		f.Log.Warn("the file is sorted by label, which one pass cannot learn well from: shuffle its rows", "file", f.Rows.Name)
	}
	return nil
}

func (f File) learn(b *table.Batch, learner Learner, faults *fileFaults) error {
	if b.Rows == 0 {
		return nil
	}
	outcome, err := learner.Add(b, f.Rows.NameOf(b))
	faults.Batch(f.Rows.NameOf(b), b, outcome.Faults)
	if err != nil {
		return err
	}
	*f.Taken += b.Rows
	if f.Scores == nil {
		return nil
	}
	return f.Scores.Taken(b.Rows, outcome.Warmup, outcome.Faults)
}

// batches yields those of a file that have rows, each of which is valid until the next.
func (f File) batches(
	ctx context.Context, file files.File, options table.Options, limit int, scores *files.ScoreWriter,
) iter.Seq2[*table.Batch, error] {
	return func(yield func(*table.Batch, error) bool) {
		shaper := expr.Watch(options, f.Log)
		read, wanted := 0, true
		err := file.Each(ctx, options, f.Log, func(b *table.Batch) error {
			if scores != nil {
				scores.Read(b)
			}
			if b.Rows == 0 && b.Dropped > 0 {
				return nil
			}
			if limit > 0 && read+b.Rows > limit {
				b = b.Slice(0, limit-read)
			}
			read += b.Rows
			wanted = yield(b, nil)
			if !wanted || limit > 0 && read == limit {
				return files.ErrEnough
			}
			return nil
		})
		if mistake := shaper.End(); err == nil && mistake != nil {
			err = f.judge(fmt.Errorf("%s: %w", file.Name, mistake))
		}
		if wanted && err != nil {
			yield(nil, err)
		}
	}
}

// judge only logs what a file lacks, if a topic follows that may have it.
func (f File) judge(mistake error) error {
	if !f.Continued {
		return mistake
	}
	f.Log.Warn(mistake.Error())
	return nil
}
