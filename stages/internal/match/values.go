package match

import (
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
)

func (s *Spec) sameValue(a, b cells.Row) bool {
	for k := range s.Labels {
		x, y := a.Find(k), b.Find(k)
		if (x.Kind != y.Kind || x.Num != y.Num || x.Str != y.Str) && encode.ClassKey(x) != encode.ClassKey(y) {
			return false
		}
	}
	return true
}

// repeats reports whether a label adds nothing to an earlier one. A message that is sent again is no longer delay.
func (s *Spec) repeats(l, first event.Label) bool {
	if s.Delay && l.Voids() == first.Voids() {
		return l.Time >= first.Time
	}
	return s.sameValue(l.Cells, first.Cells)
}

// positive reports whether a label says more than its absence would.
func (s *Spec) positive(l label) bool {
	return s.Default == nil || s.Delay || !s.sameValue(l.Cells, s.Default)
}
