package stages_test

import (
	"bytes"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages"
)

func TestAnInputMadeAnewWhileTheJobIsDown(t *testing.T) {
	j := newJob(t, 1)
	j.SendRows(0, usualRows(1, 500), 100)
	runToEnd(j)
	input := j.Config.Kafka.Input
	deletion := kmsg.DeleteTopicsRequest{TimeoutMillis: 30000, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &input}}}
	_, err := deletion.RequestWith(j.Context(), j.Peer())
	j.Must(err)
	j.Until("it is gone", func() bool { _, err := j.Client.Partitions(j.Context(), input); return err != nil })
	j.Create(input, 1)
	j.SendRows(0, usualRows(2, 800), 100)
	wantFailure(t, startWorker(j, true).wait(), "made anew")
	runToEnd(j.With("kafka.on_lost_offset: earliest"))
	j.WantRows(1300)
}

func TestWritesFitSmallTopics(t *testing.T) {
	j := newJob(t, 1, "kernels: "+jobtest.Kernels(200))
	k := &j.Config.Kafka
	for _, topic := range []string{k.Rejects, k.State, k.Models} {
		j.Create(topic, 1, "cleanup.policy=compact", "max.message.bytes=40000")
	}
	j.Send(0, bytes.Repeat([]byte("junk"), 90_000))
	j.SendRows(0, usualRows(1, 2000), 500)
	runToEnd(j)
	if rejects := j.Read(k.Rejects); len(rejects) != 1 || rejects[0].Header("truncated_from") != "360000" {
		t.Errorf("there are %d rejects", len(rejects))
	}
	runToEnd(j)
	j.WantFit(j.Follow(), usualRows(2, 200))
}

func TestRejectsFitATinyTopic(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"2000", "700"} {
		j := jobtest.New(t, brokertest.Addr(t), 1)
		j.Create(j.Config.Kafka.Rejects, 1, "max.message.bytes="+limit)
		for _, size := range []int{10, 400, 500, 90_000} {
			j.Produce(j.Config.Kafka.Input, 0, kafka.Record{Key: bytes.Repeat([]byte("k"), size), Value: bytes.Repeat([]byte("junk"), size)})
		}
		j.SendRows(0, usualRows(1, 1000), 50)
		runToEnd(j)
		j.WantRows(1000)
		origins := map[string]bool{}
		for _, r := range j.Read(j.Config.Kafka.Rejects) {
			origins[r.Header("offset")] = true
			if !strings.Contains(r.Header("reason"), "Arrow") || !bytes.HasPrefix(r.Value, []byte("junk")) {
				t.Errorf("under %s bytes a reject has the reason %q and the value %q", limit, r.Header("reason"), r.Value)
			}
		}
		if len(origins) != 4 {
			t.Errorf("under %s bytes the rejects are from %v", limit, origins)
		}
	}
}

func TestACompactedScoresTopicNeedsKeys(t *testing.T) {
	j := newJob(t, 1, "score.inline: true", "score.output: "+brokertest.Name(t))
	j.Create(j.Config.Score.Output, 1, "cleanup.policy=compact")
	j.SendRows(0, usualRows(1, 500), 500)
	wantFailure(t, stages.Check(j.Context(), j.Config, io.Discard, slog.New(slog.DiscardHandler)), "score.output", "compacted")
	wantFailure(t, startWorker(j, true).wait(), "score.output", "compacted")

	j.Produce(j.Config.Kafka.Input, 0, kafka.Record{Key: []byte("k"), Value: jobtest.Arrow(j, usualRows(2, 500))})
	runToEnd(j)
	var keys []string
	for _, r := range j.Read(j.Config.Score.Output) {
		keys = append(keys, string(r.Key))
	}
	if keys[0] != "0/0/0" || keys[len(keys)-1] != "k" {
		t.Errorf("the scores have the keys %q", keys)
	}
}

