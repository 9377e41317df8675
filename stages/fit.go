package stages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/feed"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/offline"
	"github.com/etastream/etastream/stages/internal/store"
)

// FitOptions are the choices of [Fit]. The zero value makes one pass over all rows.
type FitOptions struct {
	Rows   int       // train on this many leading rows, if positive
	Goal   mkl.Goal  // go on to this duality gap, if positive
	Exact  bool      // reach the Goal on the full kernel matrices instead
	Scores io.Writer // gets each row's prediction from before it was trained on
}

// fitter feeds a file to a chain.
type fitter struct {
	FitOptions
	cfg     *config.Config
	log     *slog.Logger
	chain   *flow.Chain
	journal report.Journal
	kept    encode.Rows        // every row, if asked for
	scores  *files.ScoreWriter // may be nil
}

// newFitter, if told to keep, holds on to every row and to the first basis, so that
// the problem can be solved on all of them afterwards.
func newFitter(cfg *config.Config, o FitOptions, keep bool, log *slog.Logger) *fitter {
	f := &fitter{FitOptions: o, cfg: cfg, log: log, journal: report.Journal{Log: log}}
	chain := flow.Config{Job: cfg, Log: log}
	chain.Hooks.OnLateFault = encode.NewFaultLog(log, "row rejected").Row
	if keep {
		chain.Policy = learn.FirstBasis{}
		chain.Hooks.OnRows = f.kept.Append
	}
	if o.Scores != nil {
		f.scores = files.NewScoreWriter(o.Scores)
	}
	if o.Scores != nil && !cfg.Timed() { // or else the scores are the forecasts
		chain.Hooks.OnScores = f.scores.Scored
	}
	f.chain = flow.New(chain)
	return f
}

// Fit trains on a file and returns the model, as version 1 of a new lineage.
func Fit(ctx context.Context, cfg *config.Config, file files.File, o FitOptions, log *slog.Logger) (schemas.File, error) {
	f := newFitter(cfg, o, o.Exact || o.Goal.Gap > 0, log)
	if err := f.feed(ctx, file); err != nil {
		return schemas.File{}, err
	}
	err := f.chain.Learner().Flush()
	if errors.Is(err, learn.ErrNoRows) {
		err = fmt.Errorf("%s has no usable row with the label %q%s", file.Name, cfg.Data.Labels[0], f.whyNoLabels())
	}
	if err != nil {
		return schemas.File{}, err
	}
	snapshot, err := f.solve(ctx)
	if err != nil {
		return schemas.File{}, err
	}
	u := snapshot.Update
	u.Importance = snapshot.Importance()
	u.Lineage, u.Version, u.Created = store.NewID(), 1, time.Now().UTC()
	f.chain.Status().Describe(u)
	f.journal.Note(u.Troubles)
	if f.scores != nil {
		if err := f.scores.Close(u); err != nil {
			return schemas.File{}, err
		}
	}
	model := schemas.File{Basis: snapshot.Encoded}
	if snapshot.Basis.Plan != nil {
		model.History = f.chain.History()
	}
	model.Update, err = u.Encode()
	return model, err
}

func (f *fitter) whyNoLabels() string {
	status, file := f.chain.Status(), f.cfg.Labels.File
	if file != "" && status.Join != nil && status.Join.Unmatched+status.Join.Voided == 0 {
		return fmt.Sprintf(": %s has no label that can be read, which needs the columns %q and %q", file, f.cfg.Labels.ID, f.cfg.LabelTime())
	}
	return status.Cause()
}

func (f *fitter) solve(ctx context.Context) (*learn.Snapshot, error) {
	switch learner := f.chain.Learner(); {
	case f.Exact:
		return offline.SolveExact(ctx, f.cfg, learner.Problem(f.kept), f.kept, f.Goal)
	case f.Goal.Gap > 0:
		return learner.Problem(f.kept).Minimize(ctx, f.Goal)
	default:
		return learner.Snapshot()
	}
}

// refuseEarly returns what already rules out an exact solution, if one is wanted.
func (f *fitter) refuseEarly() error {
	if !f.Exact {
		return nil
	}
	return offline.CheckExact(f.cfg, f.cfg.MKL.Loss, len(f.cfg.Kernels), f.chain.Learner().Counts().Rows)
}

func (f *fitter) feed(ctx context.Context, file files.File) error {
	if err := f.refuseEarly(); err != nil {
		return err
	}
	pass := feed.File{Config: f.cfg, Log: f.log, Rows: file, Limit: f.Rows, Taken: new(0), LabelsTaken: new(0), Scores: f.scores}
	pass.Between = func() error {
		f.journal.Note(f.chain.InputTroubles())
		return f.refuseEarly()
	}
	if path := f.cfg.Labels.File; path != "" && f.cfg.Timed() {
		labels, err := files.Open(path)
		if err != nil {
			return err
		}
		pass.Labels = &labels
	}
	if err := pass.Into(ctx, f.chain); err != nil {
		return err
	}
	if err := f.chain.Finish(); err != nil {
		return err
	}
	return f.refuseEarly()
}

// Describe returns the feature columns and the classes, if any, that a job would
// choose from the file's rows. Numbers that look like times are given as such.
func Describe(ctx context.Context, cfg *config.Config, file files.File, log *slog.Logger) ([]schemas.Field, []string, error) {
	const enough = 50_000
	wide := *cfg
	wide.Data.Warmup, wide.History.Off = enough+1, true
	f := newFitter(&wide, FitOptions{Rows: enough}, false, log)
	if err := f.feed(ctx, file); err != nil {
		return nil, nil, err
	}
	d, err := f.chain.Learner().Describe()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	for i := range d.Fields {
		if field := &d.Fields[i]; slices.Contains(d.Epochs, field.Name) && !slices.Contains(cfg.Data.Numeric, field.Name) {
			field.Kind, field.Epoch = schemas.Time, true
		}
	}
	return d.Fields, d.Classes, nil
}
