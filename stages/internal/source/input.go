package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/expr"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/store"
)

// Input is a job's input topics.
type Input struct {
	cfg            *config.Config
	log            *slog.Logger
	client         *kafka.Client
	events, labels stream                      // the second has no name where labels come with their events
	ends           map[message.Partition]int64 // where to stop reading; nil to go on for ever
	lenient        bool                        // skip what is lost, whatever the config says

	// Partitions is how many there were at the start.
	Partitions int
}

// stream is a topic, and how its messages are read.
type stream struct {
	name       string
	topic      *codec.Topic
	options    table.Options
	shaper     *expr.Shaper // of the options; may be nil
	partitions int
}

// of returns the topic that a partition belongs to.
func (in *Input) of(p message.Partition) *stream {
	if p.Labels {
		return &in.labels
	}
	return &in.events
}

// All returns so many partitions of the events, and then those of the labels.
func (in *Input) All(events int) (partitions []message.Partition) {
	for p := range events {
		partitions = append(partitions, message.Partition{Number: p})
	}
	for p := range in.labels.partitions {
		partitions = append(partitions, message.Partition{Labels: true, Number: p})
	}
	return partitions
}

// Grown reports whether the label topic has been given more partitions, which All then has.
func (in *Input) Grown(ctx context.Context) (bool, error) {
	if in.labels.name == "" || in.ends != nil {
		return false, nil
	}
	n, err := in.client.Partitions(ctx, in.labels.name)
	grown := err == nil && n > in.labels.partitions
	in.labels.partitions = max(n, in.labels.partitions)
	return grown, err
}

func (in *Input) offsets(ctx context.Context, p message.Partition) (start, end int64, err error) {
	return in.client.Offsets(ctx, in.of(p).name, p.Number)
}

// Await returns the input once it exists. The job never creates it, which would
// hide a mistyped name. With untilEnd it must exist, and ends where it does now.
func Await(ctx context.Context, cfg *config.Config, client *kafka.Client, untilEnd bool, log *slog.Logger) (*Input, error) {
	in := &Input{cfg: cfg, log: log, client: client}
	in.events = stream{name: cfg.Kafka.Input, options: cfg.TrainingOptions()}
	in.labels = stream{name: cfg.Labels.Input, options: cfg.LabelOptions()}
	err := in.await(ctx, &in.events, "kafka.input", cfg.Kafka.Format, cfg.EventSchemas(), untilEnd)
	if err == nil && in.labels.name != "" {
		err = in.await(ctx, &in.labels, "labels.input", cfg.Labels.Format, cfg.LabelSchemas(), untilEnd)
	}
	in.Partitions = in.events.partitions
	if err != nil || !untilEnd {
		return in, err
	}
	in.ends = map[message.Partition]int64{}
	for _, p := range in.All(in.Partitions) {
		_, end, err := in.offsets(ctx, p)
		if err != nil {
			return nil, err
		}
		if twin, read := in.ends[message.Partition{Number: p.Number}]; read && cfg.OneTopic() {
			end = twin
		}
		in.ends[p] = end
	}
	return in, nil
}

func (in *Input) await(ctx context.Context, s *stream, key, format string, from config.Schemas, untilEnd bool) (err error) {
	s.options.Enveloped = true
	s.shaper = expr.Watch(s.options, in.log)
	s.topic, err = codec.NewTopic(format, from, in.log)
	if err != nil {
		return err
	}
	s.topic.Start = topics.Start(in.client, s.name)
	for tries := 0; ; tries++ {
		s.partitions, err = in.client.Partitions(ctx, s.name)
		switch {
		case !errors.Is(err, kafka.ErrNoTopic):
			return err
		case untilEnd:
			return fmt.Errorf("%s: %w", key, err)
		case tries%100 == 0:
			in.log.Warn("waiting for the input topic, which does not exist; is "+key+" right?", "topic", s.name)
		}
		if !kafka.Sleep(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// Until returns the input up to some positions. A lenient one skips what is lost.
func (in *Input) Until(positions store.Positions, lenient bool) *Input {
	part := *in
	part.ends, part.lenient = map[message.Partition]int64{}, lenient
	for partition, at := range positions {
		part.ends[partition] = at.Offset
	}
	return &part
}

// Lenient returns the input for a reader that skips what is lost.
func (in *Input) Lenient() *Input {
	lenient := *in
	lenient.lenient = true
	return &lenient
}

// Under returns the input of another config, whose topics must exist. It has an end if this one
// does, and the same one in the same topic.
func (in *Input) Under(ctx context.Context, cfg *config.Config) (*Input, error) {
	other, err := Await(ctx, cfg, in.client, true, in.log)
	if err != nil {
		return nil, err
	}
	for p := range other.ends {
		if in.of(p).name == other.of(p).name {
			other.ends[p] = in.ends[p]
		}
	}
	if in.ends == nil {
		other.ends = nil
	}
	return other, nil
}

// Troubles says why messages give no events for now, or cannot be decoded.
func (in *Input) Troubles() []schemas.Trouble {
	away := in.events.topic.Trouble()
	if in.labels.topic != nil {
		away = cmp.Or(away, in.labels.topic.Trouble())
	}
	return schemas.Troubles(
		schemas.Trouble{Kind: schemas.RegistryAway, Grave: true, Text: away},
		schemas.Trouble{Kind: schemas.NothingPasses, Grave: true, Text: in.events.shaper.Dry()},
	)
}

// Unknown returns the columns that expressions need, and that no message has had.
func (in *Input) Unknown() []string {
	return append(in.events.shaper.Unknown(), in.labels.shaper.Unknown()...)
}

// Mistakes returns those in the expressions that all the input so far shows.
func (in *Input) Mistakes() error { return errors.Join(in.events.shaper.End(), in.labels.shaper.End()) }

// Limit returns the offset at which reading a partition stops.
func (in *Input) Limit(partition message.Partition) int64 {
	if in.ends == nil {
		return math.MaxInt64
	}
	return in.ends[partition]
}

// EndedBy reports whether the input has an end, which the progress covers.
func (in *Input) EndedBy(p store.Progress) bool {
	for partition, end := range in.ends {
		if p.Positions[partition].Offset < end {
			return false
		}
	}
	return in.ends != nil
}
