package stages_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

func TestAnEventFromTheFutureMovesNothing(t *testing.T) {
	mostlyArithmetic(t)
	for name, ahead := range map[string]float64{"two hours": 2 * hour, "twenty days": 20 * day} {
		t.Run(name, func(t *testing.T) {
			j, c := clicksJob(t, 1, 1), newClicks(onset+5000, 1, 1)
			c.events[onset].time += ahead
			w := c.warmWorker(j)
			c.send(j, onset, onset+1)
			time.Sleep(3 * time.Second) // in which the job finds the stream idle, with that event as its last
			if s := w.monitor.Status(); s.Join.Events() != onset+1 || !(s.Join.Clock <= dawn+onset) || s.Problem != "" {
				t.Errorf("the counts are %+v, and the problem is %q", s.Join, s.Problem)
			}
			c.play(j, onset+1, onset+5600)
			if n := c.wantAllJoined(w); n.Mistimed != 1 || !w.Has("check data.time") {
				t.Errorf("%d rows are counted as mistimed, or the log is silent", n.Mistimed)
			}
		})
	}
}

func TestEventsWaitOutAnOutageOfTheLabels(t *testing.T) {
	mostlyArithmetic(t)
	const back = 2 * onset
	j, c := clicksJob(t, 1, 1), newClicks(back+1000, 1, 1)
	for _, l := range between(c.labels, onset, back) {
		l.written = back
	}
	w := c.warmWorker(j)
	c.play(j, onset, back)
	if n := j.AwaitEvents(back).Join; n.Waiting < back-onset+clicksWait {
		t.Errorf("waits have ended without the labels: %+v", n)
	}
	w.awaitProblem("labels.input")
	w.await("the label topic has been silent")
	wantTrueChance(j, liveFile(j))

	c.play(j, back, back+1600)
	c.wantAllJoined(w)
	w.await("a trouble has ended")
}

func TestLabelsInAnOpenTransactionAllMatch(t *testing.T) {
	const commit = onset + 2*hour
	j, c := clicksJob(t, 1, 1), newClicks(commit+500, 1, 1)
	w := c.warmWorker(j)
	peer, held := j.Peer(kgo.TransactionalID(j.Config.Name)), between(c.labels, onset, commit)
	var records []*kgo.Record
	for _, l := range held {
		records = append(records, &kgo.Record{Topic: j.Config.Labels.Input, Value: l.line()})
	}
	j.Must(peer.BeginTransaction())
	j.Must(peer.ProduceSync(t.Context(), records...).FirstErr())
	open := time.After(5 * time.Second)
	sendPosts(j, j.Config.Kafka.Input, between(c.events, onset, commit))
	w.awaitStatus("the events are read, and the labels are lag", func(s monitor.Status) bool {
		return s.Join.Events() == commit && s.LabelLag == int64(len(held))
	})
	<-open
	j.Must(peer.EndTransaction(t.Context(), kgo.TryCommit))
	c.play(j, commit, commit+1100)
	c.wantAllJoined(w)
}

func TestABackfillsRowFromTheFutureCoversNothing(t *testing.T) {
	mostlyArithmetic(t)
	j, c, past := clicksJob(t, 1, 1), newClicks(6000+onset, 1, 1), newClicks(6000, 1, 1)
	past.withOwnLabels()
	past.events[3000].time += 20 * day
	j = j.With("data.label_time: known")
	j.Config.Backfill = []string{writePosts(j, "past.jsonl", past.events)}
	c.labels = slices.DeleteFunc(c.labels, func(l *post) bool { return l.event < 6000 })
	c.send(j, 6000, forever)
	runToEnd(j)
	if n := j.AwaitEvents(len(c.events)).Join; n.Backfilled+n.Unmatched+n.Expired > 0 || n.Waiting > clicksWait {
		t.Errorf("the counts are %+v", n)
	}
	wantTrueChance(j, liveFile(j))
}

func TestATopicMayStartWithTestEventsFromYearsAgo(t *testing.T) {
	mostlyArithmetic(t)
	j, c := clicksJob(t, 1, 1), newClicks(onset, 1, 1)
	for _, e := range c.events[:10] {
		e.time -= 4 * 365 * day
	}
	c.labels = slices.DeleteFunc(c.labels, func(l *post) bool { return l.event < 10 })
	c.send(j, 0, forever)
	runToEnd(j)
	if n := j.AwaitEvents(onset).Join; n.Unmatched > 0 || n.Expired > 10 || n.Waiting > clicksWait {
		t.Errorf("the counts are %+v", n)
	}
	wantTrueChance(j, liveFile(j))
}

