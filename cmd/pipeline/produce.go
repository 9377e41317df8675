package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka/produce"
)

func produceCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:     "produce FILE... -c CFG",
		Short:   "Send a file to the job's input topic",
		Example: "  pipeline produce rides.csv -c job.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := f.load(config.NeedKafka | config.NeedInput)
			if err != nil {
				return err
			}
			file, err := dataFiles(args...)
			if err != nil {
				return err
			}
			producer, err := produce.New(cmd.Context(), cfg, slog.Default())
			if err != nil {
				return err
			}
			defer producer.Close()
			rows, err := producer.SendFile(cmd.Context(), file, slog.Default())
			if err != nil {
				return fmt.Errorf("%w (%d rows had been sent)", err, rows)
			}
			fmt.Printf("sent %d rows to %s\n", rows, cfg.Kafka.Input)
			return nil
		},
	}
	f.required(cmd)
	return cmd
}
