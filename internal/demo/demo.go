// Package demo runs a broker, a drifting stream, the job and a consumer in one
// process, and shows what the consumer sees.
package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka/broker"
	"github.com/etastream/etastream/internal/kafka/produce"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/serve/web"
	"github.com/etastream/etastream/model"
	"github.com/etastream/etastream/stages"
)

func jobConfig(address string) (*config.Config, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "name: demo\nkafka: {brokers: [%q], input: rides}\ndata: {label: demand, warmup: 1024}\n", address)
	text.WriteString("mkl: {lambda: 0.0008}\npublish: {every: 100ms}\nkernels:\n")
	for _, name := range columns {
		fmt.Fprintf(&text, "  - {name: %s, type: gaussian, columns: [%[1]s], bandwidth: 0.7, features: 64}\n", name)
	}
	return config.Parse("demo", []byte(text.String()), config.Options{NoEnvironment: true})
}

// Run plays the demo: once, or with keep until ctx ends.
func Run(ctx context.Context, out io.Writer, keep bool) error {
	b, err := broker.Start(broker.Config{})
	if err != nil {
		return err
	}
	defer b.Close()
	cfg, err := jobConfig(b.Addr())
	if err != nil {
		return err
	}
	m := monitor.New(cfg.Name)
	s := &show{out: out, random: rand.New(rand.NewPCG(1, 1))}
	log := slog.New(m.Watch(slog.DiscardHandler))
	fmt.Fprintf(out, "A broker on %s carries a stream of rides. The job learns demand with one kernel\n"+
		"per column, and a consumer tests each model that it receives. The noise's RMSE is %g.\n", b.Addr(), noise)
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
