package stages_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etastream/etastream/internal/files"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/model"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages"
)

// Times are seconds from the stream's first event, which is at dawn.
const (
	minute, hour, day = 60.0, 3600.0, 86400.0
	dawn              = 1_709_510_400 // 2024-03-04
	clicksWait        = 30 * minute
	// onset is when an incident begins: a job has its history and its kernels by then.
	onset   = 12_000
	forever = 1e9
)

// post is a row on its way to a topic.
type post struct {
	fields    map[string]any
	event     int     // that it is, or is of
	time      float64 // that it claims; NaN if the fields have that
	written   float64
	partition int
}

func (p *post) set(column string, value any) {
	p.fields = maps.Clone(p.fields)
	p.fields[column] = value
}

func spellTime(t float64) string {
	return time.UnixMilli(int64(1000 * (dawn + t))).UTC().Format(time.RFC3339Nano)
}

func (p *post) line() []byte {
	fields := maps.Clone(p.fields)
	if !math.IsNaN(p.time) {
		fields["t"] = spellTime(p.time)
	}
	line, err := json.Marshal(fields)
	if err != nil {
		panic(err)
	}
	return append(line, '\n')
}

// clicks has an event a second, with a shop and a standard normal x. With the chance
// sigmoid(2x − 2) it is a positive, whose label comes 10 to 600 s later.
type clicks struct {
	random         *rand.Rand
	events, labels []*post
}

func clickChance(x float64) float64 { return 1 / (1 + math.Exp(2-2*x)) }

func newClicks(events, eventPartitions, labelPartitions int) *clicks {
	c := &clicks{random: rand.New(rand.NewPCG(1, 2))}
	for i := range events {
		at, x := float64(i), c.random.NormFloat64()
		fields := map[string]any{"id": i, "x": x, "shop": fmt.Sprint("s", c.random.IntN(50))}
		c.events = append(c.events, &post{fields, i, at, at, i % eventPartitions})
		known := at + 10 + 590*c.random.Float64()
		if c.random.Float64() < clickChance(x) {
			c.labels = append(c.labels, &post{map[string]any{"id": i, "y": 1}, i, known, known, i % labelPartitions})
		}
	}
	return c
}

// between returns the rows that are written from one time until before another, in that order.
func between(posts []*post, from, to float64) []*post {
	some := slices.DeleteFunc(slices.Clone(posts), func(p *post) bool { return p.written < from || p.written >= to })
	slices.SortStableFunc(some, func(a, b *post) int { return cmp.Compare(a.written, b.written) })
	return some
}

// withOwnLabels gives each event's row its label and that label's time, as a left join does.
func (c *clicks) withOwnLabels() {
	for _, e := range c.events {
		e.set("y", 0)
		e.set("known", nil)
	}
	for _, l := range c.labels {
		c.events[l.event].set("y", 1)
		c.events[l.event].set("known", spellTime(l.time))
	}
}

// defaultSettings undoes those that make the other tests' jobs small.
var defaultSettings = []string{autoKernels, autoLambda, jsonInput, "data.warmup: null", "publish.every: 250ms", "data.id: id", "data.time: t"}

func clicksJob(t *testing.T, eventPartitions, labelPartitions int, settings ...string) *jobtest.Job {
	t.Helper()
	j := newJob(t, eventPartitions, defaultSettings...)
	j = j.With("labels.input: "+j.Config.Name+".labels", "labels.time: t", "labels.wait: 30m", "labels.default: 0").With(settings...)
	j.Create(j.Config.Labels.Input, int32(labelPartitions))
	return j
}

// sendPosts fills one partition after another, with a row to a message.
func sendPosts(j *jobtest.Job, topic string, posts []*post) {
	j.Helper()
	records := map[int][]kafka.Record{}
	for _, p := range posts {
		records[p.partition] = append(records[p.partition], kafka.Record{Value: p.line()})
	}
	for _, partition := range slices.Sorted(maps.Keys(records)) {
		j.Produce(topic, partition, records[partition]...)
	}
}

// send writes a stretch at once, as a backlog.
func (c *clicks) send(j *jobtest.Job, from, to float64) {
	j.Helper()
	sendPosts(j, j.Config.Labels.Input, between(c.labels, from, to))
	sendPosts(j, j.Config.Kafka.Input, between(c.events, from, to))
}

// play writes a stretch bit by bit, so that a running job is mostly at the ends of its topics.
func (c *clicks) play(j *jobtest.Job, from, to float64) {
	j.Helper()
	const step = 2 * minute
	for ; from < to; from += step {
		c.send(j, from, min(from+step, to))
		time.Sleep(5 * time.Millisecond)
	}
}

