package hold

import (
	"slices"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// shelf has every event whose number leaves one remainder. Its entries are numbered by the quotient.
type shelf struct {
	remainder, divisor int64
	features           ledger.Editions[string]
	waiting            ledger.Ledger
}

func (s *shelf) add(entry []byte) {
	if s.waiting.AtBoundary() {
		s.waiting.Prune(nil)
	}
	s.waiting.Add(entry)
}

func (s *shelf) row(event int64) row {
	n := event / s.divisor
	return split(s.waiting.At(n), n, s.features)
}

func (s *shelf) close(event int64) { s.waiting.Move(event/s.divisor, ledger.Closed) }

func (s *shelf) replan(features []string, recall *event.Recall) {
	next := s.features.Begin(s.waiting.Next(), s.waiting.First(), features)
	if recall == nil {
		s.features = next
		return
	}
	sources := make([]int, len(features))
	for f, name := range features {
		sources[f] = slices.Index(recall.Names, name)
	}
	first := (recall.First + s.divisor - 1 - s.remainder) / s.divisor
	s.waiting.Rewrite(first, func(dst []byte, n int64, entry []byte) []byte {
		if s.waiting.State(n) >= ledger.Closed {
			return dst
		}
		r, recalled := split(entry, n, next), recall.Of(n*s.divisor+s.remainder)
		return r.appendTo(dst, func(f int) float32 {
			if sources[f] >= 0 {
				return recalled[sources[f]]
			}
			return r.feature(f)
		})
	})
	s.features = next.Begin(first, s.waiting.First(), features)
}
