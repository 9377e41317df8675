package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/produce"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/predict/live"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/model"
)

// show sends the stream a stretch at a time, tests each model on the next, and prints a line for a few of them.
type show struct {
	out                io.Writer
	stream             *payments.Stream
	producer, labeller *produce.Producer
	follower           *model.Follower
	live               *live.Holder
	sent               int
}

const (
	lines, stretchesPerLine, stretch = 8, 4, 750
	pace                             = 50 * time.Millisecond
	flagFrom                         = 0.3              // as in the tutorial
	modelTimeout                     = 30 * time.Second // for a new model, which the gate may hold
)

func (s *show) play(ctx context.Context, keep bool) error {
	fmt.Fprintf(s.out, "\n%8s %8s %8s %7s %7s %7s  %s\n", "payments", "learned", "waiting", "frauds", "caught", "false", "heaviest history")
	next := s.stream.Draw(stretch)
	for line := 0; keep || line < lines; line++ {
		if line >= lines { // the broker keeps every row, so go gently
			kafka.Sleep(ctx, 3*time.Second)
		}
		var result tally
		for range stretchesPerLine {
			if err := s.send(ctx, next); err != nil {
				return err
			}
			next = s.stream.Draw(stretch)
			if err := s.test(ctx, next, &result); err != nil {
				return err
			}
		}
		s.print(result)
	}
	fmt.Fprintln(s.out)
	report.Importance(s.out, s.live.Get().Update)
	fmt.Fprintln(s.out, "\nNext: 'pipeline demo --write DIR' gives these data and their config, to try the other commands on.")
	return nil
}

// send returns once the consumer has a model that knows of the payments.
func (s *show) send(ctx context.Context, some []payments.Payment) error {
	chargebacks, err := payments.Chargebacks(some)
	if err != nil {
		return err
	}
	if err := s.labeller.Send(ctx, chargebacks); err != nil {
		return err
	}
	events, err := payments.Events(some)
	if err != nil {
		return err
	}
	if err := s.producer.Send(ctx, events); err != nil {
		return err
	}
	s.sent += len(some)
	deadline := time.Now().Add(modelTimeout)
	for ctx.Err() == nil && !s.covered() && time.Now().Before(deadline) {
		kafka.Sleep(ctx, pace)
	}
	return ctx.Err()
}

func (s *show) covered() bool {
	p, m := s.live.Get(), s.follower.Model()
	return p != nil && m != nil && m.Version() == p.Update.Version && p.Update.Join.Events() == int64(s.sent)
}

type tally struct{ frauds, caught, alarms int }

func (s *show) test(ctx context.Context, some []payments.Payment, t *tally) error {
	m, err := s.follower.Wait(ctx)
	if err != nil {
		return err
	}
	var p model.Prediction
	for _, payment := range some {
		if err := m.PredictInto(&p, payment.Row()); err != nil {
			return err
		}
		flagged := p.Probabilities[1] >= flagFrom
		if payment.Fraud {
			t.frauds++
		}
		if flagged && payment.Fraud {
			t.caught++
		} else if flagged {
			t.alarms++
		}
	}
	return nil
}

func (s *show) print(t tally) {
	current := s.live.Get()
	u, heaviest := current.Update, heaviestHistory(current)
	fmt.Fprintf(s.out, "%8d %8d %8d %7d %7d %7d  %s (η %.2f)\n",
		s.sent, u.Rows, u.Join.Waiting, t.frauds, t.caught, t.alarms, heaviest.Kernel, heaviest.Eta)
}

// heaviestHistory returns the heaviest kernel on a key's history, as against the whole stream's.
func heaviestHistory(p *predict.Predictor) monitor.Weight {
	for _, w := range monitor.Weights(p.Update) {
		for _, f := range p.Basis.Fields {
			if f.Name == w.Kernel && f.Feature > 0 && p.Basis.History.Features[f.Feature-1].Key > 0 {
				return w
			}
		}
	}
	return monitor.Weight{Kernel: "none"}
}
