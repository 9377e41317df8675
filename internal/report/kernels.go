package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/etastream/etastream/approx"
)

// Kernel is how well one kernel can be approximated.
type Kernel struct {
	Name   string
	Kernel approx.Kernel
	Approx string // nystrom or rff; empty where the features are exact
	Mercer approx.Mercer
	// Features is the size in use. Errors holds, for it and some others, the error
	// of the centred Gram matrix relative to that matrix, in the Frobenius norm.
	Features int
	Errors   map[int]float64
}

// Kernels writes the tables of Mercer's condition and of the errors.
func Kernels(w io.Writer, reports []Kernel) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	writeMercer(t, reports)
	writeErrors(t, reports)
	return t.Flush()
}

func writeMercer(w io.Writer, reports []Kernel) {
	fmt.Fprintf(w, "Mercer's condition, on %d rows\n\n", reports[0].Mercer.Rows)
	fmt.Fprintln(w, "kernel\tfunction\tasymmetry\tsmallest eigenvalue\tlargest\tverdict")
	for _, r := range reports {
		m, verdict := r.Mercer, "holds"
		if !m.Holds() {
			verdict = "FAILS"
		}
		fmt.Fprintf(w, "%s\t%s\t%.2g\t%.2g\t%.4g\t%s\n", Plain(r.Name), describeKernel(r.Kernel), m.Asymmetry, m.Smallest, m.Largest, verdict)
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

func writeErrors(w io.Writer, reports []Kernel) {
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
		fmt.Fprintf(w, "\n%s\t%s\t%d\t%.2g", Plain(r.Name), method, r.Features, r.Errors[r.Features])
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
