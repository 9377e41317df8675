//go:build unix

package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages"
)

// shift is the workers of a job with event time, to which things happen while events come.
type shift struct {
	*jobtest.Sales
	random  *rand.Rand
	running []*process
}

// lastWord returns the last line of a worker's log that has some text.
func lastWord(w *process, text string) string {
	log := w.String()
	line, _, _ := strings.Cut(log[max(strings.LastIndex(log, text), 0):], "\n")
	return line
}

// settle keeps events coming until all the workers share them, and a model covers those so far.
func (s *shift) settle() {
	s.Job.Helper()
	sent := int64(s.Sent)
	apart := func(w *process) bool {
		w.wantAlive(s.Job)
		return !strings.Contains(lastWord(w, "sharing the events"), fmt.Sprint("workers=", len(s.running)))
	}
	s.Job.Until("the workers share the events", func() bool {
		s.Send(20)
		u, _ := s.Job.Live()
		return !slices.ContainsFunc(s.running, apart) && u.Join.Events() > sent
	})
}

// take removes a worker in mid-work: the leader, the keeper of the history, or any.
func (s *shift) take(turn int) *process {
	keeps := func(w *process) bool {
		return strings.Contains(lastWord(w, "sharing the events"), "keeps_history=true")
	}
	i := []int{slices.IndexFunc(s.running, leads), slices.IndexFunc(s.running, keeps), s.random.IntN(len(s.running))}[turn%3]
	w := s.running[max(i, 0)]
	s.running = slices.DeleteFunc(s.running, func(other *process) bool { return other == w })
	s.Send(2000)
	time.Sleep(time.Duration(s.random.Int64N(int64(60 * time.Millisecond))))
	return w
}

func TestEventsCountOnceWhateverHappensToTheirWorkers(t *testing.T) {
	t.Parallel()
	sales := jobtest.NewSales(jobtest.New(t, brokertest.Addr(t), 4), "publish.every: 200ms")
	j, s := sales.Job, &shift{Sales: sales, random: schedule(t)}
	const warm = 4000
	s.Send(warm)
	s.running = []*process{startWorker(j), startWorker(j), startWorker(j)}
	j.AwaitEvents(warm)
	s.settle()
	for turn := range count(4, 36) {
		w := s.take(turn)
		switch (turn + turn/3) % 3 {
		case 0:
			w.kill()
			s.settle()
			w = startWorker(j)
		case 1:
			w.signal(t, syscall.SIGSTOP)
			s.settle()
			w.signal(t, syscall.SIGCONT)
		case 2:
			w.signal(t, syscall.SIGTERM)
			w.wantExit(t, 0)
			w = startWorker(j)
		}
		s.running = append(s.running, w)
		s.settle()
	}
	calm := j.With("name: "+brokertest.Name(j), "score.inline: false", "publish.every: 1h")
	startWorker(calm, "--until-end").wantExit(t, 0)
	want := calm.AwaitEvents(s.Sent)
	got := j.AwaitRows(int(want.Rows))
	for _, w := range s.running {
		w.signal(t, syscall.SIGTERM)
	}
	for _, w := range s.running {
		w.wantExit(t, 0)
	}
	if !reflect.DeepEqual(got.Join, want.Join) {
		t.Errorf("the counts are %+v, and under one worker %+v", got.Join, want.Join)
	}
	past := s.past(j)
	for name, usual := range s.past(calm) {
		if !(math.Abs(past[name]-usual) < 0.02) { // a pause and a backlog give the last defaults at other times
			t.Errorf("%s is %v, and under one worker %v", name, past[name], usual)
		}
	}
	scores := jobtest.Scores(j)
	for id := warm; id < s.Sent; id++ {
		if scores[id].Score == nil {
			t.Fatalf("event %d of %d has no score", id, s.Sent)
		}
	}
}

// past returns the features that a new consumer would give each shop's next event, from the history topic.
func (s *shift) past(j *jobtest.Job) map[string]float64 {
	file, _, err := stages.Live(j.Context(), j.Config, false, new(jobtest.Log).Logger())
	j.Must(err)
	p, err := predict.Open(file)
	j.Must(err)
	plan, features := p.Basis.Plan, map[string]float64{}
	for shop := range 40 {
		var e history.Event
		row := map[string]table.Cell{"t": table.NumberCell(p.History.Now()), "shop": {Kind: table.String, Str: fmt.Sprint("s", shop)}}
		plan.Read(&e, func(column int) table.Cell { return row[plan.Columns[column]] })
		own := make([]float64, len(plan.Features))
		p.History.Features(own, &e)
		for f, v := range own {
			features[fmt.Sprint(plan.Features[f].Name, " of shop ", shop)] = v
		}
	}
	return features
}
