package join

import (
	"context"
	"fmt"
	"iter"
	"math"
	"sort"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/table"
)

// A file's rows wait in a buffer of this many, or this many values, to be put in order.
const bufferRows, bufferCells = 100_000, 8 << 20

// Replay is a pass over a file of events, in the order of their times.
type Replay struct {
	Events files.File
	Labels *files.File // nil if the events have their own
	Limit  int         // on the rows that are read, if positive
	// Taken counts the rows that have gone to the join. Those that it starts with are passed over.
	Taken *int
	// Done, if set, gets each batch in the file's order, once it has all its forecasts.
	Done func(*Rows) error
	// Between, if set, is called after each batch that is read, with the join flushed.
	Between func() error
}

type buffered struct {
	*Rows
	first int64 // the number of its first row in the file
	left  int
}

type replay struct {
	Replay
	*Join
	buffer   queue
	batches  []*buffered
	read     int64
	released int
	latest   float64 // of the rows that were released

	nextLabels func() (*Rows, error, bool)
	label      *Rows
	labelRow   int
}

// Replay gives the join a file's rows. It may end early with [files.ErrEnough].
func (j *Join) Replay(ctx context.Context, o Replay) error {
	r := &replay{Replay: o, Join: j, latest: -never}
	if o.Labels != nil {
		var stop func()
		r.nextLabels, stop = iter.Pull2(r.labelBatches(ctx))
		defer stop()
	}
	var ended error
	err := o.Events.Each(ctx, j.cfg.TrainingOptions(), j.log, func(b *table.Batch) error {
		if ended = r.take(b.Keep()); ended == nil && r.read == int64(o.Limit) {
			return files.ErrEnough
		}
		return ended
	})
	if err != nil {
		return err
	} else if ended != nil {
		return ended
	}
	if err := r.release(0); err != nil {
		return err
	}
	return r.addLabels(never)
}

func (r *replay) take(b *table.Batch) error {
	if left := r.Limit - int(r.read); r.Limit > 0 && left < b.Rows {
		b = b.Slice(0, left)
	}
	name := r.Replay.Events.NameOf(b)
	if r.cfg.EventTime() == config.Timestamp && b.Column(config.Timestamp) == nil {
		return fmt.Errorf("%s: a file has no %s: name the column of the events' time with --time or data.time", name, config.Timestamp)
	}
	rows, err := r.eventRows(b, r.Replay.Labels == nil)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if rows.fromFile = true; r.Done != nil {
		rows.Forecasts = make([]Forecast, b.Rows)
	}
	r.batches = append(r.batches, &buffered{rows, r.read, b.Rows})
	for i, t := range rows.times {
		if t < r.latest && r.believable(t) {
			return fmt.Errorf("%s: %s is out of order: its time is %s, and rows up to %s have been replayed, since only the last %d or so can be put in order. Sort the rows by %q",
				name, b.Place(i), spell(t), spell(r.latest), r.buffer.len(), rows.time.Name)
		} else if math.IsNaN(t) {
			t = -never
		}
		r.buffer.push(due{t, r.read + int64(i)})
	}
	r.read += int64(b.Rows)
	return r.release(min(bufferRows, bufferCells/max(len(b.Columns), 1)))
}

// release gives the join the earliest rows, until only so many are left.
func (r *replay) release(left int) error {
	for r.buffer.len() > left {
		d := r.buffer.pop()
		b := r.batches[sort.Search(len(r.batches), func(k int) bool { return r.batches[k].first > d.entry })-1]
		if b.left--; d.time > r.latest && r.believable(d.time) {
			r.latest = d.time
		}
		if r.released++; r.Taken != nil && r.released <= *r.Taken {
			continue
		}
		if err := r.addLabels(d.time); err != nil {
			return err
		} else if err := r.Add(b.Rows, int(d.entry-b.first)); err != nil {
			return err
		}
	}
	if r.Taken != nil {
		*r.Taken = max(*r.Taken, r.released)
	}
	if len(r.batches) > 0 && r.batches[0].left == 0 && r.Done != nil {
		r.forecast()
	}
	for ; len(r.batches) > 0 && r.batches[0].left == 0; r.batches[0], r.batches = nil, r.batches[1:] {
		b := r.batches[0]
		if r.faults.Batch(r.Replay.Events.NameOf(b.Batch), b.Batch, b.Faults); r.Done != nil {
			if err := r.Done(b.Rows); err != nil {
				return err
			}
		}
	}
	if r.Between == nil {
		return nil
	} else if err := r.Flush(); err != nil {
		return err
	}
	return r.Between()
}

func (r *replay) labelBatches(ctx context.Context) iter.Seq2[*Rows, error] {
	return func(yield func(*Rows, error) bool) {
		file := r.Replay.Labels
		err := file.Each(ctx, r.cfg.LabelOptions(), r.log, func(b *table.Batch) error {
			rows, err := r.Join.Labels(b, 0, -1)
			if err != nil {
				return fmt.Errorf("%s: %w (--label-time names the time of a label, and labels.id its id)", file.NameOf(b), err)
			} else if !yield(rows, nil) {
				return files.ErrEnough
			}
			r.faults.Batch(file.NameOf(b), b, rows.Faults)
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// addLabels adds those that should come before an event's time.
func (r *replay) addLabels(event float64) (err error) {
	for r.nextLabels != nil && err == nil {
		if r.label == nil || r.labelRow == r.label.Rows {
			more := false
			if r.label, err, more = r.nextLabels(); !more {
				r.nextLabels = nil
			}
			r.labelRow = 0
			continue
		}
		t := r.Time(r.label, r.labelRow)
		if !r.WantsLabel(t, event) {
			break
		} else if t > -never && r.events.next > 0 && t < r.counts.Clock {
			return fmt.Errorf("%s: %s is out of order: its time is %s, and events up to %s have been replayed. Sort the rows by %q",
				r.Replay.Labels.NameOf(r.label.Batch), r.label.Place(r.labelRow), spell(t), spell(r.counts.Clock), r.label.time.Name)
		}
		err = r.Add(r.label, r.labelRow)
		r.labelRow++
	}
	return err
}
