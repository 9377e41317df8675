package stages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/topics"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// job is one worker of a job. The worker that is assigned partition 0 leads: it
// holds the learner, writes the checkpoints and publishes. The others help.
type job struct {
	*cluster
	options table.Options
	monitor *monitor.Monitor
	group   *kafka.Group

	stopping   context.Context // ends when the worker is asked to stop
	assignment kafka.Assignment
	ends       map[int]int64 // where to stop reading; nil to go on for ever
	observed   time.Time
	committer  committer

	faults    *encode.FaultLog
	rejects   []topics.Reject // not yet sent
	meter     rejectMeter
	lastCause error
}

// drainTime is how long a stopping worker has to save. Kubernetes waits 30 s.
const drainTime = 25 * time.Second

// errDone ends a role together with the worker. A role that returns nil is over
// too, but the worker takes up another.
var errDone = errors.New("done")

// Run is one worker of a job. When ctx ends it saves and returns nil. With
// untilEnd it also returns once a model covers the input's end as of start-up.
func Run(ctx context.Context, cfg *config.Config, untilEnd bool, m *monitor.Monitor, log *slog.Logger) error {
	j := &job{options: cfg.TrainingOptions(), monitor: m, stopping: ctx, faults: encode.NewFaultLog(log, "row rejected")}
	var err error
	if j.cluster, err = openCluster(ctx, cfg, true, log); err == nil {
		defer j.client.Close()
		err = j.prepare(ctx, untilEnd)
	}
	if err == nil {
		j.group, err = j.client.Join(ctx, kafka.GroupConfig{Group: cfg.Kafka.Group, Topic: cfg.Kafka.Input, SessionTimeout: cfg.Kafka.SessionTimeout})
	}
	if err != nil && ctx.Err() != nil {
		return nil //nolint:nilerr // stopped before any row was read
	} else if err != nil {
		return err
	}
	defer j.committer.running.Wait()
	defer j.group.Close()
	return j.serve(ctx)
}

// serve takes up one role after another.
func (j *job) serve(ctx context.Context) (err error) {
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, abort) })()
	for err == nil {
		if slices.Contains(j.assignment.Partitions, 0) {
			err = j.lead(work)
		} else {
			err = j.help(work)
		}
		// A leader that is overtaken time and again must still hear of these.
		if err == nil && ctx.Err() != nil {
			err = errDone
		} else if err == nil {
			_, err = j.reassigned()
		}
	}
	if !errors.Is(err, errDone) {
		return err
	}
	if held := j.state.Head.Held; held != "" {
		j.log.Warn("saved, but newer models are held back; 'pipeline resume' publishes them", "by", held)
	}
	return nil
}

func (j *job) prepare(ctx context.Context, untilEnd bool) error {
	partitions, err := j.awaitInput(ctx, untilEnd)
	if err != nil {
		return err
	}
	if untilEnd {
		j.ends = map[int]int64{}
		for p := range partitions {
			if _, j.ends[p], err = j.client.Offsets(ctx, j.cfg.Kafka.Input, p); err != nil {
				return err
			}
		}
	}
	if j.assignment.Total = partitions; partitions == 1 {
		// After a crash the group waits out the dead member's session. With one
		// partition the worker need not: two leaders would learn the same, and the
		// state topic lets only one of them count.
		j.assignment.Partitions = []int{0}
	}
	if err := j.begin(ctx); err != nil {
		return err
	}
	changes := compareSettings(j.state.Head, j.cfg)
	for _, change := range changes.adopted {
		j.log.Info("the config has changed, and the model goes on under it", "change", change)
	}
	return changes.err(j.cfg)
}

// awaitInput returns the number of input partitions. The job never creates its
// input, which would hide a mistyped name; it waits for a producer to.
func (j *job) awaitInput(ctx context.Context, untilEnd bool) (int, error) {
	for wait := 0; ; wait++ {
		n, err := j.client.Partitions(ctx, j.cfg.Kafka.Input)
		if !errors.Is(err, kafka.ErrNoTopic) {
			return n, err
		} else if untilEnd {
			return 0, fmt.Errorf("kafka.input: %w", err)
		} else if wait%100 == 0 {
			j.log.Warn("waiting for the input topic, which does not exist; is kafka.input right?", "topic", j.cfg.Kafka.Input)
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (j *job) limit(partition int) int64 {
	if j.ends == nil {
		return math.MaxInt64
	}
	return j.ends[partition]
}

// reachedEnd reports whether the progress covers all that --until-end asks for.
func (j *job) reachedEnd(p store.Progress) bool {
	for partition, end := range j.ends {
		if p.Positions[partition].Offset < end {
			return false
		}
	}
	return j.ends != nil
}

// reassigned takes up a new assignment, if one has come.
func (j *job) reassigned() (bool, error) {
	select {
	case a := <-j.group.Assignments():
		if a.Err != nil || a.Total == j.assignment.Total && slices.Equal(a.Partitions, j.assignment.Partitions) {
			return false, a.Err
		}
		j.assignment = a
		j.log.Info("partitions assigned", "partitions", a.Partitions, "of", a.Total)
		return true, nil
	default:
		return false, nil
	}
}

// observe tells the monitor how things stand, a few times a second.
func (j *job) observe(learner *learn.Learner, p store.Progress, s *source) {
	if time.Since(j.observed) < 4*tick {
		return
	}
	j.observed = time.Now()
	head, counts := j.state.Head, learner.Counts()
	sample := monitor.Sample{
		Rows: counts.Rows, Drifts: counts.Drifts, Bases: counts.Bases, RejectedRows: map[string]int64{},
		RejectedMessages: p.RejectedMessages, LostOffsets: p.LostOffsets, Lag: map[int]int64{}, Fetched: j.observed,
		Held: head.Held, GateHolds: head.GateHolds, History: head.Job().History,
	}
	for reason, count := range counts.Rejected {
		sample.RejectedRows[string(reason)] = count
	}
	for i := 0; s != nil && i < len(s.feeds); i++ {
		f := s.feeds[i]
		sample.Lag[f.partition] = max(f.end.Load()-f.offset, 0)
		if at := time.Unix(0, f.fetched.Load()); at.Before(sample.Fetched) && f.offset < f.limit && f.current == nil && len(f.queue) == 0 {
			sample.Fetched = at
		}
	}
	j.monitor.Observe(sample)
}
