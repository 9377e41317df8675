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

// Input is a job's input topic.
type Input struct {
	cfg     *config.Config
	log     *slog.Logger
	client  *kafka.Client
	topic   *codec.Topic
	options table.Options
	ends    map[int]int64 // where to stop reading; nil to go on for ever
	lenient bool          // skip what is lost, whatever the config says

	// Partitions is how many there were at the start.
	Partitions int
}

// Await returns the input once it exists. The job never creates it, which would
// hide a mistyped name. With untilEnd it must exist, and ends where it does now.
func Await(ctx context.Context, cfg *config.Config, client *kafka.Client, untilEnd bool, log *slog.Logger) (in *Input, err error) {
	in = &Input{cfg: cfg, log: log, client: client, options: cfg.TrainingOptions()}
	in.options.Enveloped = true
	if in.topic, err = codec.NewTopic(cfg.Kafka.Format, cfg.Kafka.Schemas, log); err != nil {
		return nil, err
	}
	for wait := 0; ; wait++ {
		if in.Partitions, err = client.Partitions(ctx, cfg.Kafka.Input); !errors.Is(err, kafka.ErrNoTopic) {
			break
		} else if untilEnd {
			return nil, fmt.Errorf("kafka.input: %w", err)
		} else if wait%100 == 0 {
			log.Warn("waiting for the input topic, which does not exist; is kafka.input right?", "topic", cfg.Kafka.Input)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
	if untilEnd {
		in.ends = map[int]int64{}
	}
	for p := 0; untilEnd && err == nil && p < in.Partitions; p++ {
		_, in.ends[p], err = client.Offsets(ctx, cfg.Kafka.Input, p)
	}
	return in, err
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
func (in *Input) Trouble() string { return in.topic.Trouble() }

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
	cursor := &kafka.Cursor{
		Reader: reader, Mark: from.Mark, Topic: in.cfg.Kafka.Input, Partition: f.partition, Offset: from.Offset,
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
			in.log.Error("input was lost; going on from the earliest offset not read", "partition", f.partition, "wanted", offset, "earliest", got.Next, "cause", got.Cause)
			mark = cursor.Mark
		default:
			gap.Next = max(min(got.Next, f.limit), offset)
		}
		f.end.Store(got.End)
		f.fetched.Store(time.Now().UnixNano())
		records := slices.DeleteFunc(got.Records, func(r kafka.Record) bool { return r.Offset >= f.limit })
		for len(records) > 0 {
			m := in.decode(ctx, records, single)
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
func (in *Input) decode(ctx context.Context, records []kafka.Record, tryRun bool) *message.Message {
	m := &message.Message{Record: records[0], Next: records[0].Offset + 1}
	at := func(i int) codec.Record { return topics.ForCodec(records[i]) }
	if tryRun && len(records) > 1 {
		if b := in.topic.Run(ctx, len(records), at, in.options); b != nil {
			m.Run, m.Next, m.Batches, m.Rows = records[:b.Rows], records[b.Rows-1].Offset+1, []*table.Batch{b}, b.Rows
			return m
		}
	}
	m.Batches, m.Skipped, m.Refusal = in.topic.Read(ctx, at(0), in.options)
	for _, b := range m.Batches {
		m.Rows += b.Rows
	}
	return m
}
