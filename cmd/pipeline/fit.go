package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/mkl"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

const (
	maxPasses = 5000 // bounds the work of fit --gap and --exact
	exactGap  = 1e-4 // the goal of --exact without --gap
)

type fitFlags struct {
	configFlags
	output, test, baseline, scores string
	holdout, gap                   float64
	exact                          bool
}

func fitCommand() *cobra.Command {
	var f fitFlags
	cmd := &cobra.Command{
		Use:   "fit FILE... -o MODEL",
		Short: "Train on a file, in one pass",
		Long: "Fit runs the job's stages and learner over CSV, JSON, Arrow, Parquet or Avro files,\n" +
			"or folders of them (- for standard input).",
		Example: "  pipeline fit rides.csv --label count --holdout 0.2 -o rides.model\n" +
			"  pipeline fit rides.csv -c job.yaml --gap 1e-4 -o rides.model",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("holdout") && !(f.holdout > 0 && f.holdout < 1):
				return usagef("--holdout is a share between 0 and 1, not %v", f.holdout)
			case cmd.Flags().Changed("gap") && !(f.gap > 0 && f.gap < 1):
				return usagef("--gap is a share between 0 and 1, not %v", f.gap)
			case f.baseline != "" && f.holdout == 0 && f.test == "":
				return usagef("--baseline needs test rows: add --holdout or --test")
			case f.exact && f.gap == 0:
				f.gap = exactGap
			}
			return f.run(cmd.Context(), args)
		},
	}
	f.optional(cmd)
	f.data(cmd)
	f.events(cmd)
	f.loss(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "write the model to this `file`")
	flags.Float64Var(&f.holdout, "holdout", 0, "test on this `share` of the rows, the last ones, and train on the rest")
	flags.StringVar(&f.test, "test", "", "test on this `file`")
	flags.StringVar(&f.baseline, "baseline", "", "also test the predictions in this `column`, which is then no feature")
	flags.Float64Var(&f.gap, "gap", 0, "make passes until the relative duality gap is at most this; keeps the rows in memory")
	flags.BoolVar(&f.exact, "exact", false, "solve in the dual, on the full kernel matrices: any loss but huber and logistic, up to 5,000 rows")
	flags.StringVar(&f.scores, "scores", "", "write each row's prediction from before it was trained on to this CSV `file`")
	cmd.MarkFlagsMutuallyExclusive("holdout", "test")
	return cmd
}

func (f *fitFlags) run(ctx context.Context, paths []string) error {
	if f.baseline != "" {
		f.Ignore = append(f.Ignore, f.baseline)
	}
	cfg, err := f.load(config.NeedLabel)
	if err != nil {
		return err
	}
	train, err := dataFiles(paths...)
	test := train
	if err == nil && f.test != "" {
		test, err = dataFiles(f.test)
	}
	if err != nil {
		return err
	}
	options := stages.FitOptions{Exact: f.exact}
	if f.holdout > 0 || cfg.OneTopic() {
		remove, err := rereadable(train)
		defer remove()
		if err != nil {
			return err
		}
	}
	if f.holdout > 0 {
		rows, err := train.CountRows(ctx, cfg.TrainingOptions())
		if err != nil {
			return err
		}
		options.Rows = max(1, int((1-f.holdout)*float64(rows)+1e-6))
	}
	model, err := f.train(ctx, cfg, train, options)
	if err != nil {
		return err
	}
	out := os.Stdout
	if f.output == "-" || f.scores == "-" {
		out = os.Stderr
	}
	report.Model(out, model.Update, nil)
	if f.holdout > 0 || f.test != "" {
		result, err := files.Evaluate(ctx, cfg, model, test, options.Rows, f.baseline, slog.Default())
		if err != nil {
			return err
		}
		report.Test(out, result.Rows, result.Model, result.Baseline)
	}
	if u := model.Update; f.gap > 0 && (u.Gap == nil || *u.Gap > f.gap) {
		return fmt.Errorf("the duality gap did not reach %g; the model is the best one found, and a larger mkl.lambda converges faster", f.gap)
	}
	return nil
}

// train fits, and writes the files that were asked for.
func (f *fitFlags) train(ctx context.Context, cfg *config.Config, file files.File, o stages.FitOptions) (*predict.Predictor, error) {
	bar := newBar("passes", -1)
	defer bar.Finish() //nolint:errcheck // a bar that cannot be drawn stops nothing
	o.Goal = mkl.Goal{Gap: f.gap, Passes: maxPasses, Progress: func(pass int, c mkl.Certificate) {
		bar.Describe(fmt.Sprintf("pass %d, gap %.2g", pass, c.Gap()))
		_ = bar.Set(pass)
	}}
	var model schemas.File
	err := writeOptional(f.output, func(output io.Writer) error {
		return writeOptional(f.scores, func(scores io.Writer) (err error) {
			o.Scores = scores
			if model, err = stages.Fit(ctx, cfg, file, o, slog.Default()); err != nil || output == nil {
				return err
			}
			return writeModel(output, model)
		})
	})
	if err != nil {
		return nil, err
	}
	return predict.Open(model)
}

// writeOptional is writeFile, with a nil writer where there is no path.
func writeOptional(path string, write func(io.Writer) error) error {
	if path == "" {
		return write(nil)
	}
	return writeFile(path, write)
}
