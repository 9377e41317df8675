//go:build unix

package e2e

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

const partitions = 8

// fleet is a group of workers to which things happen.
type fleet struct {
	*jobtest.Job
	random  *rand.Rand
	state   *stateWatch
	running []*process
	sent    int // messages
	events  map[string]int
}

// feed sends a message to every partition.
func (f *fleet) feed() {
	for p := range partitions {
		f.Send(p, jobtest.Arrow(f, jobtest.Draw(uint64(f.sent), messageRows, jobtest.Usual)))
		f.sent++
	}
}

// busyUntil keeps rows coming while it waits, unless the job is far behind.
func (f *fleet) busyUntil(what string, holds func() bool) {
	f.Helper()
	f.Until(what, func() bool {
		if saved, _ := f.state.saved(); f.sent-saved < 40*partitions {
			f.feed()
		}
		for _, w := range f.running {
			w.wantAlive(f)
		}
		return holds()
	})
}

func (f *fleet) awaitMerge() {
	f.Helper()
	_, before := f.state.saved()
	f.busyUntil("a helper's work is merged", func() bool { _, merged := f.state.saved(); return merged > before })
}

func (f *fleet) join() {
	w := startWorker(f.Job)
	f.running = append(f.running, w)
	f.busyUntil("the new worker has partitions", func() bool { return w.Has("partitions assigned") })
	f.events["joins"]++
}

// take removes a worker from the running ones: every other time the leader.
func (f *fleet) take(event string) *process {
	i := f.random.IntN(len(f.running))
	if leader := slices.IndexFunc(f.running, leads); f.events[event]%2 == 0 && leader >= 0 {
		i = leader
	}
	w := f.running[i]
	f.events[event]++
	if leads(w) {
		f.events[event+" of the leader"]++
	}
	f.running = slices.Delete(f.running, i, i+1)
	return w
}

func leads(w *process) bool {
	log := w.String()
	last := log[max(strings.LastIndex(log, "partitions assigned"), 0):]
	return strings.Contains(last, `partitions="[0 `)
}

// pause freezes a worker until the group has given its partitions to the others and
// they have moved on, and then wakes it as a zombie.
func (f *fleet) pause() {
	w := f.take("pauses")
	w.signal(f, syscall.SIGSTOP)
	frozen, sent := time.Now(), f.sent
	f.busyUntil("the others have taken over", func() bool {
		saved, _ := f.state.saved()
		return time.Since(frozen) > f.Config.Kafka.SessionTimeout*3/2 && saved > sent && slices.ContainsFunc(f.running, leads)
	})
	w.signal(f, syscall.SIGCONT)
	f.running = append(f.running, w)
}

func TestJoinsKillsAndPausesLoseNothing(t *testing.T) {
	t.Parallel()
	j := jobtest.New(t, brokertest.Addr(t), partitions, "publish.every: 100ms", "publish.gate: false", "mkl.half_life: 4000")
	audit, consumer := j.Audit(), j.Follow()
	f := &fleet{Job: j, random: schedule(t), state: watchState(j), events: map[string]int{}}
	for range 3 {
		f.join()
	}
	for range count(1, 12) {
		for _, event := range f.random.Perm(3) {
			f.awaitMerge()
			time.Sleep(time.Duration(f.random.Int64N(int64(50 * time.Millisecond)))) // anywhere in a round
			switch event {
			case 0:
				f.join()
			case 1:
				f.take("kills").kill()
			case 2:
				f.pause()
			}
		}
	}
	f.awaitMerge()

	j.AwaitRows(f.sent * messageRows)
	for _, w := range f.running {
		w.signal(t, syscall.SIGTERM)
	}
	for _, w := range f.running {
		w.wantExit(t, 0)
	}
	startWorker(j, "--until-end").wantExit(t, 0)
	j.WantRows(f.sent * messageRows)
	j.WantFit(consumer, jobtest.Draw(1<<40, 1000, jobtest.Usual))
	_, merged := f.state.saved()
	t.Logf("%v, %d rows, %d contributions merged, %d versions", f.events, f.sent*messageRows, merged, len(audit()))
}
