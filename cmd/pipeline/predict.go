package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/files"
)

func predictCommand() *cobra.Command {
	var f modelFlags
	cmd := &cobra.Command{
		Use:     "predict FILE... (--model MODEL | -c CFG)",
		Short:   "Print a CSV line of predictions for each row of a file",
		Example: "  pipeline predict new.csv --model rides.model\n  cat new.jsonl | pipeline predict - -c job.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := f.open(cmd.Context())
			if err != nil {
				return err
			}
			file, err := dataFiles(args...)
			if err != nil {
				return err
			}
			return files.Predict(cmd.Context(), m.cfg, m.Predictor, file, os.Stdout, slog.Default())
		},
	}
	f.register(cmd)
	return cmd
}