func TestLabelsThatStopMatchingLeaveTheModelAlone(t *testing.T) {
	mostlyArithmetic(t)
	for key, spoil := range map[string]func(*post){
		"labels.id":    func(l *post) { l.set("id", fmt.Sprint("order-", l.event)) },
		"labels.input": func(l *post) { l.written = forever },
	} {
		t.Run(key, func(t *testing.T) {
			j, c := clicksJob(t, 1, 1), newClicks(onset+2*hour, 1, 1)
			for _, l := range between(c.labels, onset, forever) {
				spoil(l)
			}
			w := c.warmWorker(j)
			c.play(j, onset, onset+2*hour)
			if n := j.AwaitEvents(len(c.events)).Join; n.Matched+n.Defaulted > onset {
				t.Errorf("events are learned whose labels were lost: %+v", n)
			}
			w.awaitProblem(key)
			w.await(key)
			w.stop()
			wantTrueChance(j, liveFile(j))
		})
	}
}

func TestResumeAcceptsARateThatHasTrulyFallen(t *testing.T) {
	mostlyArithmetic(t)
	const resumed, end = onset + 2*hour, onset + 6*hour
	j, c := clicksJob(t, 1, 1), newClicks(end, 1, 1)
	c.labels = slices.DeleteFunc(c.labels, func(l *post) bool { return l.event >= onset && c.random.IntN(50) > 0 })
	w := c.warmWorker(j)
	c.play(j, onset, resumed)
	before := j.AwaitEvents(resumed).Join
	w.awaitProblem("pipeline resume")
	if !resumeJob(j) {
		t.Fatalf("there is nothing to resume, with the counts %+v", before)
	}
	w.await("rate is accepted")
	c.play(j, resumed, end)
	j.AwaitEvents(end)
	w.awaitStatus("the job is healthy", func(s monitor.Status) bool { return s.Join.Events() == end && s.Problem == "" })
	w.stop()
	u := updateOf(j, liveFile(j))
	if n := u.Join; n.Waiting > 2*clicksWait || n.Withheld > before.Withheld || len(ofInput(u)) > 0 {
		t.Errorf("the counts were %+v, and are %+v", before, n)
	}
}

func TestWithoutUsableLabelsThereIsNoModel(t *testing.T) {
	mostlyArithmetic(t)
	c := newClicks(6000, 1, 1)
	t.Run("a topic without the id", func(t *testing.T) {
		j := clicksJob(t, 1, 1, "labels.id: order")
		c.send(j, 0, forever)
		w := startWorker(j, true)
		wantFailure(t, w.wait(), `"order"`)
		if w.Has("published") {
			t.Error("a model was published")
		}
	})
	for name, text := range map[string]string{
		"a file with a header alone": "id,t,y\n",
		"a file without times":       "id,y\n1,1\n2,1\n",
		"a file with empty times":    "id,t,y\n1,,1\n2,,1\n",
	} {
		t.Run(name, func(t *testing.T) {
			j := clicksJob(t, 1, 1)
			_, err := fitFiles(j, writePosts(j, "events.jsonl", c.events), writeFile(j, "labels.csv", []byte(text)), stages.FitOptions{})
			wantFailure(t, err, "labels.csv", `"t"`)
		})
	}
}

func TestALatePartitionOfEventsIsJoined(t *testing.T) {
	mostlyArithmetic(t)
	j, c := clicksJob(t, 4, 1), newClicks(onset+3*hour, 4, 1)
	for _, e := range c.events[onset:] {
		if e.partition == 0 {
			e.written += 2 * hour
		}
	}
	w := c.warmWorker(j)
	c.play(j, onset, onset+5*hour)
	c.wantAllJoined(w)
}

func TestInlineScoresDoNotWaitForLabelsThatLag(t *testing.T) {
	mostlyArithmetic(t)
	j, c := clicksJob(t, 1, 1), newClicks(onset+1200, 1, 1)
	j = j.With(inline(j)...)
	for _, l := range c.labels {
		l.written += 20 * minute
	}
	w := c.warmWorker(j)
	for at := onset; at < len(c.events); at += 200 {
		c.send(j, float64(at), float64(at+200))
		j.Until("the newest event has its score", func() bool {
			_, scored := inlineScores(j)[at+199]
			return scored
		})
	}
	c.send(j, onset+1200, forever)
	c.wantAllJoined(w)
}

