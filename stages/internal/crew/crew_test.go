package crew

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestShelvesStayWhereTheyAreAsFarAsTheSharesAllow(t *testing.T) {
	hands := make([]Hand, 2)
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		if len(hands) == 2 || len(hands) < Shelves && random.IntN(2) == 0 {
			hands = slices.Insert(hands, random.IntN(len(hands)+1), Hand{})
		} else {
			gone := random.IntN(len(hands))
			hands = slices.Delete(hands, gone, gone+1)
		}
		owners := deal(hands)
		for rank, h := range hands {
			var now, kept []int
			for shelf, owner := range owners {
				if owner == rank {
					now = append(now, shelf)
				}
				if owner == rank && slices.Contains(h.Shelves, shelf) {
					kept = append(kept, shelf)
				}
			}
			if len(now) == 0 || len(hands) > 2 && 2*len(now) >= Shelves || len(now) != shares(len(hands))[rank] || len(kept) < min(len(now), len(h.Shelves)) {
				t.Fatalf("one of %d workers goes from %v to %v", len(hands), h.Shelves, now)
			}
			hands[rank].Shelves = now
		}
	}
}

func TestAMessageArrivesOnceHoweverItIsRepeated(t *testing.T) {
	var a assembly
	var got []string
	for _, p := range []struct {
		serial, at int
		value      string
	}{{0, 0, "abc"}, {0, 0, "ab"}, {0, 2, "cd"}, {0, 4, "ef"}, {0, 3, "def"}, {1, 0, "uvwxyz"}, {0, 0, "abc"}, {1, 0, "uvwxyz"}} {
		whole, err := a.add(piece{Serial: p.serial, At: p.at, Of: 6}, []byte(p.value))
		if err != nil {
			t.Fatal(err)
		}
		if whole != nil {
			got = append(got, string(whole))
		}
	}
	if !slices.Equal(got, []string{"abcdef", "uvwxyz"}) {
		t.Errorf("the messages are %q", got)
	}
	for _, p := range []piece{{Serial: 3, Of: 1}, {Serial: 2, At: 1, Of: 2}} {
		if _, err := a.add(p, []byte("x")); err == nil {
			t.Errorf("%+v follows a gap, and is taken", p)
		}
	}
}
