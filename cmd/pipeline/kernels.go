package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/stages"
)

func kernelsCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:   "kernels FILE... (-c CFG | --label COL)",
		Short: "Check each kernel on a sample, and show how many features it needs",
		Long: "Kernels builds a job's kernels from the first rows of a file. On rows that are not landmarks it\n" +
			"checks Mercer's condition, and measures each approximation's error as its features grow.",
		Example: "  pipeline kernels rides.csv -c job.yaml\n  pipeline kernels rides.csv --label count",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := f.load(config.NeedLabel)
			if err != nil {
				return err
			}
			file, err := dataFiles(args...)
			if err != nil {
				return err
			}
			reports, err := stages.Kernels(cmd.Context(), cfg, file, slog.Default())
			if err != nil {
				return err
			}
			return report.Kernels(os.Stdout, reports)
		},
	}
	f.optional(cmd)
	f.data(cmd)
	return cmd
}
