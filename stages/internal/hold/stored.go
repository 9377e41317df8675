package hold

import (
	"slices"

	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event/ledger"
	"github.com/etastream/etastream/stages/internal/format2"
)

// Stored is the shelves in a checkpoint, by their numbers.
type Stored map[int]storedShelf

type storedShelf struct {
	Features ledger.Editions[string]
	Waiting  ledger.Stored
}

// Save returns a function that writes its shelves as they are now. That may be called while the stage goes on.
func (s *Stage) Save() func(*checkpoint.Writer) Stored {
	var steps []func(*checkpoint.Writer, Stored)
	for k, one := range s.own {
		features, waiting := one.features.Copy(), one.waiting.Save("waiting")
		steps = append(steps, func(w *checkpoint.Writer, all Stored) { all[k] = storedShelf{features, waiting(w)} })
	}
	return func(w *checkpoint.Writer) Stored {
		all := Stored{}
		for _, step := range steps {
			step(w, all)
		}
		return all
	}
}

// Shelves returns the numbers of its own.
func (s *Stage) Shelves() (numbers []int) {
	for k := range s.own {
		numbers = append(numbers, k)
	}
	return numbers
}

// Inherit takes from an earlier stage with as many shelves, and on the same disk, what may spare Load some reading.
// The earlier one is of no more use.
func (s *Stage) Inherit(earlier *Stage) {
	for k, one := range earlier.own {
		if s.shelves[k] != nil {
			s.shelves[k] = one
		} else {
			one.waiting.Restart(0)
		}
	}
}

// Load makes a new stage go on like those that were saved. Of as many shelves it reads only its own.
func (s *Stage) Load(stored Stored, read checkpoint.Reader) error {
	for k := range max(len(stored), 1) {
		if len(stored[k].Features) == 0 {
			return checkpoint.ErrDamaged
		}
	}
	s.features = stored[0].Features.Present()
	if len(stored) != len(s.shelves) {
		return s.deal(stored, read)
	}
	for k, one := range s.own {
		one.features = stored[k].Features
		if err := one.waiting.Load(stored[k].Waiting, read); err != nil {
			return err
		}
	}
	return nil
}

// deal goes through the events of another number of shelves, and keeps its own.
func (s *Stage) deal(stored Stored, read checkpoint.Reader) error {
	from, to := int64(len(stored)), int64(len(s.shelves))
	var readers []*ledger.Reader
	var firsts []int64
	var events int64
	for k := range len(stored) {
		waiting := stored[k].Waiting
		r, err := ledger.NewReader(waiting, read)
		if err != nil {
			return err
		}
		readers = append(readers, r)
		firsts = append(firsts, waiting.First)
		events += waiting.Next
	}
	skipped := slices.Min(firsts) * from / to // segments of each shelf
	for _, one := range s.own {
		one.features = ledger.Editions[string]{{Items: s.features}}
		one.waiting.Restart(skipped)
	}
	for n := skipped * ledger.SegmentRows * to; n < events; n++ {
		one := s.shelfOf(n)
		if one == nil {
			continue
		}
		entry, err := readers[n%from].Open(n / from)
		if err != nil {
			return err
		}
		if entry == nil {
			one.add(nil)
			one.close(n)
			continue
		}
		r := split(entry, n/from, stored[int(n%from)].Features)
		s.scratch = r.appendTo(s.scratch[:0], r.feature)
		one.add(s.scratch)
	}
	return nil
}

// LoadFormat2 is Load for a join of that format, and a stage with one shelf.
func (s *Stage) LoadFormat2(old *format2.Join) {
	one := s.shelves[0]
	if old.History != nil {
		names := checkpoint.Each(old.History.Features, func(f schemas.Feature) string { return f.Name })
		one.features = ledger.Editions[string]{{Items: names}}.Begin(old.Events.Next(), 0, s.features)
	}
	one.waiting.Convert(&old.Events, func(dst, entry []byte) []byte {
		e := old.Event(entry)
		dst = appendHead(dst, e.Origin.Offset, len(e.Forecast)/8)
		dst = append(dst, e.Forecast...)
		dst = append(dst, e.Features...)
		return append(dst, e.Cells...)
	})
}
