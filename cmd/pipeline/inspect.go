package main

import (
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/stages"
)

func inspectCommand() *cobra.Command {
	f := modelFlags{history: true}
	var asJSON bool
	var output, page string
	var version int64
	cmd := &cobra.Command{
		Use:   "inspect (--model MODEL | -c CFG [--version V])",
		Short: "Describe a model: which columns matter, its kernels' weights, its metrics and its versions",
		Example: "  pipeline inspect --model rides.model\n  pipeline inspect -c job.yaml --json -o live.model\n" +
			"  pipeline inspect -c job.yaml --version 41 -o 41.model",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var m loaded
			var err error
			f.describes = output == ""
			if cmd.Flags().Changed("version") {
				m, err = f.openKept(cmd.Context(), version)
			} else {
				m, err = f.open(cmd.Context())
			}
			if err != nil {
				return err
			}
			if output != "" {
				if err := writeFile(output, func(w io.Writer) error { return writeModel(w, m.file) }); err != nil || output == "-" {
					return err
				}
			}
			if page != "" {
				if err := writeFile(page, func(w io.Writer) error { return report.HTML(w, m.Predictor, m.job) }); err != nil || page == "-" {
					return err
				}
			}
			if asJSON {
				return report.JSON(os.Stdout, m.Update, m.job)
			}
			report.Model(os.Stdout, m.Update, m.job)
			return nil
		},
	}
	f.register(cmd)
	cmd.Flags().Int64Var(&version, "version", 0, "take this kept `version` of the job's model in place of the live one")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVarP(&output, "output", "o", "", "save the model to this `file`")
	cmd.Flags().StringVar(&page, "html", "", "write a report with curves and thresholds to this `file`")
	return cmd
}

func (f *modelFlags) openKept(ctx context.Context, version int64) (m loaded, err error) {
	if f.model != "" {
		return m, usagef("--version picks among a job's models, and a file holds only one: leave out --model or --version")
	}
	m.cfg, err = f.load(config.NeedKafka)
	if err != nil {
		return m, err
	}
	m.file, m.job, err = stages.Kept(ctx, m.cfg, version, slog.Default())
	if err != nil {
		return m, err
	}
	m.Predictor, err = predict.Open(m.file)
	return m, err
}
