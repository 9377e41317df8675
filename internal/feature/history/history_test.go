package history

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

func newStore(t testing.TB) *Store {
	plan, err := NewPlan(&schemas.History{
		Time: schemas.Field{Name: "t", Kind: schemas.Time, Epoch: true}, Keys: [][]string{{}, {"user"}},
		HalfLives: []float64{100, 1000, 0}, Outcomes: 1, Numbers: []string{"price"}, NumberLife: 1,
		Features: []schemas.Feature{
			{Key: 1, Statistic: schemas.MeanLabel}, {Key: 1, Statistic: schemas.MeanLabel, HalfLife: 2}, {Key: 1, Statistic: schemas.Count, HalfLife: 1},
			{Key: 1, Statistic: schemas.Since}, {Key: 1, Statistic: schemas.Relative},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return NewStore(plan)
}

type visit struct{ time, price, user, label float64 }

func (s *Store) event(v visit) *Event {
	e := new(Event)
	s.Read(e, func(column int) table.Cell { return table.NumberCell([]float64{v.time, v.price, v.user}[column]) })
	return e
}

func (s *Store) add(v visit) {
	s.Count(s.event(v))
	s.Label(s.event(v), []float64{v.label}, v.time)
}

// recompute goes through the whole past.
func recompute(past []visit, now visit) []float64 {
	sums := func(life float64, value func(visit) float64) (count, sum float64) {
		for _, v := range past {
			if kept := math.Exp2((v.time - now.time) / life); v.user == now.user {
				count, sum = count+kept, sum+kept*value(v)
			}
		}
		return count, sum
	}
	prior, since := 0.0, 8000.0
	for _, v := range past {
		if prior += v.label / float64(len(past)); v.user == now.user {
			since = min(since, now.time-v.time)
		}
	}
	mean := func(life float64) float64 {
		count, sum := sums(life, func(v visit) float64 { return v.label })
		return (sum + 2*prior) / (count + 2)
	}
	count, prices := sums(1000, func(v visit) float64 { return v.price })
	relative := 0.0
	if count > 0 {
		relative = (now.price - prices/count) / (now.price + prices/count)
	}
	return []float64{mean(100), mean(math.Inf(1)), math.Log1p(count), math.Log1p(since), relative}
}

func TestFeaturesAgreeWithAPlainRecomputation(t *testing.T) {
	s, random, got := newStore(t), rand.New(rand.NewPCG(1, 0)), make([]float64, 5)
	var past []visit
	for i := range 2000 {
		v := visit{float64(7 * i), float64(1 + random.IntN(99)), float64(random.IntN(1 + i/20)), random.NormFloat64()}
		s.Features(got, s.event(v))
		if want := recompute(past, v); i > 0 && !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-4 }) {
			t.Fatalf("event %d has %v, want %v", i, got, want)
		}
		s.add(v)
		past = append(past, v)
	}
}

func TestTheFaintestKeysAreEvicted(t *testing.T) {
	s := newStore(t)
	s.MaxKeys = 1000
	for i := range 20_000 {
		s.add(visit{time: float64(i), user: float64(i % 100)})
		s.add(visit{time: float64(i), user: float64(100 + i)})
	}
	for user := range 100 {
		if r := s.find(s.event(visit{user: float64(user)}).Keys[1]); r == nil || r.sum(firstSum+2*s.stride) != 200 {
			t.Fatalf("the regular %d has the record %v", user, r)
		}
	}
	if s.Len() > 1000 || int64(s.Len())+s.Evicted != 20_101 {
		t.Errorf("%d keys are left, and %d evicted", s.Len(), s.Evicted)
	}
}

func TestPagesFollowTheChangesAndRebuildTheStore(t *testing.T) {
	s, follower, random := newStore(t), newStore(t), rand.New(rand.NewPCG(2, 0))
	s.MaxKeys, s.Tracked = 20_000, true
	var kept []Page
	for round := range 300 {
		events := map[bool]int{true: 25_000, false: 100}[round == 0]
		for range events {
			s.add(visit{time: float64(round), user: float64(random.IntN(100_000)), label: 1})
		}
		evicted := len(s.changed) > 2*events
		pages, outdated := s.Changes(kept)
		kept = slices.Concat(kept[outdated:], pages)
		for _, p := range pages {
			if err := follower.Apply(p.Data); err != nil || !evicted && len(p.Data) > 3*events*(8+4*s.width) {
				t.Fatalf("%d events give a page of %d bytes: %v", events, len(p.Data), err)
			}
		}
	}
	joiner := newStore(t)
	for _, p := range kept {
		if err := joiner.Apply(p.Data); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(s.Bytes(), follower.Bytes()) || !bytes.Equal(s.Bytes(), joiner.Bytes()) || len(kept) > 200 {
		t.Errorf("the store has %d keys, a follower %d, and a reader of the last %d pages %d", s.Len(), follower.Len(), len(kept), joiner.Len())
	}
	if joiner.Apply(s.Bytes()[:100]) == nil {
		t.Error("a page that is cut short is taken")
	}
}
