// Package job is the job that scores one topic into another.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/recall"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/predict/live"
	"github.com/etastream/etastream/internal/serve/answer"
	"github.com/etastream/etastream/internal/serve/web"
	"github.com/etastream/etastream/schemas"
)

// grace is how long rows in hand may take to go out after a signal.
const grace = 20 * time.Second

// job is one member of the scoring group.
type job struct {
	cfg     *config.Config
	log     *slog.Logger
	client  *kafka.Client
	reader  *kafka.Reader
	monitor *monitor.Monitor
	live    *live.Holder
	from    answer.Source
	group   *kafka.Group
	output  topics.Scores

	mu          sync.Mutex // guards the rest
	totals      monitor.Sample
	fetched     map[int]time.Time
	uncommitted map[int]int64 // the part of each lag that an open transaction holds
	faults      *encode.FaultLog
}

// Run scores one topic into another with the live model, until ctx ends. An
// offset is committed only once its output is acknowledged, so a crash can repeat
// rows but not lose them.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	return web.Serve(cfg, cfg.Score.Group, log, func(m *monitor.Monitor, log *slog.Logger) error { return run(ctx, cfg, m, log) })
}

func run(ctx context.Context, cfg *config.Config, m *monitor.Monitor, log *slog.Logger) error {
	defer m.Report(log)()
	client, err := topics.Connect(ctx, cfg, log)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer client.Close()
	m.WatchBroker(client.Away)
	reader := client.NewReader()
	defer reader.Close()
	j := &job{cfg: cfg, log: log, client: client, reader: reader, monitor: m, live: m.Live, faults: encode.NewFaultLog(log, "row not scored")}
	j.totals = monitor.Sample{Scoring: true, RejectedRows: map[string]int64{}, Lag: map[int]int64{}}
	j.from = answer.Source{
		Format:  codec.Writer(cfg.Score.Format),
		Options: cfg.Spelling(),
		Offsets: &encode.OffsetWatch{Log: log},
		Asks:    predict.Asks(cfg.Score.Asks),
	}
	from := cfg.Kafka.Schemas
	from.Topic = cfg.Score.Input
	if j.from.Topic, err = codec.NewTopic(cfg.Score.Format, from, log); err != nil {
		return err
	}
	j.from.Topic.Start = topics.Start(client, cfg.Score.Input)
	if err := j.prepareTopics(ctx); err != nil {
		return unlessEnded(ctx, err)
	}

	tasks, ctx := errgroup.WithContext(ctx)
	first := make(chan struct{})
	var newest live.Holder // before it has its history
	tasks.Go(func() error { return unlessEnded(ctx, j.followModels(ctx, &newest)) })
	tasks.Go(func() error {
		return unlessEnded(ctx, j.serveModels(ctx, &newest, sync.OnceFunc(func() { close(first) })))
	})
	tasks.Go(func() error { return j.observe(ctx) })
	tasks.Go(func() error {
		select { // a member without a model would keep partitions from those that have one
		case <-first:
			return j.consume(ctx)
		case <-ctx.Done():
			return nil
		}
	})
	err = tasks.Wait()
	log.Info("stopped scoring", "rows", j.totals.Rows, "rejected_messages", j.totals.RejectedMessages)
	return err
}

