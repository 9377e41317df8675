package stages_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

// smallModel makes a job quick, where only its counts matter.
var smallModel = []string{"kernels: [{type: linear}]", "history.keys: none", "data.warmup: 256", "publish.gate: false"}

func oneTopicJob(t *testing.T, partitions int) *jobtest.Job {
	t.Helper()
	j := newJob(t, partitions, slices.Concat(defaultSettings, smallModel)...)
	return j.With("labels.input: "+j.Config.Kafka.Input, "labels.wait: 30m", "labels.default: 0", "labels.value: 1", "labels.id: of",
		`data.where: type == "view"`, `labels.where: type == "click"`, `labels.void: status == "declined"`)
}

// mixed is views, their clicks and other messages. Every 25th view is declined, and so is its own void.
type mixed struct {
	posts            []*post
	views, positives int64 // those that are not declined
}

// newMixed keeps one in so many clicks.
func newMixed(views, partitions, oneIn int) mixed {
	c, m := newClicks(views, partitions, partitions), mixed{views: int64(views)}
	for _, e := range c.events {
		e.set("type", "view")
		if e.event%25 == 0 {
			e.set("status", "declined")
		}
		m.posts = append(m.posts, e)
		if e.event%3 == 0 {
			m.posts = append(m.posts, &post{map[string]any{"type": "ping"}, e.event, e.time, e.written, e.partition})
		}
	}
	for i, l := range c.labels {
		if i%oneIn == 0 && l.event%25 > 0 {
			l.fields, l.partition = map[string]any{"type": "click", "of": l.event}, i/oneIn%partitions
			m.posts = append(m.posts, l)
			m.positives++
		}
	}
	return m
}

func (m mixed) send(j *jobtest.Job, from, to float64) {
	j.Helper()
	sendPosts(j, j.Config.Kafka.Input, between(m.posts, from, to))
}

// wantCounts wants every click joined, and every view accounted for.
func (m mixed) wantCounts(j *jobtest.Job, u *schemas.Update) {
	j.Helper()
	c := u.Join
	if c.Events() != m.views || c.Voided != m.views/25 || c.Matched+c.Pending != m.positives ||
		c.Expired+c.Unmatched+c.Duplicate+c.Corrected > 0 || len(ofInput(u)) > 0 {
		j.Errorf("the counts are %+v, for %d views and %d clicks", c, m.views, m.positives)
	}
}

func TestOneTopicAndOneFileGiveTheSameCounts(t *testing.T) {
	j, m := oneTopicJob(t, 3), newMixed(6000, 3, 1)
	m.send(j, 0, 3000)
	j.Send(1, []byte("{not json"))
	runToEnd(j)
	m.send(j, 3000, forever)
	w := runToEnd(j)
	m.wantCounts(j, j.AwaitEvents(6000))
	rejects := j.Read(j.Config.Kafka.Rejects)
	if status := w.monitor.Status(); len(rejects) != 1 || status.RejectedMessages > 1 {
		t.Errorf("one bad message gives %d rejects, and the count %d", len(rejects), status.RejectedMessages)
	}
	if out, err := checkJob(j); err != nil || strings.Count(out, j.Config.Kafka.Input+": any partitions") != 1 {
		t.Errorf("check gives %v after:\n%s", err, out)
	}

	for _, p := range m.posts { // a file that is only nearly sorted
		p.written += float64(p.event * 7919 % 200)
	}
	folder := t.TempDir()
	for i, part := range [][]*post{between(m.posts, 0, 2500), between(m.posts, 2500, forever)} {
		j.Must(os.Rename(writePosts(j, "part", part), filepath.Join(folder, fmt.Sprint("part-", i))))
	}
	file, err := fitFiles(j, folder, "", stages.FitOptions{})
	j.Must(err)
	m.wantCounts(j, updateOf(j, file))
}

func TestRarePositivesOnOneTopicHoldNoDefaultBack(t *testing.T) {
	j, m := oneTopicJob(t, 2), newMixed(20_000, 2, 250)
	m.send(j, 0, forever)
	runToEnd(j)
	u := j.AwaitEvents(20_000)
	m.wantCounts(j, u)
	if c := u.Join; c.Waiting > clicksWait {
		t.Errorf("%d events wait", c.Waiting)
	}
}

