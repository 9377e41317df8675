package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/testkit/brokertest"
)

// hang is how long a test waits for what should come at once.
const hang = 30 * time.Second

// fixture is a client and a topic of its own.
type fixture struct {
	*Client
	t     testing.TB
	ctx   context.Context
	addr  string
	topic string
	logs  *logBuffer
}

func connect(t testing.TB, cfg Config) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*hang)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, addr: cfg.Brokers[0], topic: brokertest.Name(t), logs: new(logBuffer)}
	cfg.Log = slog.New(slog.NewTextHandler(f.logs, nil))
	var err error
	f.Client, err = Connect(ctx, cfg)
	check(t, err)
	t.Cleanup(f.Close)
	return f
}

func withTopic(t testing.TB, addr string, partitions int) *fixture {
	t.Helper()
	f := connect(t, Config{Brokers: []string{addr}})
	check(t, f.CreateTopic(f.ctx, TopicSpec{Name: f.topic, Partitions: partitions}))
	return f
}

// fake starts a kfake cluster, for the faults that it can inject.
func fake(t *testing.T, opts ...kfake.Opt) (*kfake.Cluster, string) {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, opts...)...)
	check(t, err)
	t.Cleanup(cluster.Close)
	return cluster, cluster.ListenAddrs()[0]
}

// peer returns somebody else's client, which writes to partition 0 of the topic.
func (f *fixture) peer(opts ...kgo.Opt) *kgo.Client {
	f.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(f.addr), kgo.DefaultProduceTopic(f.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50 * time.Millisecond),
	}, opts...)...)
	check(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

// createAs creates the topic as an operator would, with KEY=VALUE settings.
func (f *fixture) createAs(partitions int32, settings ...string) {
	f.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: f.topic, NumPartitions: partitions, ReplicationFactor: 1}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 30000}
	res, err := req.RequestWith(f.ctx, f.peer())
	check(f.t, err)
	check(f.t, brokerError(res.Topics[0].ErrorCode, nil))
	eventually(f.t, "the topic is served", func() bool {
		_, _, err := f.Offsets(f.ctx, f.topic, 0)
		return err == nil
	})
}

func (f *fixture) write(values ...string) (last int64) {
	f.t.Helper()
	var records []Record
	for _, v := range values {
		records = append(records, Record{Value: []byte(v)})
	}
	last, err := f.Produce(f.ctx, f.topic, 0, records...)
	check(f.t, err)
	return last
}

// read returns partition 0 from offset to its end, and where it stopped.
func (f *fixture) read(offset int64, opt FetchOptions) (records []Record, next int64) {
	f.t.Helper()
	for {
		got, err := f.Fetch(f.ctx, f.topic, 0, offset, opt)
		check(f.t, err)
		records = append(records, got.Records...)
		if got.Next >= got.End {
			return records, got.Next
		}
		if got.Next <= offset {
			f.t.Fatalf("stalled at offset %d of %d", offset, got.End)
		}
		offset = got.Next
	}
}

// wantLog compares partition 0, from offset on, with OFFSET:VALUE entries.
func (f *fixture) wantLog(offset, end int64, want ...string) {
	f.t.Helper()
	for _, maxBytes := range []int{1, 0} {
		records, next := f.read(offset, FetchOptions{MaxBytes: maxBytes})
		if got := entries(records); !slices.Equal(got, want) || next != end {
			f.t.Fatalf("MaxBytes %d: read %.40q up to %d, want %.40q up to %d", maxBytes, got, next, want, end)
		}
	}
}

func entries(records []Record) (out []string) {
	for _, r := range records {
		out = append(out, fmt.Sprintf("%d:%s", r.Offset, r.Value))
	}
	return out
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hang); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) has(s string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), s)
}
