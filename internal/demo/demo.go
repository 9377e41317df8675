// Package demo runs a broker, payments and their late chargebacks, the job and a
// consumer in one process, and shows what the consumer sees.
package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/kafka/broker"
	"github.com/etastream/etastream/internal/kafka/produce"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/serve/web"
	"github.com/etastream/etastream/model"
	"github.com/etastream/etastream/stages"
)

const job = `name: fraud
kafka:
  brokers: [%q]
  input: payments
data:
  id: id
  time: time
  label: fraud
labels:
  input: chargebacks
  time: reported
  wait: 6h
  value: 1
  default: 0
`

// Run plays the demo: once, or with keep until ctx ends.
func Run(ctx context.Context, out io.Writer, keep bool) error {
	b, err := broker.Start(broker.Config{})
	if err != nil {
		return err
	}
	defer b.Close()
	cfg, err := config.Parse("demo", fmt.Appendf(nil, job+"publish: {every: 200ms}", b.Addr()), config.Options{NoEnvironment: true})
	if err != nil {
		return err
	}
	m := monitor.New(cfg.Name)
	s := &show{out: out, stream: payments.New(1), live: m.Live}
	log := slog.New(m.Watch(slog.DiscardHandler))
	fmt.Fprintf(out, "A broker on %s carries card payments on one topic, and chargebacks, which come hours later,\n"+
		"on another. The job joins them, keeps a history of each card and terminal, and learns which parts of it\n"+
		"matter. A consumer tests each model on the payments that follow.\n", b.Addr())
	if keep {
		server, err := web.Start(&config.Config{HTTP: config.HTTP{Listen: "127.0.0.1:0"}}, m, log)
		if err != nil {
			return err
		}
		defer server.Close()
		fmt.Fprintf(out, "The status page is at http://%s/ until you press Ctrl-C.\n", server.Addr())
	}
	if s.producer, err = produce.New(ctx, cfg, log); err != nil {
		return err
	}
	defer s.producer.Close()
	if s.labeller, err = produce.ForLabels(ctx, cfg, log); err != nil {
		return err
	}
	defer s.labeller.Close()
	if s.follower, err = model.Follow(ctx, model.FollowConfig{Brokers: cfg.Kafka.Brokers, Topic: cfg.Kafka.Models}); err != nil {
		return err
	}
	defer s.follower.Close()

	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)
	group.Go(func() error { return stages.Run(running, cfg, false, m, log) })
	group.Go(func() error {
		defer stop()
		return s.play(running, keep)
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}
