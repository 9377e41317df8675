package history

import (
	"maps"
	"math"
	"slices"

	sums "github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event/ledger"
	"github.com/etastream/etastream/stages/internal/format2"
)

// Stored is the stage in a checkpoint.
type Stored struct {
	Survey *survey

	Plan    *schemas.History
	Pages   []StoredPage
	Evicted int64
	Waiting ledger.Stored
	Counted int64
	Levels  []string
	Settled bool
	Seeds   ledger.Editions[uint64]

	Planning planning
	Window   ledger.Stored
	Sizes    []size // of the window's segments

	Frozen storedFrozen
}

type storedFrozen struct {
	Plan      *schemas.History // nil if nothing is frozen
	Pages     []StoredPage
	Uncounted []sums.Event
}

// Bytes returns all the keys as one page, or nil if there is no plan.
func (s *Stage) Bytes() []byte {
	if s.store == nil {
		return nil
	}
	return s.store.Bytes()
}

// Save returns a function that writes the stage as it is now. That may be called while the stage goes on.
func (s *Stage) Save() func(*checkpoint.Writer) Stored {
	stored := Stored{
		Counted: s.counted, Levels: s.outcomes.levels, Settled: s.outcomes.settled,
		Seeds: s.seeds.Copy(), Planning: s.planning, Sizes: slices.Clone(s.window.sizes),
	}
	if v := s.survey; v != nil {
		stored.Survey = &survey{Facts: slices.Clip(v.Facts), Events: v.Events, Classes: maps.Clone(v.Classes), Words: v.Words}
	}
	pages := func(*checkpoint.Writer) []StoredPage { return nil }
	frozenPages := pages
	if s.store != nil {
		stored.Plan, stored.Evicted = s.store.History, s.store.Evicted
		pages = s.pages.save(s.store)
	}
	if z := s.held; z != nil {
		stored.Frozen = storedFrozen{Plan: z.store.History, Uncounted: slices.Clone(z.uncounted)}
		frozenPages = z.pages.save(z.store)
	}
	waiting, window := s.waiting.Save("keys"), s.window.Save("window")
	return func(w *checkpoint.Writer) Stored {
		stored := stored
		stored.Waiting, stored.Window = waiting(w), window(w)
		stored.Pages, stored.Frozen.Pages = pages(w), frozenPages(w)
		return stored
	}
}

// Load makes a new stage go on like the one that was saved.
func (s *Stage) Load(stored Stored, read checkpoint.Reader) (err error) {
	err = s.waiting.Load(stored.Waiting, read)
	if err != nil {
		return err
	}
	s.window.sizes = stored.Sizes
	err = s.window.Load(stored.Window, read)
	if err != nil {
		return err
	}
	return s.load(stored, read)
}

// LoadFormat2 is Load for a join of that format, whose survey has ended.
func (s *Stage) LoadFormat2(old *format2.Join, read checkpoint.Reader) error {
	stored := Stored{
		Plan: old.History, Evicted: old.Counts.Evicted, Counted: old.Counted,
		Levels: old.Levels, Settled: old.Counts.Matched+old.Counts.Defaulted > 0,
		Pages: checkpoint.Each(old.Pages, func(p format2.Page) StoredPage { return StoredPage(p) }),
	}
	if old.History != nil {
		stored.Seeds = ledger.Editions[uint64]{{Items: seedsOf(old.History)}}
		learned := old.Counts.Matched + old.Counts.Defaulted
		wait := min(max(learned, firstSearch), windowEvents/2)
		stored.Planning = planning{Active: len(old.History.Features), Learned: learned, NextSearch: learned + wait}
		s.waiting.Convert(&old.Events, func(dst, entry []byte) []byte {
			e := old.Event(entry)
			return append(le.AppendUint64(dst, math.Float64bits(e.Time)), e.Keys...)
		})
	}
	return s.load(stored, read)
}

func (s *Stage) load(stored Stored, read checkpoint.Reader) error {
	s.survey = stored.Survey
	if stored.Plan == nil {
		return nil
	}
	if err := s.open(stored.Plan); err != nil {
		return err
	}
	s.counted, s.seeds, s.planning = stored.Counted, stored.Seeds, stored.Planning
	s.outcomes.levels, s.outcomes.settled = stored.Levels, stored.Settled
	s.store.Evicted = stored.Evicted
	if err := s.pages.load(s.store, stored.Pages, read); err != nil {
		return err
	}
	if z := stored.Frozen; z.Plan != nil {
		if err := s.openFrozen(z.Plan, z.Uncounted); err != nil {
			return err
		}
		if err := s.held.pages.load(s.held.store, z.Pages, read); err != nil {
			return err
		}
	}
	return s.makeChangeable()
}
