package stages_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

// These tests go on from states that a released binary left in jobs with an event time and
// a label topic. They use only Run and the topics, so they hold whatever the state's layout
// becomes. fixturewrite_test.go says how each state came about. The inputs are not stored,
// but drawn again.

func eachEventFormat(t *testing.T, test func(t *testing.T, format int)) {
	t.Parallel()
	for _, format := range releasedFormats[1:] { // format 1 had no event time
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { test(t, format) })
	}
}

const (
	linearKernel = "kernels: [{type: linear}]"
	byTerminal   = "history.keys: [terminal]"
	oneHalfLife  = "history.half_lives: [6h]"
)

// eventJob is a job on payments, with a broker of its own.
func eventJob(t *testing.T, settings ...string) *jobtest.Job {
	return fixture{}.job(t).OnPayments(1, append([]string{linearKernel, autoLambda}, settings...)...)
}

// traffic is what a job's two topics get at one time.
type traffic struct{ events, frauds []payments.Payment }

func (s traffic) send(j *jobtest.Job) {
	if j.Config.Labels.Value.Kind == table.Missing { // each label must say its value
		for _, p := range s.frauds {
			label := fmt.Appendf(nil, `{"id": %d, "reported": %q, "fraud": %v}`, p.ID, p.Reported.Format(time.RFC3339), p.Amount/100)
			j.Produce(j.Config.Labels.Input, 0, kafka.Record{Value: label})
		}
	} else {
		j.SendChargebacks(s.frauds, 100, 1)
	}
	j.SendEvents(s.events, 100, 1)
}

// cutStream is a stream that a job has read the first part of.
type cutStream struct {
	before, after traffic
	probes        []payments.Payment // that come after both
}

// cutPayments draws total payments, and cuts them after the first few. The first part has
// three kinds of label that must wait: those of events within their wait, those that are
// stamped before their event and whose event has not come, and those that are read ahead.
func cutPayments(first, total int) cutStream {
	stream := payments.New(1)
	all := stream.Draw(total)
	clock := all[first-1].Time
	for i := range 5 {
		early := &all[first+10*i]
		early.Fraud, early.Reported = true, clock.Add(-time.Duration(i+1)*time.Minute)
	}
	s := cutStream{before: traffic{events: all[:first]}, after: traffic{events: all[first:]}, probes: stream.Draw(200)}
	readAhead := clock.Add(3 * time.Hour)
	for _, p := range all {
		switch {
		case !p.Fraud:
		case p.Reported.Before(readAhead):
			s.before.frauds = append(s.before.frauds, p)
		default:
			s.after.frauds = append(s.after.frauds, p)
		}
	}
	return s
}

func (s cutStream) events() int { return len(s.before.events) + len(s.after.events) }

// wantAllCounted checks that each event and each label is counted once, and none is lost.
func (s cutStream) wantAllCounted(j *jobtest.Job) *schemas.Update {
	j.Helper()
	u := j.AwaitEvents(s.events())
	c, labels := u.Join, int64(len(s.before.frauds)+len(s.after.frauds))
	if c.Matched+c.Pending != labels || c.Unmatched+c.Duplicate+c.Expired > 0 || u.Rows != c.Matched+c.Defaulted {
		j.Errorf("%d rows and the counts %+v, for %d labels", u.Rows, c, labels)
	}
	return u
}

// runUnbroken gives a new job the whole stream as one backlog.
func (s cutStream) runUnbroken(j *jobtest.Job) *jobtest.Job {
	s.before.send(j)
	s.after.send(j)
	runToEnd(j)
	return j
}

// liveScores returns what a new consumer makes of payments, from the model and history topics.
func liveScores(j *jobtest.Job, probes []payments.Payment) []float64 {
	j.Helper()
	live, _ := j.Live()
	follower := j.Follow()
	j.Until("the consumer has the live model", func() bool { return follower.Model() != nil && follower.Model().Version() == live.Version })
	scores := make([]float64, len(probes))
	for i, probe := range probes {
		p, err := follower.Model().Predict(probe.Row())
		j.Must(err)
		scores[i] = p.Scores[0]
	}
	return scores
}

