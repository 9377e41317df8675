package stages_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/etastream/etastream/internal/demo/payments"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages/internal/store"
)

// The fixture has waiting events, held labels, a history and a basis on order. With
// ETASTREAM_TEST_UPDATE set it is written if it is missing, and it never changes.
func TestStoredTopicsOfFormat2(t *testing.T) {
	t.Parallel()
	const stored, more = 5600, 3000
	all, path := payments.New(1).Draw(stored+more), filepath.Join("testdata", "format2", "payments.json.gz")
	newJob := func() *jobtest.Job {
		return fixture{}.job(t).OnPayments(1, "history.keys: [terminal]", "history.half_lives: [6h]", "kernels: [{type: linear}]")
	}
	if _, err := os.Stat(path); err != nil && os.Getenv("ETASTREAM_TEST_UPDATE") != "" {
		j, topics := newJob(), map[string][]kafka.Record{}
		j.SendPayments(all[:stored], 1000, 1)
		runToEnd(j)
		for _, topic := range []string{j.Config.Kafka.Input, j.Config.Labels.Input, j.Config.Kafka.State, j.Config.Kafka.Models, j.Config.History.Topic} {
			topics[topic] = j.Read(topic)
		}
		file, err := os.Create(path)
		j.Must(err)
		packed := gzip.NewWriter(file)
		j.Must(errors.Join(json.NewEncoder(packed).Encode(topics), packed.Close(), file.Close()))
	}

	j, topics := newJob(), map[string][]kafka.Record{}
	unpack(j, path, &topics)
	j.CreateCompactable(j.Config.Kafka.State, j.Config.Kafka.Models, j.Config.History.Topic)
	for topic, records := range topics {
		j.Produce(topic, 0, records...)
	}
	forgetTopicIDs(j)
	before := j.AwaitEvents(stored)
	j.SendPayments(all[stored:], 1000, 1)
	runToEnd(j)
	after, frauds := j.AwaitEvents(len(all)), 0
	for _, p := range all {
		frauds += map[bool]int{true: 1}[p.Fraud]
	}
	if c := after.Join; after.Lineage != before.Lineage || c.Matched+c.Pending != int64(frauds) || c.Keys != before.Join.Keys || !(after.Recent["roc_auc"] > math.Max(0.7, before.Recent["roc_auc"]-0.05)) {
		t.Errorf("%+v and %v follow %+v and %v", c, after.Recent, before.Join, before.Recent)
	}
}

// forgetTopicIDs lets a job take restored input topics for those that it has read.
func forgetTopicIDs(j *jobtest.Job) {
	state, err := store.OpenState(j.Context(), j.Client, j.Config.Kafka.State)
	j.Must(err)
	next := *state.Head
	next.Sequence, next.Progress = next.Sequence+1, next.Progress.Clone()
	for partition, at := range next.Progress.Positions {
		next.Progress.Positions[partition] = store.Position{Offset: at.Offset, Row: at.Row}
	}
	_, err = state.Commit(j.Context(), &next, nil)
	j.Must(err)
}
