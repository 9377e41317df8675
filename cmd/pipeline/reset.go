package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/stages"
)

func resetCommand() *cobra.Command {
	var f configFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "reset -c CFG --yes",
		Short: "Drop what the job has learned, so that it starts again",
		Long: "Reset drops the learner and the history for good. The job then learns from the earliest offset,\n" +
			"as a new lineage. Consumers keep the old model until the new lineage publishes.",
		Example: "  pipeline reset -c job.yaml --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !yes {
				return usagef("this drops the learner and the history for good; add --yes to do it")
			}
			cfg, err := f.load(config.NeedKafka)
			if err != nil {
				return err
			}
			lineage, err := stages.Reset(cmd.Context(), cfg, slog.Default())
			if err == nil {
				fmt.Printf("the job starts again as lineage %s\n", lineage)
			}
			return err
		},
	}
	f.required(cmd)
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm")
	return cmd
}
