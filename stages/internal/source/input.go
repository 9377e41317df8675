package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/store"
)

// Input is a job's input topics.
type Input struct {
	cfg            *config.Config
	log            *slog.Logger
	client         *kafka.Client
	events, labels stream        // the second has no name where labels come with their events
	ends           map[int]int64 // where to stop reading; nil to go on for ever
	lenient        bool          // skip what is lost, whatever the config says

	// Partitions is how many there were at the start.
	Partitions int
}

// stream is a topic, and how its messages are read.
type stream struct {
	name       string
	topic      *codec.Topic
	options    table.Options
	partitions int
}

// of returns the topic that a partition belongs to, and its number there.
func (in *Input) of(partition int) (*stream, int) {
	if partition >= store.LabelPartitions {
		return &in.labels, partition - store.LabelPartitions
	}
	return &in.events, partition
}

// All returns so many partitions of the events, and then those of the labels.
func (in *Input) All(events int) (partitions []int) {
	for p := range events {
		partitions = append(partitions, p)
	}
	for p := range in.labels.partitions {
		partitions = append(partitions, store.LabelPartitions+p)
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

func (in *Input) offsets(ctx context.Context, partition int) (start, end int64, err error) {
	s, p := in.of(partition)
	return in.client.Offsets(ctx, s.name, p)
}

// Await returns the input once it exists. The job never creates it, which would
// hide a mistyped name. With untilEnd it must exist, and ends where it does now.
func Await(ctx context.Context, cfg *config.Config, client *kafka.Client, untilEnd bool, log *slog.Logger) (in *Input, err error) {
	in = &Input{cfg: cfg, log: log, client: client}
	in.events, in.labels = stream{name: cfg.Kafka.Input, options: cfg.TrainingOptions()}, stream{name: cfg.Labels.Input, options: cfg.LabelOptions()}
	if err = in.await(ctx, &in.events, "kafka.input", cfg.Kafka.Format, untilEnd); err == nil && in.labels.name != "" {
		err = in.await(ctx, &in.labels, "labels.input", cfg.Labels.Format, untilEnd)
	}
	if in.Partitions = in.events.partitions; untilEnd {
		in.ends = map[int]int64{}
	}
	for _, p := range in.All(in.Partitions) {
		if untilEnd && err == nil {
			_, in.ends[p], err = in.offsets(ctx, p)
		}
	}
	return in, err
}

func (in *Input) await(ctx context.Context, s *stream, key, format string, untilEnd bool) (err error) {
	s.options.Enveloped = true
	if s.topic, err = codec.NewTopic(format, in.cfg.Kafka.Schemas, in.log); err != nil {
		return err
	}
	for wait := 0; ; wait++ {
		if s.partitions, err = in.client.Partitions(ctx, s.name); !errors.Is(err, kafka.ErrNoTopic) {
			return err
		} else if untilEnd {
			return fmt.Errorf("%s: %w", key, err)
		} else if wait%100 == 0 {
			in.log.Warn("waiting for the input topic, which does not exist; is "+key+" right?", "topic", s.name)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Until returns the input up to some positions. A lenient one skips what is lost.
func (in *Input) Until(positions map[int]store.Position, lenient bool) *Input {
	part := *in
	part.ends, part.lenient = map[int]int64{}, lenient
	for partition, at := range positions {
		part.ends[partition] = at.Offset
	}
	return &part
}

// Trouble says why messages cannot be decoded for now, or "".
func (in *Input) Trouble() string {
	if in.labels.topic != nil && in.labels.topic.Trouble() != "" {
		return in.labels.topic.Trouble()
	}
	return in.events.topic.Trouble()
}

// Limit returns the offset at which reading a partition stops.
func (in *Input) Limit(partition int) int64 {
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

// fetch sends a partition's messages, and empty ones for the gaps between them.
func (in *Input) fetch(ctx context.Context, reader *kafka.Reader, f *feed, from store.Position) error {
	s, partition := in.of(f.partition)
	cursor := &kafka.Cursor{
		Reader: reader, Mark: from.Mark, Topic: s.name, Partition: partition, Offset: from.Offset,
		MaxBytes: int(f.budget / 4), SkipLost: in.cfg.Kafka.OnLostOffset == config.Earliest || in.lenient,
	}
	defer cursor.Close()
	single := from.Row == 0 // the last record had one row, so the next is likely to
	for offset, mark := from.Offset, from.Mark; offset < f.limit || !f.checked.Load(); cursor.Offset = offset {
		got, err := cursor.Next(ctx)
		if err != nil {
			return err
		}
		gap := &message.Message{Next: got.Next, Lost: got.Lost}
		switch {
		case got.Bad != nil:
			gap.Record.Offset, gap.Refusal, got.End = got.Bad.Offset, got.Bad, f.end.Load()
		case got.Lost > 0:
			in.log.Error("input was lost; going on from the earliest offset not read", "topic", s.name, "partition", partition, "wanted", offset, "earliest", got.Next, "cause", got.Cause)
			mark = cursor.Mark
		default:
			gap.Next = max(min(got.Next, f.limit), offset)
		}
		f.end.Store(got.End)
		f.fetched.Store(time.Now().UnixNano())
		records := slices.DeleteFunc(got.Records, func(r kafka.Record) bool { return r.Offset >= f.limit })
		for len(records) > 0 {
			m := s.decode(ctx, records, single)
			if records[0].Offset == from.Offset {
				m.Skip = from.Row
			}
			mark = kafka.Mark{Topic: cursor.Mark.Topic, Epoch: records[max(len(m.Run), 1)-1].Epoch}
			m.Log, m.Epoch = mark.Topic, mark.Epoch
			records, single = records[max(len(m.Run), 1):], m.Run != nil || m.Rows <= 1
			if err := f.send(ctx, parcel{Message: m}); err != nil {
				return err
			}
			offset = m.Next
			f.fetched.Store(time.Now().UnixNano()) // waiting for the learner is no fault of the broker's
		}
		if gap.Log, gap.Epoch = cursor.Mark.Topic, mark.Epoch; gap.Next != offset || gap.Lost > 0 {
			if err := f.send(ctx, parcel{Message: gap}); err != nil {
				return err
			}
			offset, from.Row = gap.Next, 0
		}
		f.checked.Store(true)
	}
	return nil
}

// decode reads the first of the records, or as many as make a run.
func (s *stream) decode(ctx context.Context, records []kafka.Record, tryRun bool) *message.Message {
	m := &message.Message{Record: records[0], Next: records[0].Offset + 1}
	at := func(i int) codec.Record { return topics.ForCodec(records[i]) }
	if tryRun && len(records) > 1 {
		if b := s.topic.Run(ctx, len(records), at, s.options); b != nil {
			m.Run, m.Next, m.Batches, m.Rows = records[:b.Rows], records[b.Rows-1].Offset+1, []*table.Batch{b}, b.Rows
			return m
		}
	}
	m.Batches, m.Skipped, m.Refusal = s.topic.Read(ctx, at(0), s.options)
	for _, b := range m.Batches {
		m.Rows += b.Rows
	}
	return m
}
