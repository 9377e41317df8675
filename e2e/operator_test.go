package e2e

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/model"
	"github.com/etastream/etastream/stages"
)

// operator does at random whatever an operator can, to a job with a history and inline scores.
type operator struct {
	*jobtest.Sales
	random    *rand.Rand
	configs   []*jobtest.Job // of which the first is in use
	workers   []*process
	followers []*model.Follower
}

func (o *operator) restart() {
	for i, w := range o.workers {
		w.kill()
		o.workers[i] = startWorker(o.configs[0], "--retrain")
	}
}

func (o *operator) rollBack(rewind bool) {
	_, job := o.Job.Live()
	version := job.History[o.random.IntN(len(job.History))].Version
	_, err := stages.Rollback(o.Job.Context(), o.configs[0].Config, version, rewind, new(jobtest.Log).Logger())
	o.Job.Logf("to version %d: %v", version, err) // some must be refused, and then change nothing
}

func (o *operator) act() {
	actions := []struct {
		name string
		do   func()
	}{
		{"rollback", func() { o.rollBack(false) }},
		{"rewind", func() { o.rollBack(true) }},
		{"resume", func() {
			_, err := stages.Resume(o.Job.Context(), o.Job.Config, new(jobtest.Log).Logger())
			o.Job.Must(err)
		}},
		{"another config", func() {
			other := 1 + o.random.IntN(len(o.configs)-1)
			o.configs[0], o.configs[other] = o.configs[other], o.configs[0]
			o.restart()
		}},
		{"kill", o.restart},
		{"false labels", func() { o.Slander(30) }},
	}
	action := actions[o.random.IntN(len(actions))]
	o.Job.Log(action.name)
	o.Send(300)
	time.Sleep(time.Duration(o.random.Int64N(int64(150 * time.Millisecond))))
	action.do()
	o.Send(300)
}

// agree reports whether all the followers say the same of an event as its inline score, which
// names their version. They do once the job has settled.
func (o *operator) agree() bool {
	time.Sleep(400 * time.Millisecond)
	var said []model.Prediction
	for _, f := range o.followers {
		if f.Model() == nil {
			return false
		}
		said = append(said, o.Risk(f.Model()))
	}
	o.Probe()
	var inline jobtest.Score
	o.Job.Until("the event has a score", func() (has bool) {
		for _, w := range o.workers {
			w.wantAlive(o.Job)
		}
		inline, has = jobtest.Scores(o.Job)[o.Sent-1]
		return has
	})
	for _, p := range said {
		if inline.Score == nil || p.Version != inline.Version || !(math.Abs(p.Scores[0]-*inline.Score) < 1e-4) {
			return false
		}
	}
	return true
}

func TestWhateverTheOperatorDoesAllServeTheSame(t *testing.T) {
	t.Parallel()
	t.Run("one worker", func(t *testing.T) { operate(t, 1) })
	t.Run("two workers", func(t *testing.T) { operate(t, 2) })
}

func operate(t *testing.T, workers int) {
	t.Parallel()
	sales := jobtest.NewSales(jobtest.New(t, brokertest.Addr(t), workers), "publish.every: 200ms")
	j := sales.Job
	o := &operator{Sales: sales, random: schedule(t)}
	o.configs = []*jobtest.Job{j, j.With("history.half_lives: [15m, 3h]"), j.With("history.keys: [shop, size]")}
	const warm = 4000
	o.Send(warm)
	for range workers {
		o.workers = append(o.workers, startWorker(j))
	}
	j.AwaitEvents(warm)
	for range count(12, 100) {
		o.act()
		o.followers = append(o.followers[:min(len(o.followers), 2)], j.Follow())
		j.Until("the followers and the inline scores agree", o.agree)
		if len(o.followers) > 2 {
			o.followers[2].Close()
		}
	}
	scores := jobtest.Scores(j)
	for id := warm; id < o.Sent; id++ {
		if scores[id].Score == nil {
			t.Fatalf("event %d of %d has no score", id, o.Sent)
		}
	}
}
