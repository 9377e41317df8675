// Package source turns the input's partitions into one sequence of decoded messages.
package source

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/store"
)

// Source fetches and decodes some partitions of the input, each on a goroutine of
// its own, and hands out their messages in proportion to their backlogs.
type Source struct {
	feeds   []*feed
	turn    *feed // whose message Next gave last
	arrived chan struct{}
	readers []*kafka.Reader // the events' first, and the labels' last
	stop    context.CancelFunc
	running sync.WaitGroup
}

// feed is one partition of a source.
type feed struct {
	partition   message.Partition
	queue       chan parcel
	arrived     chan<- struct{}
	memory      *semaphore.Weighted // bounds the decoded bytes in the queue
	budget      int64
	end         atomic.Int64 // the last stable offset
	uncommitted atomic.Int64 // the offsets after end
	checked     atomic.Bool  // that the log is the one in which the position was saved
	fetched     atomic.Int64 // when the broker last answered, in Unix nanoseconds

	// The rest belongs to the reader.
	offset  int64 // of the first message that is not done with
	pulled  int64 // and after the last that Pull has given
	out     int   // messages that Pull has given and that are not done with
	events  *feed // that reads the same partition for those, or nil
	limit   int64 // where the feed stops
	current parcel
	pass    float64   // the reader takes from the feed where this is least
	starved time.Time // since when it has had a backlog but no message
}

// parcel is a message in a queue.
type parcel struct {
	*message.Message
	size  int64 // about the bytes that it holds
	fatal error // why the partition cannot be read
}

const queueBytes = 8 << 20 // over all the partitions

// Open starts reading the partitions from their positions.
func (in *Input) Open(ctx context.Context, partitions []message.Partition, from store.Progress) (*Source, error) {
	s := &Source{arrived: make(chan struct{}, 1), readers: []*kafka.Reader{in.client.NewReader()}}
	if in.cfg.OneTopic() { // a reader joins its fetches into one request, which can name a partition only once
		s.readers = append(s.readers, in.client.NewReader())
	}
	ctx, s.stop = context.WithCancel(ctx)
	for _, partition := range partitions {
		start, end, err := in.offsets(ctx, partition)
		if err != nil {
			s.Close()
			return nil, err
		}
		position, begun := from.Positions[partition]
		f := s.addFeed(partition, len(partitions), position.Offset, end, in.Limit(partition))
		if !begun { // once its start is saved, what retention takes from there on is noticed
			position.Offset = start
			trimmed := 0 < start && start < end // with no record left, none can tell how far the deleted ones went
			f.queue <- parcel{Message: &message.Message{Partition: partition, Next: start, Trimmed: trimmed}}
		}
		reader := s.readers[0]
		if partition.Labels {
			reader = s.readers[len(s.readers)-1]
		}
		s.running.Go(func() {
			if err := in.fetch(ctx, reader, f, position); err != nil {
				_ = f.send(ctx, parcel{Message: &message.Message{}, fatal: err}) // fails only when the source is closed
			}
		})
	}
	if in.cfg.OneTopic() {
		pair(s.feeds)
	}
	return s, nil
}

func (s *Source) addFeed(partition message.Partition, of int, offset, end, limit int64) *feed {
	budget := int64(max(queueBytes/of, 256<<10))
	f := &feed{
		partition: partition, queue: make(chan parcel, 256), arrived: s.arrived,
		memory: semaphore.NewWeighted(budget), budget: budget, offset: offset, pulled: offset, limit: limit,
	}
	f.end.Store(end)
	f.fetched.Store(time.Now().UnixNano())
	s.feeds = append(s.feeds, f)
	return f
}

// Close stops the reading.
func (s *Source) Close() {
	s.stop()
	s.running.Wait()
	for _, r := range s.readers {
		r.Close()
	}
}

// Arrived has a value when a message may have come since the last Next.
func (s *Source) Arrived() <-chan struct{} { return s.arrived }

// Partitions returns the number that the source reads.
func (s *Source) Partitions() int { return len(s.feeds) }

// Drained reports whether there is nothing more to read for now.
func (s *Source) Drained() bool {
	for _, f := range s.feeds {
		if f.backlog() > 0 || f.busy() {
			return false
		}
	}
	return true
}

// Finished reports whether every feed has reached its limit.
func (s *Source) Finished() bool {
	for _, f := range s.feeds {
		if !f.checked.Load() || f.offset < f.limit || f.busy() || len(f.queue) > 0 {
			return false
		}
	}
	return true
}

func (f *feed) backlog() int64 { return min(f.end.Load(), f.limit) - f.offset }

// busy reports whether the reader has some message in hand.
func (f *feed) busy() bool { return f.current.Message != nil || f.out > 0 }

// Ends records each partition's end offset, as last seen.
func (s *Source) Ends(ends map[message.Partition]int64) {
	for _, f := range s.feeds {
		ends[f.partition] = f.end.Load()
	}
}

// Uncommitted returns the part of the events' lag that open transactions keep from being read.
func (s *Source) Uncommitted() (messages int64) {
	for _, f := range s.feeds {
		if !f.partition.Labels {
			messages += f.uncommitted.Load()
		}
	}
	return messages
}

// Read returns the sum of the events' offsets, which rises by one with each message.
func (s *Source) Read() (messages int64) {
	for _, f := range s.feeds {
		if !f.partition.Labels {
			messages += f.offset
		}
	}
	return messages
}

// Lag returns each partition's unread messages, the uncommitted ones included, and when
// the broker last answered for the most neglected one that waits for it.
func (s *Source) Lag() (lag map[message.Partition]int64, fetched time.Time) {
	lag, fetched = map[message.Partition]int64{}, time.Now()
	for _, f := range s.feeds {
		lag[f.partition] = max(f.end.Load()-f.offset, 0) + f.uncommitted.Load()
		waits := f.offset < f.limit && !f.busy() && len(f.queue) == 0
		if at := time.Unix(0, f.fetched.Load()); waits && at.Before(fetched) {
			fetched = at
		}
	}
	return lag, fetched
}

// send sends nothing once ctx has ended, which may have cut the message's decoding short.
func (f *feed) send(ctx context.Context, p parcel) error {
	p.Partition, p.size = f.partition, int64(len(p.Record.Value))
	for _, r := range p.Run {
		p.size += int64(len(r.Value))
	}
	for _, b := range p.Batches {
		p.size += b.Bytes()
	}
	p.size = min(p.size, f.budget)
	if err := f.memory.Acquire(ctx, p.size); err != nil {
		return err
	}
	select {
	case f.queue <- p:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case f.arrived <- struct{}{}:
	default:
	}
	return nil
}
