package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/kafka/broker"
)

func brokerCommand() *cobra.Command {
	var cfg broker.Config
	cmd := &cobra.Command{
		Use:     "broker",
		Short:   "Run the embedded Kafka broker, for development",
		Example: "  pipeline broker\n  pipeline broker --listen 127.0.0.1:19092 --dir ./kafka-data",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b, err := broker.Start(cfg)
			if err != nil {
				return err
			}
			defer b.Close()
			slog.Info("broker ready", "address", b.Addr())
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&cfg.Listen, "listen", "127.0.0.1:9092", "the loopback `address` to listen on")
	cmd.Flags().StringVar(&cfg.Dir, "dir", "", "keep the data in this `directory` (default: in memory)")
	return cmd
}
