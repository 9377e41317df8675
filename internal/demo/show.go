package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/etastream/etastream/internal/kafka/produce"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/model"
)

// show sends the stream a stretch at a time, and prints a line for each.
type show struct {
	out      io.Writer
	random   *rand.Rand
	producer *produce.Producer
	follower *model.Follower
	sent     int
}

// stretches are the rows sent before each line of a regime.
var stretches = []int{16, 48, 192, 768, 1024, 2048, 4096, 4096, 4096}

const (
	pace     = 500 * time.Millisecond // between lines
	patience = 5 * time.Second        // for a new model, which the gate may hold
)

func (s *show) play(ctx context.Context, keep bool) error {
	for act := 0; keep || act < len(regimes); act++ {
		r := regimes[act%len(regimes)]
		fmt.Fprintf(s.out, "\nDemand now depends on %s.\n%7s %7s %6s   η:", r.drivers, "rows", "version", "rmse")
		for _, name := range columns {
			fmt.Fprintf(s.out, " %-10s", name)
		}
		fmt.Fprintln(s.out)
		for _, rows := range stretches {
			if act >= len(regimes) { // the broker keeps every row, so go gently
				s.sleep(ctx, 3*pace)
			}
			if err := s.stretch(ctx, r, rows); err != nil {
				return err
			}
		}
	}
	fmt.Fprintln(s.out, "\nNext, on data of your own: pipeline fit FILE --label COLUMN --holdout 0.2")
	return nil
}

func (s *show) sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (s *show) stretch(ctx context.Context, r regime, rows int) error {
	before := s.follower.Model()
	batch, err := r.batch(rows, s.random)
	if err == nil {
		err = s.producer.Send(ctx, batch)
	}
	if err != nil {
		return err
	}
	s.sent += rows
	for waited := time.Duration(0); waited == 0 || s.follower.Model() == before && waited < patience; waited += pace {
		s.sleep(ctx, pace)
	}
	m, err := s.follower.Wait(ctx)
	if err != nil {
		return err
	}
	rmse, err := test(m, r)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "%7d %7d %6.3f     ", s.sent, m.Version(), rmse)
	for _, name := range columns {
		if eta := m.Eta()[name]; eta == 0 {
			fmt.Fprintf(s.out, " %-10s", "0")
		} else {
			fmt.Fprintf(s.out, " %.2f %-5s", eta, report.Bar(eta, 5))
		}
	}
	fmt.Fprintln(s.out)
	return nil
}

// test returns a model's RMSE on rows that the stream does not have.
func test(m *model.Model, r regime) (float64, error) {
	x, y := r.draw(2000, rand.New(rand.NewPCG(2, 2)))
	predictions := make([]model.Prediction, len(y))
	if err := m.PredictNumbers(predictions, x); err != nil {
		return 0, err
	}
	var squares float64
	for i, p := range predictions {
		squares += (p.Scores[0] - y[i]) * (p.Scores[0] - y[i])
	}
	return math.Sqrt(squares / float64(len(y))), nil
}
