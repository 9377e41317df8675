package stages_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/etastream/etastream/internal/broker"
	"github.com/etastream/etastream/internal/jobtest"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/stages"
)

// storedTopics is what a job had stored when it stopped.
type storedTopics struct {
	Input, State, Models []kafka.Record
}

// fixtures are jobs stopped during the warm-up and after it.
var fixtures = map[string]struct {
	rows     int
	settings []string
}{
	"warmup":  {100, nil},
	"trained": {1400, []string{"mkl.lambda: auto"}}, // with a window segment and waiting rows
}

// The topics that each released format version wrote must open in every release.
// With ETASTREAM_TEST_UPDATE set, missing fixtures are written; none ever changes.
func TestStoredTopicsOfFormat1(t *testing.T) {
	for name, fixture := range fixtures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings := append(fixture.settings, "name: fixture", "kafka.input: fixture.input", "publish.every: 1m")
			path := filepath.Join("testdata", "format1", name+".json.gz")
			if _, err := os.Stat(path); err != nil && os.Getenv("ETASTREAM_TEST_UPDATE") != "" {
				writeFixture(privateJob(t, settings), path, fixture.rows)
			}
			j := privateJob(t, settings)
			stored, k := readFixture(j, path), &j.Config.Kafka
			j.CreateCompactable(k.State, k.Models)
			for topic, records := range map[string][]kafka.Record{k.Input: stored.Input, k.State: stored.State, k.Models: stored.Models} {
				j.Produce(topic, 0, records...)
			}
			before := j.WantRows(fixture.rows)

			j.SendRows(0, usualRows(2, 2000), 500)
			runToEnd(j)
			if after := j.WantRows(fixture.rows + 2000); after.Lineage != before.Lineage || after.Version <= before.Version {
				t.Errorf("version %d of %s follows %d of %s", after.Version, after.Lineage, before.Version, before.Lineage)
			}
			j.WantFit(j.Follow(), usualRows(3, 200))
			_, err := stages.Rollback(t.Context(), j.Config, before.Version, true, new(jobtest.Log).Logger())
			j.Must(err)
			j.WantRows(fixture.rows)
		})
	}
}

// privateJob has a broker of its own, since stored state names its topics.
func privateJob(t *testing.T, settings []string) *jobtest.Job {
	b, err := broker.Start(broker.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return jobtest.New(t, b.Addr(), 1, settings...)
}

func writeFixture(j *jobtest.Job, path string, rows int) {
	j.SendRows(0, usualRows(1, rows), rows)
	runToEnd(j)
	j.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	j.Must(err)
	k, packed := &j.Config.Kafka, gzip.NewWriter(file)
	j.Must(errors.Join(json.NewEncoder(packed).Encode(storedTopics{j.Read(k.Input), j.Read(k.State), j.Read(k.Models)}), packed.Close(), file.Close()))
}

func readFixture(j *jobtest.Job, path string) (stored storedTopics) {
	file, err := os.Open(path)
	j.Must(err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	j.Must(err)
	j.Must(json.NewDecoder(unpacked).Decode(&stored))
	return stored
}
