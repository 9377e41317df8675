package kafka

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/testkit/brokertest"
)

func TestMissingTopicIsNeverCreated(t *testing.T) {
	t.Parallel()
	f := connect(t, Config{Brokers: []string{brokertest.Addr(t)}, Patience: 300 * time.Millisecond})
	_, produceErr := f.Produce(f.ctx, f.topic, 0, Record{})
	_, fetchErr := f.Fetch(f.ctx, f.topic, 0, 0, FetchOptions{})
	_, lookUpErr := f.Partitions(f.ctx, f.topic)
	for _, err := range []error{produceErr, fetchErr, lookUpErr} {
		if !errors.Is(err, ErrNoTopic) {
			t.Errorf("got %v, want ErrNoTopic", err)
		}
		wantError(t, err, f.topic)
	}
}

func TestCreateTopic(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 3)
	check(t, f.CreateTopic(f.ctx, TopicSpec{Name: f.topic, Partitions: 5}))
	if n, err := f.Partitions(f.ctx, f.topic); err != nil || n != 3 {
		t.Errorf("%d partitions (%v), want 3", n, err)
	}
	hasty := connect(t, Config{Brokers: []string{f.addr}, Patience: 100 * time.Millisecond})
	_, _, err := hasty.Offsets(f.ctx, f.topic, 3)
	wantError(t, err, "partition 3", "the topic has 3")

	state := f.topic + ".state"
	check(t, f.CreateTopic(f.ctx, TopicSpec{Name: state, Compacted: true}))
	if warnings, err := f.CheckCompacted(f.ctx, state); err != nil || len(warnings) > 0 {
		t.Errorf("our own topic fails the check: %q, %v", warnings, err)
	}
}

func TestCreateTopicUnderAPolicy(t *testing.T) {
	t.Parallel()
	cluster, addr := fake(t)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation})
	f := connect(t, Config{Brokers: []string{addr}})
	check(t, f.CreateTopic(f.ctx, TopicSpec{Name: f.topic, Compacted: true}))
	_, err := f.CheckCompacted(f.ctx, f.topic)
	check(t, err)
	if !f.logs.has("refused the segment settings") {
		t.Error("the fallback was not logged")
	}
}

func TestReplication(t *testing.T) {
	t.Parallel()
	_, addr := fake(t, kfake.NumBrokers(4))
	for _, c := range []struct{ set, replicas, inSync int }{{0, 3, 2}, {2, 2, 1}} {
		f := connect(t, Config{Brokers: []string{addr}, Replicas: c.set})
		check(t, f.CreateTopic(f.ctx, TopicSpec{Name: f.topic, Compacted: true}))
		r, err := f.describe(f.ctx, f.topic)
		check(t, err)
		cfg, err := f.topicConfig(f.ctx, f.topic)
		if check(t, err); len(r.Partitions[0].Replicas) != c.replicas || cfg.number("min.insync.replicas", 0) != int64(c.inSync) {
			t.Errorf("kafka.replicas %d gives %v and %v", c.set, r.Partitions[0].Replicas, cfg)
		}
	}
	f := connect(t, Config{Brokers: []string{addr}})
	f.createAs(1, CompactSettings...)
	if warnings, err := f.CheckCompacted(f.ctx, f.topic); err != nil || len(warnings) != 2 {
		t.Errorf("a single replica gives %q, %v", warnings, err)
	}
}

func TestABrokerWithoutDescribeConfigs(t *testing.T) {
	t.Parallel()
	cluster, addr := fake(t)
	f := withTopic(t, addr, 1)
	cluster.ControlKey(int16(kmsg.DescribeConfigs), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, errors.New("hang up"), true
	})
	if warnings, err := f.CheckCompacted(f.ctx, f.topic); err != nil || len(warnings) != 1 {
		t.Errorf("got %q, %v", warnings, err)
	}
}

func TestCheckCompacted(t *testing.T) {
	t.Parallel()
	addr := brokertest.Addr(t)
	for name, c := range map[string]struct {
		partitions             int32
		settings, err, warning string
	}{
		"defaults":   {1, "", "set cleanup.policy=compact", ""},
		"by age":     {1, "cleanup.policy=compact,delete segment.ms=1000", "set cleanup.policy=compact", ""},
		"by size":    {1, "retention.ms=-1 retention.bytes=1000000", "set cleanup.policy=compact", ""},
		"partitions": {2, "cleanup.policy=compact segment.ms=1000", "2 partitions", ""},
		"unbounded":  {1, "retention.ms=-1", "", "grows for ever"},
		"segments":   {1, "cleanup.policy=compact segment.bytes=1073741824", "", "set segment.bytes"},
		"lag":        {1, "cleanup.policy=compact segment.ms=1000 min.compaction.lag.ms=86400000", "", "min.compaction.lag.ms"},
	} {
		t.Run(name, func(t *testing.T) {
			f := connect(t, Config{Brokers: []string{addr}})
			f.createAs(c.partitions, strings.Fields(c.settings)...)
			warnings, err := f.CheckCompacted(f.ctx, f.topic)
			if c.err == "" {
				check(t, err)
			} else {
				wantError(t, err, f.topic, c.err)
			}
			if got := strings.Join(warnings, "\n"); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("warnings %q, want %q", got, c.warning)
			}
		})
	}
}
