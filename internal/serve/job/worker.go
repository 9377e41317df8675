package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/serve/answer"
)

// pendingBytes bounds the output that waits to be sent.
const pendingBytes = 8 << 20

// worker scores one partition, in order.
type worker struct {
	*job
	partition int
	model     *predict.Predictor // the one that scorer has
	scorer    *answer.Scorer
}

// run fetches until turn ends. What it has fetched by then goes out under finish.
func (w *worker) run(turn, finish context.Context) error {
	first, err := w.firstOffset(turn)
	if err != nil {
		return unlessEnded(turn, err)
	}
	cursor := &kafka.Cursor{
		Reader: w.reader, Topic: w.cfg.Score.Input, Partition: w.partition, Offset: first,
		SkipLost: w.cfg.Kafka.OnLostOffset == config.Earliest,
	}
	defer cursor.Close()
	for turn.Err() == nil {
		offset := cursor.Offset
		got, err := cursor.Next(turn)
		if err != nil {
			return unlessEnded(turn, err)
		}
		w.note(offset, got)
		if got.Bad != nil {
			err = w.send(finish, nil, []topics.Reject{w.reject(kafka.Record{Offset: got.Bad.Offset}, got.Bad)})
		} else {
			err = w.client.Fitting(w.cfg.Score.Output, func(room int) error { return w.score(finish, got.Records, room) })
		}
		if err == nil && got.Next != offset {
			err = w.group.Commit(finish, map[int]int64{w.partition: got.Next})
		}
		if err != nil && finish.Err() != nil && !errors.Is(err, kafka.ErrAway) {
			w.log.Warn("stopping before the last scores are out, since the brokers are slow, as under a quota; their messages will be scored again",
				"topic", w.cfg.Score.Input, "partition", w.partition, "from_offset", offset)
			return nil
		}
		if err != nil {
			return fmt.Errorf("scoring %s partition %d from offset %d: %w", w.cfg.Score.Input, w.partition, offset, err)
		}
	}
	return nil
}

func (w *worker) firstOffset(ctx context.Context) (int64, error) {
	committed, err := w.client.Committed(ctx, w.cfg.Score.Group, w.cfg.Score.Input)
	if offset, ok := committed[w.partition]; ok || err != nil {
		return offset, err
	}
	start, _, err := w.client.Offsets(ctx, w.cfg.Score.Input, w.partition)
	return start, err
}

// note books a stretch that was read from the offset.
func (w *worker) note(offset int64, got kafka.Stretch) {
	if got.Lost > 0 {
		w.log.Warn("going on from the earliest offset not read",
			"topic", w.cfg.Score.Input, "partition", w.partition, "wanted", offset, "earliest", got.Next, "cause", got.Cause)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fetched[w.partition] = time.Now()
	w.totals.Lag[w.partition] = max(got.End-offset, 0) + got.Uncommitted
	w.uncommitted[w.partition] = got.Uncommitted
	w.totals.LostOffsets += got.Lost
	w.totals.Read += got.Next - offset
}

// score answers messages with one model, and returns once all is acknowledged.
func (w *worker) score(ctx context.Context, records []kafka.Record, room int) (err error) {
	if live := w.live.Get(); live != w.model {
		if w.scorer, err = answer.New(live, w.from, w.cfg.Score.Keep); err != nil {
			return err
		}
		w.model = live
	}
	var out []kafka.Record
	var rejects []topics.Reject
	pending := 0
	for _, r := range records {
		if r.Value == nil { // a tombstone asks for nothing
			continue
		}
		result, err := w.scorer.Message(ctx, topics.ForCodec(r), room-len(r.Key))
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			rejects = append(rejects, w.reject(r, err))
			continue
		}
		w.count(r, result)
		for _, part := range result.Parts {
			out = append(out, w.output.Record(w.partition, r, part.FirstRow, part.Value))
			pending += len(part.Value)
		}
		if pending > pendingBytes {
			if err := w.send(ctx, out, rejects); err != nil {
				return err
			}
			out, rejects, pending = nil, nil, 0
		}
	}
	return w.send(ctx, out, rejects)
}

func (w *worker) reject(r kafka.Record, cause error) topics.Reject {
	return topics.Reject{Topic: w.cfg.Score.Input, Partition: w.partition, Record: r, Cause: cause}
}

func (w *worker) count(from kafka.Record, result answer.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.totals.Rows += int64(result.Rows - len(result.Faults))
	for _, f := range result.Faults {
		w.totals.RejectedRows[string(f.Reason)]++
		w.faults.Row(fmt.Sprintf("partition %d offset %d %s", w.partition, from.Offset, f.Place), f.Fault)
	}
}

func (w *worker) send(ctx context.Context, out []kafka.Record, rejects []topics.Reject) error {
	if _, err := w.client.Produce(ctx, w.cfg.Score.Output, w.partition%w.output.Partitions, out...); err != nil || len(rejects) == 0 {
		return err
	}
	if err := topics.SendRejects(ctx, w.client, w.cfg, rejects); err != nil {
		return err
	}
	w.log.Warn("messages rejected", "count", len(rejects), "partition", w.partition, "offset", rejects[0].Record.Offset, "cause", rejects[0].Cause)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.totals.RejectedMessages += int64(len(rejects))
	return nil
}
