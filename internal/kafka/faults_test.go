package kafka

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/testkit/brokertest"
)

func TestBrokerRestart(t *testing.T) {
	t.Parallel()
	b := brokertest.Restartable(t)
	f := withTopic(t, b.Addr, 1)
	hasty := connect(t, Config{Brokers: []string{b.Addr}, Patience: 200 * time.Millisecond})
	f.write("before")
	m := f.join(0)
	settle(t, 1, m)
	b.Stop()

	_, err := hasty.Partitions(f.ctx, f.topic)
	if errors.Is(err, ErrNoTopic) || !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a dead broker gave %v", err)
	}
	wantError(t, err, "gave up", b.Addr)
	ctx, cancel := context.WithTimeout(f.ctx, 200*time.Millisecond)
	defer cancel()
	if _, _, err := f.Offsets(ctx, f.topic, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an ended context gave %v", err)
	}

	results := make(chan error, 3)
	go func() {
		_, err := f.Fetch(f.ctx, f.topic, 0, 1, FetchOptions{Wait: hang})
		results <- err
	}()
	go func() {
		_, err := f.Produce(f.ctx, f.topic, 0, Record{Value: []byte("after")})
		results <- err
	}()
	go func() { results <- m.Commit(f.ctx, map[int]int64{0: 1}) }()
	eventually(t, "the retry is logged", func() bool { return f.logs.has("retrying") && f.Away().Cause != nil })
	b.Restart()
	back := time.Now()
	for range cap(results) {
		check(t, <-results)
	}
	t.Logf("recovered %v after the broker", time.Since(back))
	f.wantLog(0, 2, "0:before", "1:after")
	if !f.logs.has("recovered") || f.Away().Cause != nil {
		t.Error("the recovery was not logged")
	}
}

func TestLeaderAndCoordinatorMoves(t *testing.T) {
	t.Parallel()
	cluster, addr := fake(t, kfake.NumBrokers(3))
	f := withTopic(t, addr, 1)
	m := f.join(0)
	move := func() {
		check(t, cluster.MoveTopicPartition(f.topic, 0, (cluster.LeaderFor(f.topic, 0)+1)%3))
		cluster.RehashCoordinators()
	}
	for i, value := range []string{"a", "b", "c"} {
		move()
		f.write(value)
		check(t, m.Commit(f.ctx, map[int]int64{0: int64(i)}))
	}
	move()
	f.wantLog(0, 3, "0:a", "1:b", "2:c")

	check(t, cluster.RemoveNode(0)) // the only address that the client was given
	f.write("d")
	f.wantLog(3, 4, "3:d")
}

func TestTimeoutAfterAWriteRepeatsIt(t *testing.T) {
	t.Parallel()
	cluster, addr := fake(t)
	f := withTopic(t, addr, 1)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.RequestTimedOut})
	if last := f.write("a", "b"); last != 3 {
		t.Errorf("last offset %d, want that of the second copy, 3", last)
	}
	f.wantLog(0, 4, "0:a", "1:b", "2:a", "3:b")
}

func TestUnansweredRequestIsRetried(t *testing.T) {
	t.Parallel()
	cluster, addr := fake(t)
	f := withTopic(t, addr, 1)
	f.timeout = time.Second
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, nil, true })
	f.write("a")
	f.wantLog(0, 1, "0:a")
}

func TestStaleMetadataIsNotAMissingTopic(t *testing.T) {
	t.Parallel()
	cluster, addr := fake(t)
	f := withTopic(t, addr, 1)
	fault := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: f.topic, Err: kerr.UnknownTopicOrPartition})
	if n, err := f.Partitions(f.ctx, f.topic); err != nil || n != 1 || fault.Hits() != 1 {
		t.Errorf("%d partitions (%v) after %d faults", n, err, fault.Hits())
	}
}
