package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/demo"
)

func demoCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Watch the job learn from a drifting stream, on the embedded broker",
		Example: "  pipeline demo\n  pipeline demo --keep",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), os.Stdout, keep)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "go on until interrupted, and serve the status page")
	return cmd
}