// warmWorker returns a live one that has had all before the onset.
func (c *clicks) warmWorker(j *jobtest.Job) *worker {
	j.Helper()
	c.send(j, 0, onset)
	w := startWorker(j, false)
	j.AwaitEvents(len(between(c.events, 0, onset)))
	return w
}

func writePosts(j *jobtest.Job, name string, posts []*post) string {
	j.Helper()
	var lines []byte
	for _, p := range between(posts, 0, forever) {
		lines = append(lines, p.line()...)
	}
	return writeFile(j, name, lines)
}

func writeFile(j *jobtest.Job, name string, data []byte) string {
	j.Helper()
	path := filepath.Join(j.TempDir(), name)
	j.Must(os.WriteFile(path, data, 0o600))
	return path
}

// fitFiles is the fit command with --labels, unless that path is empty.
func fitFiles(j *jobtest.Job, events, labels string, o stages.FitOptions) (schemas.File, error) {
	j.Helper()
	file, err := files.Open(events)
	j.Must(err)
	cfg := *j.Config
	cfg.Labels.File = labels
	return stages.Fit(j.Context(), &cfg, file, o, new(jobtest.Log).Logger())
}

func updateOf(j *jobtest.Job, file schemas.File) *schemas.Update {
	j.Helper()
	u, err := schemas.DecodeUpdate(file.Update)
	j.Must(err)
	return u
}

func joinOf(j *jobtest.Job, file schemas.File) *schemas.Join { return updateOf(j, file).Join }

func liveFile(j *jobtest.Job) schemas.File {
	j.Helper()
	file, _, err := stages.Live(j.Context(), j.Config, false, new(jobtest.Log).Logger())
	j.Must(err)
	return file
}

// chanceAtTwo returns a model's answer for x = 2, over all the shops.
func chanceAtTwo(j *jobtest.Job, file schemas.File) (p float64) {
	j.Helper()
	data, err := file.Encode()
	j.Must(err)
	m, err := model.Load(writeFile(j, "clicks.model", data))
	j.Must(err)
	now := spellTime(joinOf(j, file).Clock - dawn)
	for shop := range 50 {
		answer, err := m.Predict(map[string]any{"x": 2, "shop": fmt.Sprint("s", shop), "t": now})
		j.Must(err)
		p += answer.Probabilities[1] / 50
	}
	return p
}

func wantTrueChance(j *jobtest.Job, file schemas.File) {
	j.Helper()
	p := chanceAtTwo(j, file)
	j.Logf("p = %.3f", p)
	const noise = 0.1 // undisturbed runs give 0.81 to 0.91, by when the basis is renewed
	if !near(p, clickChance(2), noise) {
		j.Errorf("the model gives %.3f where the truth is %.3f, and its counts are %+v", p, clickChance(2), *joinOf(j, file))
	}
}

// awaitJoin waits for the worker's counts, and says what they were if it waits in vain.
func (w *worker) awaitJoin(what string, holds func(c *schemas.Join) bool) {
	w.job.Helper()
	var last monitor.Status
	defer func() {
		if w.job.Failed() {
			w.job.Logf("the counts were %+v, and the problem %q", last.Join, last.Problem)
		}
	}()
	w.awaitStatus(what, func(s monitor.Status) bool {
		last = s
		return s.Join != nil && holds(s.Join)
	})
}

func (w *worker) awaitProblem(text string) {
	w.job.Helper()
	w.awaitStatus("the job is unhealthy over "+text, func(s monitor.Status) bool { return strings.Contains(s.Problem, text) })
}

// wantAllJoined waits until a healthy job has had all the events and given each label to its own, and stops it.
func (c *clicks) wantAllJoined(w *worker) *schemas.Join {
	j := w.job
	j.Helper()
	const unfinished = clicksWait + 10*minute // the last events, whose wait is not over
	w.awaitJoin("all is joined", func(n *schemas.Join) bool {
		return n.Events() == int64(len(c.events)) && n.Matched+n.Pending == int64(len(c.labels)) && n.Waiting < unfinished
	})
	w.awaitStatus("the job is healthy", func(s monitor.Status) bool { return s.Problem == "" })
	w.stop()
	file := liveFile(j)
	n := joinOf(j, file)
	if n.Events() != int64(len(c.events)) || n.Unmatched+n.Expired > 0 || len(updateOf(j, file).Troubles) > 0 {
		j.Errorf("the counts are %+v", *n)
	}
	wantTrueChance(j, file)
	return n
}
