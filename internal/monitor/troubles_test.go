package monitor

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

// story changes the sample of a job that reads 100 messages a second.
type story func(m *Monitor, s *Sample, second int64)

// lists returns each list of kinds that a job has in turn over two minutes.
func lists(t *testing.T, tell story) string {
	var all []string
	synctest.Test(t, func(t *testing.T) {
		m := New("job")
		for tick := range int64(480) {
			s := Sample{Rows: 1 + 25*tick, Read: 25 * tick, Lag: map[int]int64{0: 0}, Fetched: time.Now()}
			tell(m, &s, tick/4)
			m.Observe(s)
			time.Sleep(time.Second / 4)
			var kinds []schemas.TroubleKind
			status := m.Status()
			for _, trouble := range status.Troubles {
				kinds = append(kinds, trouble.Kind)
			}
			if (status.Verdict.Tone == "good") != (kinds == nil) {
				t.Fatalf("the verdict on %v is %+v", kinds, status.Verdict)
			}
			if list := fmt.Sprint(kinds); len(all) == 0 || all[len(all)-1] != list {
				all = append(all, list)
			}
		}
	})
	return strings.Join(all, " ")
}

func TestTroublesComeAndGoWithTheirCauses(t *testing.T) {
	during := func(second int64) bool { return second >= 20 && second < 50 }
	for name, c := range map[string]struct {
		tell story
		want string
	}{
		"a lag that flickers": {func(_ *Monitor, s *Sample, second int64) { s.Lag[0] = second % 22 }, "[]"},
		"a fast stream": {func(_ *Monitor, s *Sample, second int64) {
			s.Read, s.Lag[0] = 1000*s.Read, min(second, 1)*(2000+second%7*5000)
		}, "[]"},
		"a backlog that grows by fits": {func(_ *Monitor, s *Sample, second int64) { s.Lag[0] = second*700 - second%8*650 }, "[] [behind]"},
		"a backlog at the start": {func(_ *Monitor, s *Sample, second int64) {
			s.Read, s.Lag[0] = 2000*min(second, 100), 2000*max(100-second, 0)
			s.Rows = s.Read
		}, "[behind] []"},
		"a few large messages that wait": {func(_ *Monitor, s *Sample, second int64) { s.Read, s.Lag[0] = second/20, 5+second/10 }, "[] [behind]"},
		"all is rejected": {func(_ *Monitor, s *Sample, second int64) {
			s.RejectedMessages = min(max(second-20, 0), 30)
			s.Rows = 1 + second - s.RejectedMessages
		}, "[] [input_rejected] []"},
		"a helper, which takes no row": {func(_ *Monitor, s *Sample, _ int64) {
			s.Shares, s.Rows, s.Read, s.RejectedMessages = true, 0, 0, 1
		}, "[]"},
		"rows without a label": {func(_ *Monitor, s *Sample, _ int64) { s.RejectedRows = map[string]int64{"no_label": 9 * s.Rows} }, "[]"},
		"no row ever":          {func(_ *Monitor, s *Sample, _ int64) { s.Rows, s.Read = 0, 0 }, "[idle]"},
		"a new column on an idle topic": {func(_ *Monitor, s *Sample, _ int64) {
			s.Rows, s.Read, s.Troubles = 5, 5, report.Columns(map[string]string{"tip": report.Came})
		}, "[column_new] [idle column_new]"},
		"an open transaction": {func(_ *Monitor, s *Sample, second int64) {
			s.Rows, s.Read, s.Lag[0], s.Uncommitted = 5, 5, 1000*second, 1000*second
		}, "[] [open_transaction]"},
		"a silent broker": {func(_ *Monitor, s *Sample, second int64) {
			if during(second) {
				s.Fetched = time.Now().Add(-10 * time.Second)
			}
		}, "[] [kafka_silent] []"},
		"a useless model under a hold, in an outage": {func(m *Monitor, s *Sample, second int64) {
			m.Live.Set(&predict.Predictor{Update: &schemas.Update{Training: schemas.Training{NoBetterThanConstant: true}}})
			s.Held = "gate"
			m.WatchBroker(func() (f kafka.Fault) {
				if during(second) {
					f = kafka.Fault{Since: time.Now().Add(-outageTimeout), Cause: errors.New("refused")}
				}
				return f
			})
		}, "[no_better_than_constant held_by_gate] [kafka_away no_better_than_constant held_by_gate] [no_better_than_constant held_by_gate]"},
	} {
		if got := lists(t, c.tell); got != c.want {
			t.Errorf("%s: the lists are %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyALoopThatHangsWhileKafkaAnswersCallsForARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starting, troubled, away, hung := New("a"), New("b"), New("c"), New("d")
		outage := kafka.Fault{Since: time.Now(), Cause: errors.New("refused")}
		away.WatchBroker(func() kafka.Fault { return outage })
		away.Observe(Sample{})
		hung.Observe(Sample{})
		time.Sleep(stuckTimeout + time.Second)
		troubled.Observe(Sample{Troubles: []schemas.Trouble{{Kind: schemas.RegistryAway, Grave: true, Text: "it is away"}}})
		for _, m := range []*Monitor{starting, troubled, away, hung} {
			if s := m.Status(); s.Problem == "" || (s.Stuck != "") != (m == hung) {
				t.Errorf("%s has the problem %q, and is stuck for %q", s.Name, s.Problem, s.Stuck)
			}
		}
	})
}
