package stages

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/stages/internal/store"
)

// source fetches and decodes some partitions of the input, each on a goroutine of
// its own, and hands out their messages in proportion to their backlogs.
type source struct {
	feeds   []*feed
	arrived chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// feed is one partition of a source.
type feed struct {
	partition int
	queue     chan *message
	memory    *semaphore.Weighted // bounds the decoded bytes in the queue
	budget    int64
	end       atomic.Int64 // the last stable offset
	fetched   atomic.Int64 // when the broker last answered, in Unix nanoseconds

	// The rest belongs to the reader.
	offset  int64 // of the next message
	limit   int64 // where the feed stops
	current *message
	pass    float64   // the reader takes from the feed where this is least
	starved time.Time // since when it has had a backlog but no message
}

const (
	queueBytes = 8 << 20 // over all the partitions
	fetchWait  = 500 * time.Millisecond
)

// openSource starts reading the partitions from their positions.
func (j *job) openSource(ctx context.Context, partitions []int, from store.Progress) (*source, error) {
	s := &source{arrived: make(chan struct{}, 1)}
	ctx, s.stop = context.WithCancel(ctx)
	for _, partition := range partitions {
		start, end, err := j.client.Offsets(ctx, j.cfg.Kafka.Input, partition)
		if err != nil {
			s.close()
			return nil, err
		}
		position, begun := from.Positions[partition]
		budget := int64(max(queueBytes/len(partitions), 256<<10))
		f := &feed{
			partition: partition, queue: make(chan *message, 256), memory: semaphore.NewWeighted(budget), budget: budget,
			offset: position.Offset, limit: j.limit(partition),
		}
		f.end.Store(end)
		f.fetched.Store(time.Now().UnixNano())
		s.feeds = append(s.feeds, f)
		if !begun { // once its start is saved, what retention takes from there on is noticed
			position.Offset = start
			f.queue <- &message{next: start}
		}
		s.running.Go(func() {
			if err := j.fetch(ctx, s, f, position); ctx.Err() == nil && err != nil {
				_ = s.send(ctx, f, &message{fatal: err}) // fails only when the source is closed
			}
		})
	}
	return s, nil
}

func (s *source) close() {
	s.stop()
	s.running.Wait()
}

func (s *source) send(ctx context.Context, f *feed, m *message) error {
	m.size = min(m.size, f.budget)
	if err := f.memory.Acquire(ctx, m.size); err != nil {
		return err
	}
	select {
	case f.queue <- m:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case s.arrived <- struct{}{}:
	default:
	}
	return nil
}

// fetch sends a partition's messages, and empty ones for the gaps between them.
func (j *job) fetch(ctx context.Context, s *source, f *feed, from store.Position) error {
	// A position beyond the end is fetched even at the limit, to be found out.
	for offset := from.Offset; offset < f.limit || offset > f.end.Load(); {
		got, err := j.client.Fetch(ctx, j.cfg.Kafka.Input, f.partition, offset, kafka.FetchOptions{Wait: fetchWait, MaxBytes: int(f.budget / 4)})
		gap := &message{next: max(min(got.Next, f.limit), offset)}
		if err == nil {
			f.end.Store(got.End)
		} else if gap, err = j.recover(f, err); err != nil {
			return err
		}
		f.fetched.Store(time.Now().UnixNano())
		for _, record := range got.Records {
			if record.Offset >= f.limit {
				break
			}
			m := j.decode(record)
			if record.Offset == from.Offset {
				m.skip = from.Row
			}
			if err := s.send(ctx, f, m); err != nil {
				return err
			}
			offset = m.next
			f.fetched.Store(time.Now().UnixNano()) // waiting for the learner is no fault of the broker's
		}
		if gap.next != offset {
			if err := s.send(ctx, f, gap); err != nil {
				return err
			}
			offset, from.Row = gap.next, 0
		}
	}
	return nil
}

// recover turns a failed fetch into a message that steps past the trouble, if it
// is of a kind that the job goes on after.
func (j *job) recover(f *feed, err error) (*message, error) {
	var bad *kafka.BadBatchError
	var outside *kafka.OutOfRangeError
	switch {
	case errors.As(err, &bad):
		return &message{record: kafka.Record{Offset: bad.Offset}, next: bad.Next, refusal: bad}, nil
	case !errors.As(err, &outside):
		return nil, err
	case j.cfg.Kafka.OnLostOffset != config.Earliest:
		return nil, fmt.Errorf("%w; rows were deleted before the job read them, or the topic was made anew. Set kafka.on_lost_offset to earliest to go on without them", err)
	}
	j.log.Error("input was lost; going on from the earliest offset", "partition", f.partition, "wanted", outside.Offset, "earliest", outside.Start)
	f.end.Store(outside.End)
	return &message{next: outside.Start, lost: max(outside.Start-outside.Offset, 1)}, nil
}
