package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

// The list of troubles is worked out here alone. Each is judged by itself, from the present and the last minute.

const (
	// StallTimeout is how long the job's loop or the broker may be silent before the job
	// is unhealthy. It outlasts a rebalance, and the building of a basis on a slow CPU.
	StallTimeout = 2 * time.Minute
	// stuckTimeout also outlasts the loading of a large state, which a restart would only begin again.
	stuckTimeout = 10 * time.Minute
	// outageTimeout is how long calls to Kafka may fail before the job is unhealthy.
	outageTimeout = 5 * time.Second
	staleAfter    = 8 * time.Second
)

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

func since(t time.Time) time.Duration { return time.Since(t).Truncate(time.Second) }

func (m *Monitor) troubles() []schemas.Trouble {
	s := &m.status
	all := []schemas.Trouble{m.kafkaAway()}
	if m.stopped != nil {
		all = append(all, *m.stopped)
	}
	if s.Observed.IsZero() {
		return schemas.Troubles(append(all, m.starting())...)
	}
	live := m.Live.Get()
	all = append(all, m.stalled(), m.kafkaSilent(), report.Held(s.Held), report.Useless(live != nil && live.Update.NoBetterThanConstant))
	all = append(all, m.recent.backlog())
	if s.reads() {
		all = append(all, m.recent.rejecting(), m.idle())
	}
	if s.Scoring && live == nil {
		all = append(all, schemas.Trouble{Kind: schemas.NoModel, Text: "there is no model to score with yet: check that the training job runs"})
	}
	return schemas.Troubles(slices.Concat(all, s.Sample.Troubles)...)
}

func (m *Monitor) fault() kafka.Fault {
	if m.away == nil {
		return kafka.Fault{}
	}
	return m.away()
}

func (m *Monitor) kafkaAway() schemas.Trouble {
	away := m.fault()
	if away.Cause == nil || since(away.Since) < outageTimeout {
		return schemas.Trouble{}
	}
	const text = "Kafka has been away since %s (%v): check the brokers and the network; the job loses nothing, and goes on when they are back"
	return schemas.Trouble{Kind: schemas.KafkaAway, Grave: true, Text: fmt.Sprintf(text, clock(away.Since), away.Cause)}
}

func (m *Monitor) starting() schemas.Trouble {
	passed := since(m.status.Started)
	t := schemas.Trouble{Kind: schemas.Starting, Grave: passed > StallTimeout, Text: "the job is connecting to Kafka and loading its state"}
	switch {
	case m.stopped != nil:
		return schemas.Trouble{}
	case t.Grave:
		t.Text = fmt.Sprintf("the job has not finished starting after %v", passed)
	}
	if m.warning != "" {
		t.Text += "; its last warning was: " + m.warning
	}
	return t
}

// stalled and kafkaSilent follow from an outage, which says more.
func (m *Monitor) stalled() schemas.Trouble {
	silence := since(m.status.Observed)
	if silence <= staleAfter || m.kafkaAway().Grave {
		return schemas.Trouble{}
	}
	text := fmt.Sprintf("the job's loop has been stalled for %v: Kafka is slow, or a basis is being built or the state loaded", silence)
	return schemas.Trouble{Kind: schemas.Stalled, Grave: silence > StallTimeout, Text: text}
}

func (m *Monitor) kafkaSilent() schemas.Trouble {
	silence := m.status.Observed.Sub(m.answered)
	if silence <= staleAfter || m.kafkaAway().Grave {
		return schemas.Trouble{}
	}
	text := "the broker has not answered a fetch since " + clock(m.answered) + ": check the brokers, the network and the quotas"
	return schemas.Trouble{Kind: schemas.KafkaSilent, Grave: silence > StallTimeout, Text: text}
}

func (m *Monitor) stuck() string {
	if observed := m.status.Observed; !observed.IsZero() && since(observed) > stuckTimeout && m.fault().Cause == nil {
		return fmt.Sprintf("the job's loop has been stalled for %v, though Kafka answers", since(observed))
	}
	return ""
}

// rejecting passes over rows without a label while others have one, since those are common.
func (r *recent) rejecting() schemas.Trouble {
	const span, share, several = 15 * time.Second, 0.1, 10
	const advice = "the log and the rejects topic have the causes"
	now, then := r.now(), r.before(span)
	taken, rejected := now.taken-then.taken, now.rejected-then.rejected
	faulty := rejected - (now.unlabelled - then.unlabelled)
	t := schemas.Trouble{Kind: schemas.InputRejected}
	switch {
	case taken == 0 && rejected > 0, now.taken == 0 && now.rejected > 0:
		t.Text = "all the recent input has been rejected: " + advice
	case faulty >= several && float64(faulty) > share*float64(taken):
		t.Text = fmt.Sprintf("%d rows and messages have lately been rejected, and %d rows taken: %s", faulty, taken, advice)
	}
	return t
}

func (r *recent) backlog() schemas.Trouble {
	if !r.behind {
		return schemas.Trouble{}
	}
	now, then := r.now(), r.before(window/2)
	text := fmt.Sprintf("the job is behind its input, with a lag of %d", now.backlog)
	switch span := now.at.Sub(then.at); {
	case span < window/4:
	case now.backlog < then.backlog:
		left := span.Seconds() * float64(now.backlog) / float64(then.backlog-now.backlog)
		text += fmt.Sprintf(", and at this pace will have caught up in %v", time.Duration(min(left, 1e9))*time.Second)
	default:
		text += ", and is not catching up: give it more CPU"
	}
	return schemas.Trouble{Kind: schemas.Behind, Text: text}
}

// reads reports whether the worker takes any input. One that does not has the leader's verdict on it.
func (s *Sample) reads() bool { return !s.Spare && (!s.Shares || s.Join != nil) }

// idle is not for a worker that has more to read.
func (m *Monitor) idle() schemas.Trouble {
	s, now := &m.status, m.recent.now()
	never := now.taken == 0 && now.rejected == 0
	switch {
	case now.backlog > 0, !never && s.Observed.Sub(m.recent.came) <= window:
		return schemas.Trouble{}
	case s.Uncommitted > 0:
		text := fmt.Sprintf("%d messages cannot be read until a transaction ends: if that is unusual, check the producers", s.Uncommitted)
		return schemas.Trouble{Kind: schemas.OpenTransaction, Text: text}
	case never:
		return schemas.Trouble{Kind: schemas.Idle, Text: "no row has come yet: check that the producers write to the input topic"}
	}
	return schemas.Trouble{Kind: schemas.Idle, Text: "no row has come since " + clock(m.recent.came) + ": if that is unusual, check the producers"}
}
