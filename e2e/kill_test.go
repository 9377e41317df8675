//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

// wantUnbroken finishes the job, and compares it with one that reads the same input
// undisturbed. It returns that one's process.
func wantUnbroken(j *jobtest.Job, rows int, audit func() []int64) *process {
	j.Helper()
	calm := j.With("name: "+brokertest.Name(j), "publish.every: 1h")
	reference := startWorker(calm, "--until-end")
	startWorker(j, "--until-end").wantExit(j, 0)
	reference.wantExit(j, 0)
	j.WantSame(j.WantRows(rows), calm.WantRows(rows))
	if versions := audit(); len(versions) < 3 || !slices.IsSorted(versions) {
		j.Errorf("the model topic has the versions %v", versions)
	}
	return reference
}

func TestStopsDuringAndAfterTheWarmup(t *testing.T) {
	t.Parallel()
	for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			j := jobtest.New(t, brokertest.Addr(t), 1, "data.warmup: 1000", "mkl.lambda: auto", "publish.gate: false")
			audit, rows := j.Audit(), jobtest.Draw(1, 6000, jobtest.Usual)
			for _, sent := range [][3]int{{0, 300, 700}, {700, 1500, 4000}} {
				w := startWorker(j)
				j.SendRows(0, rows[sent[0]:sent[1]], 100)
				j.AwaitRows(sent[1])
				j.SendRows(0, rows[sent[1]:sent[2]], 100) // which it may or may not get to
				w.signal(t, signal)
				w.wantExit(t, status)
			}
			j.SendRows(0, rows[4000:], 100)
			wantUnbroken(j, len(rows), audit)
		})
	}
}

func TestSIGTERMSavesWhatWasLearned(t *testing.T) {
	t.Parallel()
	j := jobtest.New(t, brokertest.Addr(t), 1, "publish.every: 1h", "publish.gate: false")
	j.SendRows(0, jobtest.Draw(1, 300, jobtest.Usual), 100)
	w := startWorker(j)
	j.AwaitRows(300)
	j.SendRows(0, jobtest.Draw(2, 200, jobtest.Usual), 100)
	j.Send(0, []byte("garbage"))
	w.await(t, "message rejected", 0)
	j.WantRows(300)
	w.signal(t, syscall.SIGTERM)
	w.wantExit(t, 0)
	j.WantRows(500)
}

// changingMessage is part of a stream whose law flips, and whose column a moves,
// every 32 messages.
func changingMessage(i int) []jobtest.Row {
	phase := i / 32
	rows := jobtest.Draw(uint64(i), messageRows, []jobtest.Law{jobtest.Usual, jobtest.Flipped}[phase%2])
	for r := range rows {
		rows[r].A += 6 * float64(phase)
	}
	return rows
}

const (
	messageRows = 300
	driftLine   = "drift:"
	basisLine   = "the new basis takes over"
)

func TestKillsAndBrokerRestartsLoseNothing(t *testing.T) {
	t.Parallel()
	const backlog = 100 // messages, which is more than a worker learns between saves
	wantKills, wantRestarts := count(8, 60), count(1, 3)
	broker, random := brokertest.Restartable(t), schedule(t)
	j := jobtest.New(t, broker.Addr, 1, "kernels: "+jobtest.Kernels(48), "mkl.batch: 32", "publish.every: 10ms", "publish.gate: false")
	audit, state, consumer := j.Audit(), watchState(j), j.Follow()

	sent, kills, restarts := 0, 0, 0
	var killed jobtest.Log // the output of all the workers that were killed
	for kills < wantKills || !killed.Has(driftLine) || !killed.Has(basisLine) {
		if kills > 20*wantKills {
			t.Fatal("the workers get to no drift, or to no change of basis")
		}
		for saved, _ := state.saved(); sent < saved+backlog; sent++ {
			j.Send(0, jobtest.Arrow(j, changingMessage(sent)))
		}
		w := startWorker(j)
		w.await(t, []string{"leading", "published", "published"}[random.IntN(3)], 0)
		if restarts < wantRestarts && kills >= (restarts+1)*wantKills/(wantRestarts+1) {
			broker.Stop()
			published := strings.Count(w.String(), "published")
			broker.Restart()
			j.Send(0, jobtest.Arrow(j, changingMessage(sent)))
			sent, restarts = sent+1, restarts+1
			w.await(t, "published", published)
		}
		time.Sleep(time.Duration(random.Int64N(int64(80 * time.Millisecond)))) // anywhere in a cycle of learning and saving
		w.wantAlive(t)
		w.kill()
		fmt.Fprint(&killed, w)
		if saved, _ := state.saved(); saved < sent { // only a kill that interrupts work counts
			kills++
		}
	}

	reference := wantUnbroken(j, sent*messageRows, audit).String()
	j.Until("the consumer has the last model", func() bool {
		live, _ := j.Live()
		return consumer.Model() != nil && consumer.Model().Version() == live.Version
	})
	t.Logf("%d kills, %d broker restarts, %d rows, %d drifts, %d basis changes, %d versions",
		kills, restarts, sent*messageRows, strings.Count(reference, driftLine), strings.Count(reference, basisLine), len(audit()))
}
