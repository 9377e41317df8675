package stages

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/etastream/etastream/internal/encode"
	"github.com/etastream/etastream/internal/table"
)

// faultLog reports bad rows without flooding the log: the first few of each
// reason, and then ever fewer.
type faultLog struct {
	log    *slog.Logger
	what   string
	counts map[encode.Reason]int
}

func newFaultLog(log *slog.Logger, what string) *faultLog {
	return &faultLog{log, what, map[encode.Reason]int{}}
}

func (l *faultLog) row(place string, f *encode.Fault) {
	l.counts[f.Reason]++
	if n := l.counts[f.Reason]; n <= 8 || n&(n-1) == 0 {
		l.log.Warn(l.what, "place", place, "reason", f.Reason, "cause", f.Error(), "count", n)
	}
}

func (l *faultLog) batch(source string, b *table.Batch, faults encode.Faults) {
	for _, row := range slices.Sorted(maps.Keys(faults)) {
		l.row(source+" "+b.Place(row), faults[row])
	}
}