// wantSameResult compares the counts exactly, and the scores but for rounding, since a
// fixture may have been written on another kind of processor.
func wantSameResult(j, unbroken *jobtest.Job, probes []payments.Payment) {
	j.Helper()
	got, _ := j.Live()
	want, _ := unbroken.Live()
	got.Join.DelayQuantiles, want.Join.DelayQuantiles = nil, nil // format 2 kept the delays only in powers of two
	if got.Rows != want.Rows || !reflect.DeepEqual(got.Join, want.Join) {
		j.Errorf("%d rows and the counts %+v, where an unbroken run has %d and %+v", got.Rows, got.Join, want.Rows, want.Join)
	}
	// The metrics come from the forecasts that waited with their events.
	same := func(x, y float64) bool { return near(x, y, 3e-3) }
	if len(want.Metrics) == 0 || !maps.EqualFunc(got.Metrics, want.Metrics, same) {
		j.Errorf("the metrics are %v, and in an unbroken run %v", got.Metrics, want.Metrics)
	}
	scores, wanted := liveScores(j, probes), liveScores(unbroken, probes)
	if slices.Min(wanted) == slices.Max(wanted) {
		j.Fatalf("every payment has the score %v, which compares nothing", wanted[0])
	}
	// A stored basis has inputs for rare levels, and clips at the warm-up's very extremes. A new one
	// hides both, which moves the few rows that have such values, and the others hardly at all.
	gaps := make([]float64, len(scores))
	for i := range scores {
		gaps[i] = max(scores[i]-wanted[i], wanted[i]-scores[i])
	}
	slices.Sort(gaps)
	if median, most := gaps[len(gaps)/2], gaps[len(gaps)-1]; !(median < 5e-3 && most < 0.05) {
		j.Errorf("the scores differ from an unbroken run's by %v at the median, and by up to %v", median, most)
	}
}

// restoreTopics puts back the topics of a fixture.
func restoreTopics(j *jobtest.Job, path string) {
	topics := map[string][]kafka.Record{}
	unpack(j, path, &topics)
	j.CreateCompactable(j.Config.Kafka.State, j.Config.Kafka.Models, j.Config.History.Topic)
	for topic, records := range topics {
		restoreTopic(j, topic, records)
	}
}

func restoreTopic(j *jobtest.Job, topic string, records []kafka.Record) {
	for i, r := range records {
		if r.Header("type") == "manifest" && r.Header("format") != "1" { // which knew no topic ids
			forgetTopicIDs(j, &records[i])
		}
	}
	j.Produce(topic, 0, records...)
}

var topicMarks = regexp.MustCompile(`,"topic_id":"[^"]*"|,"epoch":\d+`)

// forgetTopicIDs lets a job take new input topics for those that it has read. It edits the
// manifest's text, so that the code under test is the first to decode it.
func forgetTopicIDs(j *jobtest.Job, manifest *kafka.Record) {
	unpacked, err := gzip.NewReader(bytes.NewReader(manifest.Value))
	j.Must(err)
	text, err := io.ReadAll(unpacked)
	j.Must(err)
	var edited bytes.Buffer
	packed := gzip.NewWriter(&edited)
	_, err = packed.Write(topicMarks.ReplaceAll(text, nil))
	j.Must(errors.Join(err, packed.Close()))
	manifest.Value = edited.Bytes()
	checksum := slices.IndexFunc(manifest.Headers, func(h kafka.Header) bool { return h.Key == "crc32" })
	manifest.Headers[checksum].Value = fmt.Append(nil, crc32.ChecksumIEEE(manifest.Value))
}

// restoreJob gives a job a fixture's topics, after the input that the fixture has read. It
// deletes those events, so that only the state knows of them.
func restoreJob(j *jobtest.Job, format int, name string, read ...traffic) *jobtest.Job {
	for _, part := range read {
		part.send(j)
	}
	_, end, err := j.Client.Offsets(j.Context(), j.Config.Kafka.Input, 0)
	j.Must(err)
	j.Expire(end)
	restoreTopics(j, fixturePath(format, name))
	return j
}

// openedCounts returns the counts of a worker that has loaded the state and has nothing new
// to read. Such a worker soon ends waits early, so use a job that is not to be compared.
func openedCounts(j *jobtest.Job) *schemas.Join {
	w := startWorker(j, false)
	w.awaitStatus("the state is open", func(s monitor.Status) bool { return s.Join != nil })
	counts := w.monitor.Status().Join
	w.stop()
	return counts
}

// wantOpensWhole checks that a job's stored state knows of each event and label that it had read.
func wantOpensWhole(j *jobtest.Job, read traffic) *schemas.Join {
	j.Helper()
	c := openedCounts(j)
	if c.Events() != int64(len(read.events)) || c.Matched+c.Pending != int64(len(read.frauds)) {
		j.Errorf("the state opens with the counts %+v, for %d events and %d labels", c, len(read.events), len(read.frauds))
	}
	return c
}

