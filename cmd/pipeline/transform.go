package main

import (
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/files"
)

func transformCommand() *cobra.Command {
	var f modelFlags
	var output string
	cmd := &cobra.Command{
		Use:     "transform FILE... --model MODEL -o OUT",
		Short:   "Write each kernel's explicit features as an Arrow file",
		Long:    "Transform writes a row for each row of FILE, and a column of float32 lists for each kernel of the model, active or not.",
		Example: "  pipeline transform rides.csv --model rides.model -o features.arrow",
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
			return writeFile(output, func(w io.Writer) error {
				return files.Transform(cmd.Context(), m.cfg, m.Predictor, file, w, slog.Default())
			})
		},
	}
	f.register(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the features to this `file`; - is standard output")
	require(cmd, "output")
	return cmd
}
