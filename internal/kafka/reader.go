package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Reader reads one partition in order, and steps past what cannot be read.
type Reader struct {
	Client    *Client
	Topic     string
	Partition int
	Offset    int64 // of the next record; Next moves it on
	MaxBytes  int   // as in FetchOptions
	// SkipLost goes on from the earliest offset when the partition no longer holds
	// Offset. Without it that is an error.
	SkipLost bool
}

// Stretch is what a Reader has passed: some records, one unreadable batch, or a loss.
type Stretch struct {
	Fetched // whose End is 0 after an unreadable batch
	Bad     *BadBatchError
	// Lost counts the offsets that are gone. It is 1 where the log has become shorter,
	// and nobody knows.
	Lost int64
}

// ReadWait is how long Next waits for a record.
const ReadWait = 500 * time.Millisecond

// Next returns the next stretch, which is empty if nothing came in time.
func (r *Reader) Next(ctx context.Context) (s Stretch, err error) {
	s.Fetched, err = r.Client.Fetch(ctx, r.Topic, r.Partition, r.Offset, FetchOptions{Wait: ReadWait, MaxBytes: r.MaxBytes})
	var outside *OutOfRangeError
	switch {
	case err == nil:
		s.Next = max(s.Next, r.Offset)
	case errors.As(err, &s.Bad):
		s.Fetched = Fetched{Next: s.Bad.Next}
	case !errors.As(err, &outside):
		return Stretch{}, err
	case !r.SkipLost:
		return Stretch{}, fmt.Errorf("%w; rows were deleted before the job read them, or the topic was made anew. Set kafka.on_lost_offset to earliest to go on without them", err)
	default:
		s.Fetched, s.Lost = Fetched{Next: outside.Start, End: outside.End}, max(outside.Start-outside.Offset, 1)
	}
	r.Offset = s.Next
	return s, nil
}
