package main

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/etastream/etastream/approx"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/stages"
)

func kernelsCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:   "kernels FILE (-c CFG | --label COL)",
		Short: "Check each kernel on a sample, and show how many features it needs",
		Long: "Kernels builds a job's kernels from the first rows of a file. On rows that are not landmarks it\n" +
			"checks Mercer's condition, and measures each approximation's error as its features grow.",
		Example: "  pipeline kernels rides.csv -c job.yaml\n  pipeline kernels rides.csv --label count",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := f.load(config.NeedLabel)
			if err != nil {
				return err
			}
			reports, err := stages.Kernels(cmd.Context(), cfg, dataFile(args[0]), slog.Default())
			if err != nil {
				return err
			}
			t := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			writeMercer(t, reports)
			writeErrors(t, reports)
			return t.Flush()
		},
	}
	f.optional(cmd)
	f.data(cmd)
	return cmd
}

func writeMercer(w io.Writer, reports []stages.KernelReport) {
	fmt.Fprintf(w, "Mercer's condition, on %d rows\n\n", reports[0].Mercer.Rows)
	fmt.Fprintln(w, "kernel\tfunction\tasymmetry\tsmallest eigenvalue\tlargest\tverdict")
	for _, r := range reports {
		m, verdict := r.Mercer, "holds"
		if !m.Holds() {
			verdict = "FAILS"
		}
		fmt.Fprintf(w, "%s\t%s\t%.2g\t%.2g\t%.4g\t%s\n", report.Plain(r.Name), describeKernel(r.Kernel), m.Asymmetry, m.Smallest, m.Largest, verdict)
	}
}

func describeKernel(k approx.Kernel) string {
	switch k.Type {
	case approx.Linear:
		return "linear"
	case approx.Polynomial:
		return fmt.Sprintf("polynomial, degree %d", k.Degree)
	case approx.Matern:
		return fmt.Sprintf("matern %g, bandwidth %.3g", k.Nu, k.Bandwidth)
	}
	return fmt.Sprintf("%s, bandwidth %.3g", k.Type, k.Bandwidth)
}

func writeErrors(w io.Writer, reports []stages.KernelReport) {
	var sizes []int // but for those that a kernel has only because it uses them
	for _, r := range reports {
		sizes = append(sizes, slices.DeleteFunc(slices.Collect(maps.Keys(r.Errors)), func(size int) bool {
			return size == r.Features && size&(size-1) != 0
		})...)
	}
	slices.Sort(sizes)
	sizes = slices.Compact(sizes)
	fmt.Fprint(w, "\nRelative error of the centred Gram matrix on those rows, by features\n\nkernel\tapprox\tfeatures\terror")
	for _, size := range sizes {
		fmt.Fprintf(w, "\tat %d", size)
	}
	for _, r := range reports {
		method := r.Approx
		if method == "" {
			method = "exact"
		}
		fmt.Fprintf(w, "\n%s\t%s\t%d\t%.2g", report.Plain(r.Name), method, r.Features, r.Errors[r.Features])
		for _, size := range sizes {
			if e, ok := r.Errors[size]; ok {
				fmt.Fprintf(w, "\t%.2g", e)
			} else {
				fmt.Fprint(w, "\t-")
			}
		}
	}
	fmt.Fprintln(w)
}