func TestALiveJobOnOneTopicLosesNoLabel(t *testing.T) {
	j, m := oneTopicJob(t, 1), newMixed(20_000, 1, 100)
	w := startWorker(j, false)
	for from := 0.0; from < 22_000; from += 2000 { // each burst is longer than the wait
		m.send(j, from, from+2000)
		time.Sleep(60 * time.Millisecond)
	}
	w.awaitStatus("all is read", func(s monitor.Status) bool {
		return s.Join != nil && s.Join.Events() == m.views && s.Join.Matched+s.Join.Pending+s.Join.Unmatched == m.positives
	})
	m.wantCounts(j, &schemas.Update{Training: schemas.Training{Join: w.monitor.Status().Join, Troubles: w.monitor.Status().Sample.Troubles}})
	w.stop()
}

func TestABackfillOfOneFileMeetsItsTopic(t *testing.T) {
	j, m := oneTopicJob(t, 2), newMixed(8000, 2, 1)
	j.Config.Backfill = []string{writePosts(j, "past.jsonl", between(m.posts, 0, 5000))}
	m.send(j, 4000, forever)
	runToEnd(j)
	u := j.AwaitEvents(8000)
	m.wantCounts(j, u)
	if c := u.Join; c.Backfilled < 1000 {
		t.Errorf("%d rows were covered", c.Backfilled)
	}
}

func TestAJobOnOneTopicIsRewoundAndRetrained(t *testing.T) {
	j, m := oneTopicJob(t, 1), newMixed(9000, 1, 1)
	m.send(j, 0, 4000)
	runToEnd(j)
	first := j.AwaitEvents(4000)
	m.send(j, 4000, 6000)
	runToEnd(j)
	rollBack(j, first.Version, true)
	resumeJob(j)
	m.send(j, 6000, forever)
	runToEnd(j)
	if u := j.AwaitEvents(9000); u.Join.Voided != 9000/25 || u.Join.Expired < 1800 || u.Rows <= first.Rows {
		t.Errorf("after a rewind there are %d rows, and the counts %+v", u.Rows, u.Join)
	}
	j = retrained(j, "data.ignore: [shop]")
	if w := runToEnd(j); w.Has("too few") {
		t.Errorf("a whole topic is taken for too little:\n%s", w.Tail())
	}
	m.wantCounts(j, j.AwaitEvents(9000))
}

const ordersProto = `syntax = "proto3";
message Order { int64 id = 1; int64 t = 2; int64 size = 3; }
message Delivery { int64 t = 1; int64 order = 2; }
`

// protoRecord has whole numbers in the fields from 1 on.
func protoRecord(prefix []byte, fields ...int) kafka.Record {
	value := slices.Clone(prefix)
	for i, v := range fields {
		value = binary.AppendUvarint(protowire.AppendTag(value, protowire.Number(i+1), protowire.VarintType), uint64(v))
	}
	return kafka.Record{Value: value}
}

func TestEventsAndLabelsAreTwoMessagesOfOneSchema(t *testing.T) {
	for name, oneTopic := range map[string]bool{"bare, on two topics": false, "framed, on one": true} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1, slices.Concat(defaultSettings, smallModel)...)
			j = j.With("kafka.format: protobuf", "kafka.schema_file: "+writeFile(j, "orders.proto", []byte(ordersProto)), "kafka.message: Order",
				"labels.input: "+j.Config.Name+".labels", "labels.message: Delivery", "labels.id: order", "labels.time: t", "labels.wait: 1h", "labels.value: $delay")
			var order, delivery []byte
			if oneTopic {
				j = j.With("labels.input: "+j.Config.Kafka.Input, "data.where: id > 0", "labels.where: order > 0")
				order, delivery = []byte{0, 0, 0, 0, 1, 0}, []byte{0, 0, 0, 0, 1, 2, 2}
			} else {
				j.Create(j.Config.Labels.Input, 1)
			}
			var orders, deliveries []kafka.Record
			for id := 1; id <= 600; id++ {
				at, size := dawn+10*id, 1+id%5
				orders, deliveries = append(orders, protoRecord(order, id, at, size)), append(deliveries, protoRecord(delivery, at+60*size, id))
			}
			j.Produce(j.Config.Kafka.Input, 0, orders...)
			j.Produce(j.Config.Labels.Input, 0, deliveries...)
			runToEnd(j)
			u := j.AwaitEvents(600)
			if u.Join.Matched != 600 || u.Join.Unmatched > 0 || len(j.Read(j.Config.Kafka.Rejects)) > 0 {
				t.Errorf("the counts are %+v", u.Join)
			}
			follower := j.Follow()
			j.Until("there is a model", func() bool { return follower.Model() != nil })
			p, err := follower.Model().Predict(map[string]any{"size": 4, "t": dawn + 6000})
			if err != nil || !near(p.Scores[0], 240, 5) {
				t.Errorf("an order that takes 240 s gets %v, %v", p.Scores, err)
			}
		})
	}
}
