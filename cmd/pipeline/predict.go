package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/predict"
)

func predictCommand() *cobra.Command {
	var f modelFlags
	var asks predict.Asks
	cmd := &cobra.Command{
		Use:     "predict FILE... (--model MODEL | -c CFG)",
		Short:   "Print a CSV line of predictions for each row of a file",
		Example: "  pipeline predict new.csv --model rides.model\n  cat new.jsonl | pipeline predict - -c job.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for name, v := range map[string]float64{"interval": asks.Interval, "threshold": asks.Threshold} {
				if cmd.Flags().Changed(name) && !(v > 0 && v < 1) {
					return usagef("--%s lies between 0 and 1, such as 0.9, and is not %v", name, v)
				}
			}
			m, err := f.open(cmd.Context())
			if err != nil {
				return err
			}
			file, err := dataFiles(args...)
			if err != nil {
				return err
			}
			return files.Predict(cmd.Context(), m.cfg, m.Predictor, file, asks, os.Stdout, slog.Default())
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&asks.Explain, "explain", false, "add base, and what each column adds to it to give the score")
	cmd.Flags().Float64Var(&asks.Interval, "interval", 0, "add the bounds of an interval with this `coverage`, such as 0.9")
	cmd.Flags().Float64Var(&asks.Threshold, "threshold", 0, "predict the positive class from this `probability` up")
	return cmd
}
