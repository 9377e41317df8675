package flow

import (
	"context"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event/spill"
	"github.com/etastream/etastream/stages/internal/relay"
)

// team is the workers of a rig, with pipes in memory. Each restart goes on with the next number of them.
type team struct {
	sizes []int
	terms int
	staff []*Staff
}

func (r *rig) share(sizes ...int) *rig {
	r.team = &team{sizes: sizes}
	var mu sync.Mutex
	for range slices.Max(sizes) {
		r.team.staff = append(r.team.staff, &Staff{
			Config:    Config{Job: r.config.Job, Log: slog.New(slog.DiscardHandler)},
			OpenDisk:  func() *spill.Folder { return nil },
			OpenRelay: func(context.Context) *relay.Relay { return nil },
			WritePart: func(_ context.Context, _ checkpoint.Place, name string, data []byte) error {
				mu.Lock()
				defer mu.Unlock()
				r.parts[name] = slices.Clone(data)
				return nil
			},
		})
	}
	r.Cleanup(r.team.stop)
	return r
}

func (t *team) stop() {
	for _, s := range t.staff {
		_ = s.Stop() // a failure has reached the chain
	}
}

func (t *team) sharer(read checkpoint.Reader) func(string) (*crew.Seat, error) {
	if t == nil {
		return nil
	}
	t.stop()
	workers := t.sizes[t.terms%len(t.sizes)]
	t.terms++
	if workers == 1 {
		return nil
	}
	return func(root string) (*crew.Seat, error) {
		var pipes sync.Map
		seat := crew.Seat{Root: root, Pipe: func(from, to crew.Address) chan []byte {
			pipe, _ := pipes.LoadOrStore([2]crew.Address{from, to}, make(chan []byte, crew.Window))
			return pipe.(chan []byte)
		}}
		seat.Life, seat.End = context.WithCancelCause(context.Background())
		for shelf := range crew.Shelves {
			seat.Owners = append(seat.Owners, shelf%workers)
		}
		for rank, s := range t.staff[:workers] {
			own := seat
			own.Rank = rank
			if err := s.Start(&own, read); err != nil {
				return nil, err
			}
		}
		return &seat, nil
	}
}

func logLoss(events []row, scores []float64) (sum float64) {
	for i := len(events) / 2; i < len(events); i++ {
		sum += math.Log1p(math.Exp(-float64(2*events[i]["y"].(int)-1) * scores[i]))
	}
	return sum
}

func TestSeveralWorkersLearnAsOneDoes(t *testing.T) {
	t.Parallel()
	events := orders(70_000)
	one, several := newRig(t, searching), newRig(t, searching).share(3, 2, 1, 4, 3)
	one.fit(events, nil)
	several.write(events, nil)
	steps := 0
	several.read(func() {
		if steps++; steps%150 == 0 {
			several.restart()
		}
	})
	several.must(several.Flush())
	waiting := several.Status().Join.Waiting
	for rank, s := range several.team.staff[:several.shared.seat.Workers()] {
		if got := s.Waiting(); got > waiting/2+crew.Shelves || got < waiting/5 {
			t.Errorf("worker %d has %d of %d waiting events", rank, got, waiting)
		}
	}
	several.finish()

	got, want := several.Status().Join, one.Status().Join
	if got.Matched != want.Matched || len(several.learned) != len(one.learned) || !slices.Contains(keysOf(several.middle.plan()), "customer") {
		t.Errorf("the counts are %+v, want %+v; the keys are %v", got, want, keysOf(several.middle.plan()))
	}
	if ratio := logLoss(events, several.scores()) / logLoss(events, one.scores()); !(ratio < 1.03) {
		t.Errorf("the loss is %.3f of one worker's", ratio)
	}
}

func TestSeveralWorkersGiveTheLearnerTheSameRows(t *testing.T) {
	t.Parallel()
	const fixed = searching + "\nhistory: {keys: [customer, region], half_lives: [1h, 1d]}"
	events := orders(20_000)
	events[15_000]["late"] = "a new column"
	one, several := newRig(t, fixed), newRig(t, fixed).share(3)
	one.fit(events, nil)
	several.fit(events, nil)
	if !several.Shared() || !slices.EqualFunc(one.learned, several.learned, sameBits) || !reflect.DeepEqual(one.Status(), several.Status()) {
		t.Errorf("the rows or the counts differ: %+v, want %+v", several.Status().Join, one.Status().Join)
	}
}
