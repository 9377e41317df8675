package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/web"
	"github.com/etastream/etastream/stages"
)

const needJob = config.NeedLabel | config.NeedKafka | config.NeedInput

func runCommand() *cobra.Command {
	var f configFlags
	var untilEnd bool
	cmd := &cobra.Command{
		Use:   "run -c CFG",
		Short: "Run the job",
		Long: "Run trains on the input topic and publishes models. It can be killed at any moment, and goes on\n" +
			"where it stopped. More copies with the same config share out the input's partitions.",
		Example: "  pipeline run -c job.yaml\n  pipeline run -c job.yaml --until-end",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := f.load(needJob)
			if err != nil {
				return err
			}
			return monitored(cmd.Context(), cfg, func(ctx context.Context, m *monitor.Monitor, log *slog.Logger) error {
				return stages.Run(ctx, cfg, untilEnd, m, log)
			})
		},
	}
	f.required(cmd)
	cmd.Flags().BoolVar(&untilEnd, "until-end", false, "stop once a published model covers the input's end as of start-up")
	return cmd
}

// monitored runs work beside the HTTP server, if the config asks for one.
func monitored(ctx context.Context, cfg *config.Config, work func(context.Context, *monitor.Monitor, *slog.Logger) error) error {
	m := monitor.New(cfg.Name)
	log := slog.New(m.Watch(slog.Default().Handler()))
	if cfg.HTTP.Listen != "" {
		server, err := web.Start(cfg.HTTP, m, log)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	return work(ctx, m, log)
}
