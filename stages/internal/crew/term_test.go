package crew_test

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages/internal/crew"
)

// group has two partitions, of which the leader has the first.
type group struct{ changed atomic.Pointer[chan struct{}] }

func (*group) Latest() kafka.Assignment     { return kafka.Assignment{Partitions: []int{0}, Total: 2} }
func (g *group) Regrouped() <-chan struct{} { return *g.changed.Load() }
func (g *group) change()                    { close(*g.changed.Swap(new(make(chan struct{})))) }

// pair returns both sides of a term, on a topic with one partition and small messages.
func pair(t *testing.T) (j *jobtest.Job, g *group, m *crew.Member, leader, helper *crew.Seat) {
	j, g = jobtest.New(t, brokertest.Addr(t), 0), &group{}
	g.changed.Store(new(make(chan struct{})))
	j.Create(j.Config.Kafka.Work, 1, "max.message.bytes=20000")
	log := new(jobtest.Log).Logger()
	m = crew.Enlist(t.Context(), j.Client, j.Config.Kafka.Work, log)
	t.Cleanup(m.Close)
	m.Offer(crew.Hand{Partitions: []int{1}})
	c := crew.Lead(t.Context(), crew.Muster{Job: j.Config, Client: j.Client, Log: log, Group: g})
	t.Cleanup(c.Close)
	j.Until("the helper has answered", c.Helped)
	leader, err := c.Begin("root", nil)
	j.Must(err)
	j.Until("the helper has a seat", func() bool { helper = m.Seat(); return helper != nil })
	return j, g, m, leader, helper
}

func TestWorkPassesAndAFailureEndsTheTermForAll(t *testing.T) {
	t.Parallel()
	j, _, _, leader, helper := pair(t)
	for i := range 3 {
		j.Must(leader.Send(crew.Leader, crew.Keeper, bytes.Repeat([]byte{byte(i)}, 100_000)))
	}
	for i := range 3 {
		var got []byte
		j.Must(helper.Receive(crew.Leader, crew.Keeper, &got))
		if !bytes.Equal(got, bytes.Repeat([]byte{byte(i)}, 100_000)) {
			t.Fatalf("message %d has %d bytes, or others", i, len(got))
		}
	}
	helper.Fail(errors.New("no room"))
	ended, _ := errors.AsType[*crew.Ended](leader.Receive(crew.Keeper, crew.Leader, new(int)))
	if ended == nil || *ended != (crew.Ended{Why: "no room", Failed: true}) {
		t.Errorf("the leader hears %+v", ended)
	}
}

func TestATermEndsWithoutAWorkerThatIsSilent(t *testing.T) {
	t.Parallel()
	for name, regroup := range map[string]bool{"the group changes": true, "it had left the group": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, g, m, leader, _ := pair(t)
			m.Mute()
			if regroup {
				g.change()
			}
			j.Until("the term has ended", func() bool { return leader.Life.Err() != nil })
			if ended, _ := errors.AsType[*crew.Ended](context.Cause(leader.Life)); ended == nil || ended.Failed {
				t.Errorf("it ends with %v", context.Cause(leader.Life))
			}
		})
	}
}