func waitingStream() cutStream { return cutPayments(2400, 4500) }

func TestStoredWaitingEventsAndLabels(t *testing.T) {
	eachEventFormat(t, func(t *testing.T, format int) {
		s := waitingStream()
		stored := func() *jobtest.Job {
			return restoreJob(eventJob(t, byTerminal, oneHalfLife), format, "waiting", s.before)
		}
		wantOpensWhole(stored(), s.before)
		j := stored()
		before := j.AwaitEvents(len(s.before.events))
		if c := before.Join; c.Waiting < 1000 || c.Pending < 20 || c.Matched == 0 || c.Keys < 100 {
			t.Fatalf("the fixture is not what it stands for: %+v", c)
		}
		s.after.send(j)
		runToEnd(j)
		if after := s.wantAllCounted(j); after.Lineage != before.Lineage {
			t.Errorf("lineage %s follows %s", after.Lineage, before.Lineage)
		}
		wantSameResult(j, s.runUnbroken(eventJob(t, byTerminal, oneHalfLife)), s.probes)
	})
}

func TestStoredShelvesOfSeveralWorkers(t *testing.T) {
	t.Parallel()
	for _, format := range releasedFormats[2:] {
		s, j := waitingStream(), eventJob(t, byTerminal, oneHalfLife)
		j.Grow(2)
		restoreJob(j, format, "shelves", s.before)
		s.after.send(j)
		runToEnd(j)
		s.wantAllCounted(j)
	}
}

// The first events are fewer than data.warmup, so the history's keys are yet to be chosen.
const firstEvents = 900

func firstEventsStream() cutStream { return cutPayments(firstEvents, 4000) }

func TestStoredFirstEventsBeforeAHistory(t *testing.T) {
	eachEventFormat(t, func(t *testing.T, format int) {
		s := firstEventsStream()
		stored := func() *jobtest.Job { return restoreJob(eventJob(t), format, "first-events", s.before) }
		if c := wantOpensWhole(stored(), s.before); len(c.Delays) == 0 || c.Keys > 0 {
			t.Fatalf("the fixture is not what it stands for: %+v", c)
		}
		j := stored()
		s.after.send(j)
		runToEnd(j)
		if c := s.wantAllCounted(j).Join; c.Keys == 0 {
			t.Errorf("no history has begun: %+v", c)
		}
		wantSameResult(j, s.runUnbroken(eventJob(t)), s.probes)
	})
}

// Without labels.default a label is learned as it comes, so the first events have given
// the learner rows before there is a history.
var learnAtOnce = []string{jsonInput, "labels.default: null", "labels.value: null", "data.task: regression"}

func TestStoredFirstEventsThatHaveBeenLearned(t *testing.T) {
	eachEventFormat(t, func(t *testing.T, format int) {
		s := cutPayments(firstEvents, 30_000) // so that the labels outlast the learner's warm-up
		stored := func() *jobtest.Job { return restoreJob(eventJob(t, learnAtOnce...), format, "first-learned", s.before) }
		if c := wantOpensWhole(stored(), s.before); c.Matched == 0 || c.Keys > 0 {
			t.Fatalf("the fixture is not what it stands for: %+v", c)
		}
		j := stored()
		s.after.send(j)
		runToEnd(j)
		j.AwaitEvents(s.events())
		wantSameResult(j, s.runUnbroken(eventJob(t, learnAtOnce...)), s.probes)
	})
}

// A backfill holds back 100,000 rows to put them in order, so only a longer one can be stopped early.
const backfillRows = 120_000

// backfillJob has a file of labelled payments. Its topics have the file's last 500, and 1,500 more.
func backfillJob(t *testing.T) (j *jobtest.Job, live traffic, probes []payments.Payment) {
	j = eventJob(t, byTerminal, oneHalfLife)
	stream := payments.New(1)
	all := stream.Draw(backfillRows + 1500)
	file := []byte("id,time,card,terminal,amount,fraud\n")
	for _, p := range all[:backfillRows] {
		fraud := 0
		if p.Fraud {
			fraud = 1
		}
		file = fmt.Appendf(file, "%d,%s,%s,%s,%v,%d\n", p.ID, p.Time.Format(time.RFC3339), p.Card, p.Terminal, p.Amount, fraud)
	}
	path := filepath.Join(t.TempDir(), "past.csv")
	j.Must(os.WriteFile(path, file, 0o600))
	j.Config.Backfill = []string{path}
	recent := all[backfillRows-500:]
	return j, traffic{events: recent, frauds: recent}, stream.Draw(200)
}

