package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/demo"
)

func demoCommand() *cobra.Command {
	var keep bool
	var dir string
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Watch the job learn from payments and late chargebacks, on the embedded broker",
		Example: "  pipeline demo\n  pipeline demo --keep\n  pipeline demo --write tour",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir != "" {
				return demo.Write(dir, os.Stdout)
			}
			return demo.Run(cmd.Context(), os.Stdout, keep)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "go on until interrupted, and serve the status page")
	cmd.Flags().StringVar(&dir, "write", "", "only write the demo's data and config to this `folder`")
	return cmd
}