// unlessEnded drops the error of a call that was cut short on purpose.
func unlessEnded(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

func (j *job) prepareTopics(ctx context.Context) error {
	if err := topics.Ensure(ctx, j.client, j.cfg, kafka.TopicSpec{Name: j.cfg.Score.Input}); err != nil {
		return err
	}
	inputs, err := j.client.Partitions(ctx, j.cfg.Score.Input)
	if err != nil {
		return err
	}
	for _, spec := range []kafka.TopicSpec{{Name: j.cfg.Score.Output, Partitions: inputs}, {Name: j.cfg.Kafka.Rejects}} {
		if err := topics.Ensure(ctx, j.client, j.cfg, spec); err != nil {
			return err
		}
	}
	j.output, err = topics.OpenScores(ctx, j.client, j.cfg.Score.Output)
	if err != nil {
		return err
	}
	return topics.CheckScores(ctx, j.client, j.cfg.Score.Input, j.cfg.Score.Output)
}

// followModels takes up each newer model, but only at the topic's end, so that
// no row is scored by a model that was superseded before start-up.
func (j *job) followModels(ctx context.Context, newest *live.Holder) error {
	topic, models := j.cfg.Kafka.Models, live.New()
	models.OnError = func(err error) { j.log.Warn("model ignored", "topic", topic, "cause", err) }
	waiting := sync.OnceFunc(func() { j.log.Info("waiting for a model", "topic", topic) })
	for cursor := (&kafka.Cursor{Reader: j.reader, Topic: topic, SkipLost: true}); ctx.Err() == nil; {
		got, err := cursor.Next(ctx)
		if errors.Is(err, kafka.ErrNoTopic) { // the job has yet to start, or is being reset
			waiting()
			cursor.Offset = 0
			kafka.Sleep(ctx, kafka.ReadWait)
			continue
		} else if err != nil {
			return err
		}
		if got.Bad != nil {
			models.OnError(got.Bad)
		}
		for _, r := range got.Records {
			if err := models.Add(string(r.Key), r.Value, r.Header); err != nil {
				models.OnError(fmt.Errorf("offset %d: %w", r.Offset, err))
			}
		}
		if got.Bad != nil || got.Next < got.End {
			continue
		}
		if p := models.Live(); p == nil {
			waiting()
		} else {
			newest.Set(p)
		}
	}
	return nil
}

// serveModels makes the newest model live once its history is whole, and keeps that up to date.
func (j *job) serveModels(ctx context.Context, newest *live.Holder, haveModel func()) error {
	histories := recall.Follower{Client: j.client, Log: j.log}
	defer histories.Close()
	serve := func(p *predict.Predictor) {
		j.live.Set(p)
		j.log.Info("scoring with a new model", "version", p.Update.Version, "lineage", p.Update.Lineage)
		haveModel()
	}
	return histories.Run(ctx, newest.Get, serve, j.live.Refuse)
}

// consume works on each assignment in turn. A partition's rows in hand go out
// before it is let go.
func (j *job) consume(ctx context.Context) (err error) {
	j.group, err = j.client.Join(ctx, kafka.GroupConfig{Group: j.cfg.Score.Group, Topic: j.cfg.Score.Input, SessionTimeout: j.cfg.Kafka.SessionTimeout})
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer j.group.Close()
	finish, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, abandon) })()

	for share := (kafka.Assignment{}); ctx.Err() == nil; {
		j.assign(share.Partitions)
		turn, end := context.WithCancel(ctx)
		workers, turn := errgroup.WithContext(turn)
		for _, partition := range share.Partitions {
			workers.Go(func() error { return (&worker{job: j, partition: partition}).run(turn, finish) })
		}
		select {
		case share = <-j.group.Assignments():
			j.log.Info("assigned", "topic", j.cfg.Score.Input, "partitions", share.Partitions)
		case <-turn.Done():
		}
		end()
		if err := errors.Join(workers.Wait(), share.Err); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) assign(partitions []int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.totals.Lag, j.fetched = map[int]int64{}, map[int]time.Time{}
	j.uncommitted = map[int]int64{}
	for _, partition := range partitions {
		j.fetched[partition] = time.Now()
	}
}

// observe keeps the monitor up to date. A worker that is stuck shows in the time
// of its last fetch.
func (j *job) observe(ctx context.Context) error {
	for ticks := time.Tick(250 * time.Millisecond); ; {
		j.mu.Lock()
		s := j.totals
		s.Troubles = []schemas.Trouble{{Kind: schemas.RegistryAway, Grave: true, Text: j.from.Topic.Trouble()}}
		for _, n := range j.uncommitted {
			s.Uncommitted += n
		}
		for _, at := range j.fetched {
			if s.Fetched.IsZero() || at.Before(s.Fetched) {
				s.Fetched = at
			}
		}
		j.monitor.Observe(s)
		j.mu.Unlock()
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
