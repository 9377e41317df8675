package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/etastream/etastream/schemas"
)

// MainMetric names the metric to show where there is room for only one, or
// returns "" if there is none.
func MainMetric(m schemas.Metrics) string {
	for _, name := range MetricNames {
		if _, ok := m[name]; ok {
			return name
		}
	}
	return ""
}

// History writes the versions that can be rolled back to, the newest first.
func History(w io.Writer, job *Job) {
	metric := ""
	for _, v := range job.History {
		if len(v.Recent) > 0 {
			metric = MainMetric(v.Recent)
		}
	}
	t := newTable(w)
	fmt.Fprintln(t, strings.TrimSuffix("version\tcreated\trows\trecent "+metric, "\trecent "))
	for _, v := range slices.Backward(job.History) {
		fmt.Fprint(t, v.Version)
		if v.RollbackOf != 0 {
			fmt.Fprintf(t, " (rollback of %d)", v.RollbackOf)
		}
		fmt.Fprintf(t, "\t%s\t%d", v.Created.UTC().Format(time.RFC3339), v.Rows)
		if value, ok := v.Recent[metric]; ok {
			fmt.Fprintf(t, "\t%.6g", value)
		} else if metric != "" {
			fmt.Fprint(t, "\t-")
		}
		fmt.Fprintln(t)
	}
	t.Flush()
}
