package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

func setUpLog(cmd *cobra.Command) error {
	switch format, _ := cmd.Flags().GetString("log-format"); format {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	default:
		return usagef("--log-format is %q, not text or json", format)
	}
	return nil
}
