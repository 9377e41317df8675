package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/serve/job"
)

func scoreCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:     "score -c CFG",
		Short:   "Score one topic into another, following the job's live model",
		Example: "  pipeline score -c job.yaml\n  ETASTREAM_SCORE_KEEP=ride_id pipeline score -c job.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := f.load(config.NeedKafka | config.NeedScore)
			if err != nil {
				return err
			}
			return job.Run(cmd.Context(), cfg, slog.Default())
		},
	}
	f.required(cmd)
	return cmd
}