func TestLabelsThatComeTooLateNameTheWait(t *testing.T) {
	mostlyArithmetic(t)
	const delay = 35 * minute
	j, c := clicksJob(t, 1, 1), newClicks(onset, 1, 1)
	for _, l := range c.labels {
		l.time = float64(l.event) + delay
		l.written = l.time
	}
	c.send(j, 0, forever)
	w := startWorker(j, false)
	w.awaitJoin("all labels are late", func(n *schemas.Join) bool { return n.Late == int64(len(c.labels)) })
	w.awaitProblem("labels.wait")
	w.await("labels.wait")
	n := w.monitor.Status().Join
	w.stop()
	if !allNear(n.DelayQuantiles, []float64{delay, delay, delay}, 0.05*delay) || n.Defaulted > 0 || w.Has("published") {
		t.Errorf("a model was published, or the counts are wrong: %+v", n)
	}
}

// disturb has repeats, corrections, wrong clocks, labels that match nothing and an outage.
func (c *clicks) disturb() {
	for i, l := range slices.Clone(c.labels) {
		other := *l
		other.time, other.written = l.time-5, l.written-5
		switch i % 40 {
		case 0:
			other.set("y", 0)
		case 1:
			other.set("id", fmt.Sprint("nobody ", i))
		case 2:
		default:
			continue
		}
		c.labels = append(c.labels, &other)
	}
	for i := 1000; i < onset; i += 1000 {
		again := *c.events[i]
		again.written += 30
		c.events = append(c.events, &again)
		c.events[i+100].time += 2 * hour
		c.events[i+200].time -= 2 * hour
	}
	for _, l := range between(c.labels, 6000, 6000+hour) {
		l.written = 6000 + hour + (l.written-6000)/hour
	}
}

func TestFitABacklogAndALiveStreamCountAlike(t *testing.T) {
	mostlyArithmetic(t)
	const end = onset + 2*hour
	live, c := clicksJob(t, 4, 3), newClicks(onset, 4, 3)
	c.disturb()
	// A file's end ends every wait. On a topic it takes later rows to do so.
	for i := range 200 {
		id, at := fmt.Sprint("last ", i), onset+36*float64(i)
		c.events = append(c.events, &post{map[string]any{"id": id, "x": 3, "shop": "s0"}, -1, at, at, i % 4})
		c.labels = append(c.labels, &post{map[string]any{"id": id, "y": 1}, -1, at + 1, at + 1, i % 3})
	}
	w := startWorker(live, false)
	c.play(live, 0, end)
	live.AwaitEvents(onset + 200)
	w.stop()
	runToEnd(live)
	backlog := live.With("name: " + live.Config.Name + "-backlog")
	runToEnd(backlog)
	fitted, err := fitFiles(live, writePosts(live, "events.jsonl", c.events), writePosts(live, "labels.jsonl", c.labels), stages.FitOptions{})
	live.Must(err)

	counts := func(file schemas.File) schemas.Join {
		n := joinOf(live, file)
		return schemas.Join{
			Matched: n.Matched + n.Waiting, Defaulted: n.Defaulted, Expired: n.Expired,
			Unmatched: n.Unmatched, Late: n.Late, Duplicate: n.Duplicate, Corrected: n.Corrected,
		}
	}
	want := counts(fitted)
	if want.Unmatched == 0 || want.Duplicate == 0 || want.Corrected == 0 || want.Expired > 0 {
		t.Errorf("fit counts %+v", want)
	}
	for name, file := range map[string]schemas.File{"a live stream": liveFile(live), "a backlog": liveFile(backlog)} {
		if got := counts(file); !reflect.DeepEqual(got, want) {
			t.Errorf("%s counts %+v, and fit %+v", name, got, want)
		}
	}
	first := joinOf(backlog, liveFile(backlog))
	runToEnd(backlog)
	if again := joinOf(backlog, liveFile(backlog)); !reflect.DeepEqual(again, first) {
		t.Errorf("a second run to the end changes the counts from %+v to %+v", first, again)
	}
}
