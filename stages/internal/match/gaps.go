package match

import (
	"math"
	"slices"

	"github.com/etastream/etastream/stages/internal/event"
)

// gap is a stretch of a label partition that was deleted unread. The other partitions may go on
// through it at a rate that looks sound, so the lack of labels does not give it away.
type gap struct {
	Partition int
	From      float64 // the partition's time before it
	Until     float64 // the time of the first label after it
	Open      bool    // that label is yet to come
}

// gaps has at most one for each partition, which spans all that it has had.
type gaps []gap

func (gs gaps) of(partition int) *gap {
	i := slices.IndexFunc(gs, func(g gap) bool { return g.Partition == partition })
	if i < 0 {
		return nil
	}
	return &gs[i]
}

// LoseLabels notes that labels were deleted before the next one of a partition.
func (s *Stage) LoseLabels(partition int) {
	if g := s.Gaps.of(partition); g != nil {
		g.Open = true
		return
	}
	g := gap{Partition: partition, From: -never, Until: -never, Open: true}
	if i, known := s.Watermark.find(partition); known {
		g.From = s.Watermark.Partitions[i].Time
	}
	s.Gaps = append(s.Gaps, g)
}

// AwaitsLabel reports whether a partition's next label should be added before any other row,
// since it tells which events may have lost theirs.
func (s *Stage) AwaitsLabel(partition int) bool {
	g := s.Gaps.of(partition)
	return g != nil && g.Open
}

// boundGap takes a void, or a label that the watermark has had.
func (s *Stage) boundGap(l *event.Label) {
	g := s.Gaps.of(l.Origin.Partition)
	if g == nil || !g.Open && l.Voids() {
		return
	}
	mistimed := !l.Place.Agrees && !math.IsNaN(l.Place.Vouched)
	switch {
	case !g.Open: // a first label from the future, with too few others to show it, is put right by later ones
		i, _ := s.Watermark.find(g.Partition)
		g.Until = min(g.Until, s.Watermark.Partitions[i].claimed())
	case !mistimed:
		g.Until, g.Open = l.Time, false
	}
}

// waitedInGap reports whether an event's label may have been in one. A label in the event's own row was not.
func (j doubter) waitedInGap(n int64) bool {
	if len(j.Gaps) == 0 {
		return false
	}
	e := j.events.head(n)
	start, deadline := min(e.time, e.place), max(e.time, e.place)+j.wait()
	overlaps := func(g gap) bool {
		return start <= g.Until && deadline >= g.From && min(g.Until, deadline) > j.LabelsCovered
	}
	if !slices.ContainsFunc(j.Gaps, overlaps) {
		return false
	}
	return j.events.State(n) != held || j.labels.get(j.labels.byID.get(e.id)).Origin.Partition != event.Own
}
