package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/internal/report"
)

func inspectCommand() *cobra.Command {
	f := modelFlags{history: true}
	var asJSON bool
	var output, page string
	cmd := &cobra.Command{
		Use:     "inspect (--model MODEL | -c CFG)",
		Short:   "Describe a model: which columns matter, its kernels' weights, its metrics and its versions",
		Example: "  pipeline inspect --model rides.model\n  pipeline inspect -c job.yaml --json -o live.model",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := f.open(cmd.Context())
			if err != nil {
				return err
			}
			if output != "" {
				if err := writeFile(output, func(w io.Writer) error { return writeModel(w, m.file) }); err != nil || output == "-" {
					return err
				}
			}
			if page != "" {
				if err := writeFile(page, func(w io.Writer) error { return report.HTML(w, m.Predictor) }); err != nil || page == "-" {
					return err
				}
			}
			if asJSON {
				return report.JSON(os.Stdout, m.Update, m.job)
			}
			report.Model(os.Stdout, m.Update)
			if m.job != nil {
				report.History(os.Stdout, m.job)
			}
			return nil
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVarP(&output, "output", "o", "", "save the model to this `file`")
	cmd.Flags().StringVar(&page, "html", "", "write a report with curves and thresholds to this `file`")
	return cmd
}
