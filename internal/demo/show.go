package demo

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/kafka/produce"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/predict/live"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/model"
	"github.com/etastream/etastream/schemas"
)

// show sends the stream a stretch at a time, and prints a line for each.
type show struct {
	out                io.Writer
	stream             *payments.Stream
	producer, labeller *produce.Producer
	follower           *model.Follower
	live               *live.Holder
	sent               int
}

const (
	lines, stretch = 8, 3000
	pace           = 50 * time.Millisecond
	patience       = 30 * time.Second // for a new model, which the gate may hold
)

func (s *show) play(ctx context.Context, keep bool) error {
	fmt.Fprintf(s.out, "\n%8s %8s %8s %7s %7s %7s  %s\n", "payments", "learned", "waiting", "frauds", "caught", "false", "heaviest history")
	next := s.stream.Draw(stretch)
	for line := 0; keep || line < lines; line++ {
		if line >= lines { // the broker keeps every row, so go gently
			sleep(ctx, 3*time.Second)
		}
		if err := s.send(ctx, next); err != nil {
			return err
		}
		next = s.stream.Draw(stretch)
		if err := s.test(ctx, next); err != nil {
			return err
		}
	}
	fmt.Fprintln(s.out)
	report.Importance(s.out, s.live.Get().Update)
	fmt.Fprintln(s.out, "\nNext: 'pipeline demo --write DIR' gives these data and their config, to try the other commands on.")
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// send returns once the consumer has a model that knows of the payments.
func (s *show) send(ctx context.Context, some []payments.Payment) error {
	batch, err := payments.Chargebacks(some)
	if err == nil {
		err = s.labeller.Send(ctx, batch)
	}
	if err == nil {
		batch, err = payments.Events(some)
	}
	if err == nil {
		err = s.producer.Send(ctx, batch)
	}
	s.sent += len(some)
	for start := time.Now(); err == nil && !s.covered() && time.Since(start) < patience; err = ctx.Err() {
		sleep(ctx, pace)
	}
	return err
}

func (s *show) covered() bool {
	p, m := s.live.Get(), s.follower.Model()
	return p != nil && m != nil && m.Version() == p.Update.Version && p.Update.Join.Events() == int64(s.sent)
}

func (s *show) test(ctx context.Context, some []payments.Payment) error {
	m, err := s.follower.Wait(ctx)
	if err != nil {
		return err
	}
	var frauds, caught, alarms int
	var p model.Prediction
	for _, payment := range some {
		if err := m.PredictInto(&p, payment.Row()); err != nil {
			return err
		}
		switch flagged := p.Class == "1"; {
		case payment.Fraud && flagged:
			frauds, caught = frauds+1, caught+1
		case payment.Fraud:
			frauds++
		case flagged:
			alarms++
		}
	}
	u := s.live.Get().Update
	weights := slices.DeleteFunc(monitor.Weights(u), func(w monitor.Weight) bool {
		return !slices.ContainsFunc(s.live.Get().Basis.Fields, func(f schemas.Field) bool {
			return f.Name == w.Kernel && f.Feature > 0 && s.live.Get().Basis.History.Features[f.Feature-1].Key > 0
		})
	})
	weights = append(weights, monitor.Weight{Kernel: "none"})
	fmt.Fprintf(s.out, "%8d %8d %8d %7d %7d %7d  %s (η %.2f)\n", s.sent, u.Rows, u.Join.Waiting, frauds, caught, alarms, weights[0].Kernel, weights[0].Eta)
	return nil
}
