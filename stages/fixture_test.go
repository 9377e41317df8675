package stages_test

import (
	"compress/gzip"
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

	"gonum.org/v1/gonum/floats"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/broker"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// storedTopics is what a job had stored when it stopped.
type storedTopics struct {
	Input, State, Models []kafka.Record
	Second               []kafka.Record `json:",omitempty"` // the input's partition 1
}

// fixture is a job that a released binary ran and stopped.
type fixture struct {
	rows     int  // that its live model covers
	unread   int  // more rows on its input
	trial    bool // a new basis is on trial
	settings []string
	// event draws a JSON message and its label. Without it the rows are the usual ones.
	event func(random *rand.Rand) (event map[string]any, label any)
}

const autoKernels, autoLambda, jsonInput = "kernels: auto", "mkl.lambda: auto", "kafka.format: json"

var fixtures = map[string]fixture{
	"warmup":  {rows: 100},
	"trained": {rows: 1400, trial: true, settings: []string{autoLambda}}, // with a window segment and waiting rows
	// Few distinct rows keep the automatic bases, and so these files, small.
	"trial":        {rows: 900, trial: true, settings: []string{jsonInput, autoKernels, autoLambda}, event: gridEvent},
	"binary":       {rows: 1400, trial: true, settings: []string{jsonInput, "data.class_weights: balanced", "data.weight: w"}, event: binaryEvent},
	"words":        {rows: 150, settings: []string{jsonInput, autoKernels, "data.warmup: 60", "mkl.half_life: none"}, event: wordsEvent},
	"words-warmup": {rows: 40, settings: []string{jsonInput, autoKernels, "mkl.half_life: none"}, event: wordsEvent},
	// Two workers, killed in a round, with the helper's contribution waiting.
	"workers": {rows: 4000, unread: 100, settings: []string{autoLambda, "mkl.half_life: 500"}},
}

func gridEvent(random *rand.Rand) (map[string]any, any) {
	a, b := float64(random.IntN(5)-2), float64(random.IntN(4)-2)
	return map[string]any{"a": a, "b": b}, jobtest.Usual(a, b) + jobtest.Noise*random.NormFloat64()
}

func binaryEvent(random *rand.Rand) (map[string]any, any) {
	a, b := random.NormFloat64(), random.NormFloat64()
	return map[string]any{"a": a, "b": b, "w": 1 + random.IntN(3)}, fmt.Sprint(jobtest.Usual(a, b) > 0.5)
}

func wordsEvent(random *rand.Rand) (map[string]any, any) {
	mood := []string{"awful", "fair", "great"}[random.IntN(3)]
	return map[string]any{
		"note": fmt.Sprintf("it was %s said %c%c", mood, 'a'+random.IntN(26), 'a'+random.IntN(26)),
		"shop": fmt.Sprint("s", random.IntN(80)), "when": fmt.Sprintf("2024-05-01 %02d:00:00", 6*random.IntN(4)),
		"size": []int{random.IntN(2), 1},
	}, mood
}

// send appends n of the fixture's rows to a partition.
func (f fixture) send(j *jobtest.Job, partition int, seed uint64, n int) {
	if f.event == nil {
		j.SendRows(partition, usualRows(seed, n), 500)
		return
	}
	random := rand.New(rand.NewPCG(seed, 0))
	var lines []byte
	for range n {
		event, label := f.event(random)
		event["y"] = label
		line, err := json.Marshal(event)
		j.Must(err)
		lines = append(append(lines, line...), '\n')
	}
	j.Send(partition, lines)
}

// wantFit checks that a consumer of the live model gets nine in ten new rows right.
func (f fixture) wantFit(j *jobtest.Job) {
	if f.event == nil {
		j.WantFit(j.Follow(), usualRows(3, 200))
		return
	}
	m, err := j.Follow().Wait(j.Context())
	j.Must(err)
	random, right := rand.New(rand.NewPCG(3, 0)), 0
	for range 200 {
		event, label := f.event(random)
		p, err := m.Predict(event)
		j.Must(err)
		if y, numeric := label.(float64); numeric && math.Abs(p.Scores[0]-y) < 3*jobtest.Noise || label == p.Class {
			right++
		}
	}
	if right < 180 {
		j.Errorf("%d of 200 rows are predicted well", right)
	}
}

// job has a broker of its own, since stored state names its topics.
func (f fixture) job(t *testing.T) *jobtest.Job {
	b, err := broker.Start(broker.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	settings := append([]string{"name: fixture", "kafka.input: fixture.input", "publish.every: 1m"}, f.settings...)
	return jobtest.New(t, b.Addr(), 1+min(f.unread, 1), settings...)
}

// releasedFormats are those whose release has written the fixtures. To add a release's, append
// its format, and run the tests of fixturewrite_test.go with its binary.
var releasedFormats = []int{1, 2, 3}

func fixturePath(format int, name string) string {
	return filepath.Join("testdata", fmt.Sprint("format", format), name+".json.gz")
}

func unpack(j *jobtest.Job, path string, into any) {
	file, err := os.Open(path)
	j.Must(err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	j.Must(err)
	j.Must(json.NewDecoder(unpacked).Decode(into))
}

// eachFixture runs a test on each fixture's job, with its topics as they were stored.
func eachFixture(t *testing.T, format int, test func(*jobtest.Job, fixture)) {
	for name, f := range fixtures {
		t.Run(fmt.Sprint("format ", format, " ", name), func(t *testing.T) {
			t.Parallel()
			j := f.job(t)
			stored, k := storedTopics{}, &j.Config.Kafka
			unpack(j, fixturePath(format, name), &stored)
			j.CreateCompactable(k.State, k.Models)
			for topic, records := range map[string][]kafka.Record{k.Input: stored.Input, k.State: stored.State, k.Models: stored.Models} {
				restoreTopic(j, topic, records)
			}
			if stored.Second != nil {
				j.Produce(k.Input, 1, stored.Second...)
			}
			test(j, f)
		})
	}
}

// The topics that each released format version wrote must open in every release.
func TestStoredTopicsOfEachFormat(t *testing.T) {
	for _, format := range releasedFormats {
		eachFixture(t, format, wantGoesOn)
	}
}

func wantGoesOn(j *jobtest.Job, f fixture) {
	before := j.WantRows(f.rows)
	f.send(j, 0, 2, 2000)
	runToEnd(j)
	if after := j.WantRows(f.rows + f.unread + 2000); after.Lineage != before.Lineage || after.Version <= before.Version {
		j.Errorf("version %d of %s follows %d of %s", after.Version, after.Lineage, before.Version, before.Lineage)
	}
	f.wantFit(j)
	_, err := stages.Rollback(j.Context(), j.Config, before.Version, true, new(jobtest.Log).Logger())
	j.Must(err)
	j.WantRows(f.rows)
}

// Version 1 is read strictly, so no field of it is passed over. Upgraded, it must hold
// the same rows and counts, and give the model that was live.
func TestLoadingFormat1DropsNothing(t *testing.T) {
	eachFixture(t, 1, func(j *jobtest.Job, f fixture) {
		live := j.WantRows(f.rows)
		state, err := store.OpenState(j.Context(), j.Client, j.Config.Kafka.State)
		j.Must(err)
		j.Must(state.Load(j.Context(), func(m *store.Manifest, read func(string) ([]byte, error)) error {
			bases := strings.Count(strings.Join(slices.Collect(maps.Keys(m.Checkpoint.Parts)), " "), "basis")
			if (bases == 2) != f.trial || (m.Sharing != "") != (f.unread > 0) {
				j.Errorf("the fixture is not what it stands for: it has %d bases and the epoch %q", bases, m.Sharing)
			}
			l, err := learn.Load(flow.LearnSpec(j.Config), new(jobtest.Log).Logger(), learn.Source{Root: m.Checkpoint.Root, Read: read})
			j.Must(err)
			s, err := l.Snapshot()
			j.Must(err)
			u := s.Update
			sameKernels := u.Basis == live.Basis && floats.EqualApprox(u.Eta, live.Eta, 0.05)
			if u.Rows != live.Rows || !slices.Equal(u.Classes, live.Classes) || bases > 0 && !sameKernels {
				j.Errorf("the upgraded state gives %d rows, basis %s and η %.3f, where %d, %s and %.3f were live",
					u.Rows, u.Basis, u.Eta, live.Rows, live.Basis, live.Eta)
			}
			for name, want := range live.Metrics {
				if got := u.Metrics[name]; !near(got, want, 0.02*want+0.002) {
					j.Errorf("%s is %v, and was %v", name, got, want)
				}
			}
			return nil
		}))
	})
}