func TestStoredBackfillUnderWay(t *testing.T) {
	eachEventFormat(t, func(t *testing.T, format int) {
		j, live, probes := backfillJob(t)
		live.send(j)
		restoreTopics(j, fixturePath(format, "backfill"))
		before, _ := j.Live()
		if c := before.Join; c.Waiting == 0 || c.Matched == 0 || c.Events() >= backfillRows/2 {
			t.Fatalf("the fixture is not what it stands for: %+v", c)
		}
		wantFailure(t, startWorker(j.With(), true).wait(), "a backfill has begun")
		runToEnd(j)
		after := j.AwaitEvents(backfillRows + 1500)
		if c := after.Join; after.Lineage != before.Lineage || c.Backfilled < 500 || c.Unmatched > 0 {
			t.Errorf("lineage %s follows %s, with the counts %+v", after.Lineage, before.Lineage, c)
		}
		unbroken, _, _ := backfillJob(t)
		live.send(unbroken)
		runToEnd(unbroken)
		wantSameResult(j, unbroken, probes)
	})
}

// worseConfig needs a retraining, and gives a model that never does as well as the old one.
var worseConfig = []string{"history.keys: [card]", "mkl.lambda: 0.1"}

func retrainingStream() cutStream { return cutPayments(4000, 5000) }

func TestStoredRetrainingHold(t *testing.T) {
	eachEventFormat(t, func(t *testing.T, format int) {
		s := retrainingStream()
		stored := func() *jobtest.Job {
			return restoreJob(retrained(eventJob(t, oneHalfLife), worseConfig...), format, "retraining", s.before)
		}
		j := stored()
		old, _ := j.Live()
		aside := format > 2                                                             // the old training goes on beside the new one
		if c := wantOpensWhole(stored(), s.before); !aside && c.Keys <= old.Join.Keys { // there are more cards than terminals
			t.Fatalf("the state has %d keys, and the old model %d", c.Keys, old.Join.Keys)
		}
		oldScores := liveScores(j, s.probes)
		s.after.send(j)
		runToEnd(j)
		if live, job := j.Live(); live.Version != old.Version || job.Held != "retrain" {
			t.Fatalf("version %d has replaced %d, and the hold is %q", live.Version, old.Version, job.Held)
		}
		if same := slices.Equal(liveScores(j, s.probes), oldScores); same == aside {
			t.Errorf("the old model's history is as it was: %v", same)
		}
		_, err := stages.Resume(t.Context(), j.Config, new(jobtest.Log).Logger())
		j.Must(err)
		runToEnd(j)
		s.wantAllCounted(j)
		wantSameResult(j, s.runUnbroken(eventJob(t, oneHalfLife).With(worseConfig...)), s.probes)
	})
}

// stuckStream has one event that is stamped 20 days ahead, between its two parts.
func stuckStream() (s cutStream, ahead traffic) {
	s = cutPayments(2000, 2200)
	wrong := s.before.events[1999]
	wrong.ID, wrong.Time = 1_000_000, wrong.Time.AddDate(0, 0, 20)
	return s, traffic{events: []payments.Payment{wrong}}
}

// Only format 2 could be stored so.
func TestStoredClockInTheFuture(t *testing.T) {
	t.Parallel()
	s, ahead := stuckStream()
	j := restoreJob(eventJob(t, byTerminal, oneHalfLife), 2, "future-clock", s.before, ahead, s.after)
	before, _ := j.Live()
	if c := before.Join; c.Events() != 2201 || c.Clock != float64(ahead.events[0].Time.Unix()) {
		t.Fatalf("the fixture is not what it stands for: %+v", c)
	}
	if c := openedCounts(j); c.Events() != 2201 || c.Matched < before.Join.Matched || c.Keys != before.Join.Keys {
		t.Errorf("the state opens with the counts %+v, and was stored with %+v", c, before.Join)
	}
	later := payments.New(1).Draw(8000)[2200:]
	traffic{events: later, frauds: later}.send(j)
	runToEnd(j)
	after := j.AwaitEvents(2201 + len(later))
	c, now := after.Join, float64(later[len(later)-1].Time.Unix())
	if after.Lineage != before.Lineage || c.Clock != now || c.Matched < before.Join.Matched+100 || c.Unmatched > before.Join.Unmatched+20 {
		t.Errorf("lineage %s follows %s, and at %v the counts are %+v, from %+v", after.Lineage, before.Lineage, now, c, before.Join)
	}
}