// A slow stream stores little but the positions, and a restart still learns the same bits.
func TestASlowStreamIsReadAgainRatherThanStored(t *testing.T) {
	j, rows := newJob(t, 1, "publish.gate: false"), usualRows(1, 3200)
	j.SendRows(0, rows[:3000], 500)
	runToEnd(j)
	audit, written := j.Audit(), 0
	_, from, err := j.Client.Offsets(j.Context(), j.Config.Kafka.State, 0)
	j.Must(err)
	w := startWorker(j, false)
	for sent := 3000; sent < 3100; sent += 10 {
		j.SendRows(0, rows[sent:sent+10], 10)
		j.AwaitRows(sent + 10)
	}
	crashed := j.With("name: " + j.Config.Name + "-copy") // whose state is as a crash would leave it
	j.Must(j.Client.CreateTopic(j.Context(), kafka.TopicSpec{Name: crashed.Config.Kafka.State, Compacted: true}))
	for _, r := range j.Read(j.Config.Kafka.State) {
		j.Produce(crashed.Config.Kafka.State, 0, r)
		if r.Offset >= from && r.Header("type") == "part" {
			written += len(r.Value)
		}
	}
	w.stop()
	if written > 0 {
		t.Errorf("a hundred rows wrote %d bytes of parts", written)
	}
	audit()
	j.SendRows(0, rows[3100:], 10)
	runToEnd(crashed)
	j.WantSame(crashed.WantRows(3200), calmModel(j, rows))
}

func TestATruncatedTailIsNotLearnedAgain(t *testing.T) {
	brokertest.NeedApache(t)
	b := brokertest.Apache(t, nil)
	j := jobtest.New(t, b.Addr, 1)
	for chunk := range slices.Chunk(usualRows(1, 5000), 100) {
		j.SendRows(0, chunk, 100)
	}
	runToEnd(j)
	b.Stop()
	segment := filepath.Join(b.Dir, "data", j.Config.Kafka.Input+"-0", "00000000000000000000.log")
	info, err := os.Stat(segment)
	j.Must(err)
	j.Must(os.Truncate(segment, info.Size()-10))
	b.Restart()
	j.SendRows(0, usualRows(2, 300), 100) // so that the log is longer than it was
	wantFailure(t, startWorker(j, true).wait(), "truncated to offset 49")
	runToEnd(j.With("kafka.on_lost_offset: earliest"))
	j.WantRows(5300)
}

func TestAQuotaIsNoFault(t *testing.T) {
	brokertest.NeedApache(t)
	const partitions, each, rows = 12, 3, 35_000 // a message has 840 kB
	b := brokertest.Apache(t, func(string, string) []string { return []string{"quota.window.num=3"} })
	j := jobtest.New(t, b.Addr, partitions, "kafka.session_timeout: 6s", "publish.every: 2s")
	for p := range partitions {
		j.SendRows(p, usualRows(uint64(p), each*rows), rows)
	}
	quota := kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id"}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "consumer_byte_rate", Value: 2 << 20}, {Key: "producer_byte_rate", Value: 1 << 20}},
	}}}
	_, err := quota.RequestWith(j.Context(), j.Peer())
	j.Must(err)
	w := startWorker(j, true)
	w.awaitStatus("a partition is done", func(s monitor.Status) bool {
		lags := slices.Sorted(maps.Values(s.Lag))
		if len(lags) > 0 && lags[0] == 0 && lags[len(lags)-1] == each {
			t.Fatalf("one partition is done before another has begun: %v", s.Lag)
		}
		return len(lags) > 0 && lags[0] == 0
	})
	j.Must(w.wait())
	if strings.Contains(w.String(), "retrying") {
		t.Error("the quota was taken for a fault")
	}
	j.WantRows(partitions * each * rows)
}

func TestThreeBrokersAndTheDeathOfALeader(t *testing.T) {
	brokertest.NeedApache(t)
	nodes := brokertest.Cluster(t)
	j := jobtest.New(t, nodes[0].Addr, 6, "kafka.session_timeout: 6s", "publish.gate: false")
	w, audit := startWorker(j, false), j.Audit()
	send := func(seed uint64) {
		for p := range 6 {
			_, before, err := j.Client.Offsets(j.Context(), j.Config.Kafka.Input, p)
			j.Must(err)
			j.SendRows(p, usualRows(seed+uint64(p), 1000), 1000)
			if _, after, _ := j.Client.Offsets(j.Context(), j.Config.Kafka.Input, p); after != before+1 {
				t.Fatalf("the test's own write to partition %d was repeated", p)
			}
		}
	}
	send(0)
	j.AwaitRows(6000)
	for round, node := range nodes[1:] { // each leads two of the input's partitions
		node.Stop()
		send(uint64(10 + 10*round))
		j.AwaitRows(12000 + 6000*round)
		node.Restart()
		j.Until("all replicas are in sync", func() bool {
			cluster, err := kmsg.NewPtrMetadataRequest().RequestWith(j.Context(), j.Peer())
			return err == nil && !slices.ContainsFunc(cluster.Topics, func(topic kmsg.MetadataResponseTopic) bool {
				return slices.ContainsFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) < 3 })
			})
		})
	}
	w.stop()
	audit()
}
