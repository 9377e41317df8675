package kafka

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/testkit/brokertest"
)

// member keeps the last assignment that a membership delivered.
type member struct {
	*Group
	share Assignment
}

func (f *fixture) join(session time.Duration) *member {
	f.t.Helper()
	g, err := f.Join(f.ctx, GroupConfig{Group: f.topic, Topic: f.topic, SessionTimeout: session})
	check(f.t, err)
	f.t.Cleanup(g.Close)
	return &member{Group: g}
}

func (m *member) poll() Assignment {
	select {
	case m.share = <-m.Assignments():
	default:
	}
	return m.share
}

// settle waits until the members hold every partition once, in even shares.
func settle(t *testing.T, total int, members ...*member) {
	t.Helper()
	eventually(t, "the partitions are shared evenly", func() bool {
		var held []int
		for _, m := range members {
			a := m.poll()
			check(t, a.Err)
			n := len(a.Partitions)
			if a.Total != total || n < total/len(members) || n > (total+len(members)-1)/len(members) || !slices.IsSorted(a.Partitions) {
				return false
			}
			held = append(held, a.Partitions...)
		}
		slices.Sort(held)
		return len(held) == total && len(slices.Compact(held)) == total && held[total-1] == total-1
	})
}

func (f *fixture) describeGroup() kmsg.DescribeGroupsResponseGroup {
	res, err := (&kmsg.DescribeGroupsRequest{Groups: []string{f.topic}}).RequestWith(f.ctx, f.peer())
	check(f.t, err)
	return res.Groups[0]
}

// The session timeout outlasts the test, so only a prompt leave lets it pass.
func TestMembersShareAndHandOver(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 2)
	a, b, c := f.join(2*hang), f.join(2*hang), f.join(2*hang)
	settle(t, 2, a, b, c)

	req := kmsg.CreatePartitionsRequest{TimeoutMillis: 30000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: f.topic, Count: 7}}}
	_, err := req.RequestWith(f.ctx, f.peer())
	check(t, err)
	settle(t, 7, a, b, c)

	a.Close()
	settle(t, 7, b, c)
	c.Close()
	settle(t, 7, b)

	described := f.describeGroup()
	var share kmsg.ConsumerMemberAssignment
	check(t, share.ReadFrom(described.Members[0].MemberAssignment))
	if described.ProtocolType != "consumer" || share.Topics[0].Topic != f.topic || len(share.Topics[0].Partitions) != 7 {
		t.Errorf("Kafka's tools would see %q, %+v", described.ProtocolType, share)
	}
}

func TestCommit(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 3)
	wantCommitted := func(want map[int]int64) {
		t.Helper()
		if got, err := f.Committed(f.ctx, f.topic, f.topic); err != nil || !maps.Equal(got, want) {
			t.Fatalf("committed %v (%v), want %v", got, err, want)
		}
	}
	wantCommitted(nil)
	a := f.join(0)
	check(t, a.Commit(f.ctx, map[int]int64{0: 4, 2: 0})) // before any generation
	wantCommitted(map[int]int64{0: 4, 2: 0})

	b := f.join(0)
	check(t, b.Commit(f.ctx, map[int]int64{1: 9})) // across a rebalance
	check(t, a.Commit(f.ctx, map[int]int64{0: 5}))
	a.Close()
	wantError(t, a.Commit(f.ctx, map[int]int64{0: 6}), "has been left")
	wantCommitted(map[int]int64{0: 5, 1: 9, 2: 0})
}

func TestExpelledMemberRejoins(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 2)
	a := f.join(0)
	settle(t, 2, a)
	old, _ := a.member.GroupMetadata()
	req := kmsg.LeaveGroupRequest{Group: f.topic, Members: []kmsg.LeaveGroupRequestMember{{MemberID: old}}}
	_, err := req.RequestWith(f.ctx, f.peer())
	check(t, err)
	a.share = Assignment{}
	check(t, a.Commit(f.ctx, map[int]int64{0: 1}))
	settle(t, 2, a)
	if now, _ := a.member.GroupMetadata(); now == old {
		t.Error("the member kept the id that the broker had dropped")
	}
}

func TestDeadMemberIsReplaced(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 2)
	doomed := connect(t, Config{Brokers: []string{f.addr}})
	doomed.topic = f.topic
	a, b := f.join(2*time.Second), doomed.join(2*time.Second)
	settle(t, 2, a, b)
	doomed.Close()
	settle(t, 2, a)
}

func TestCloseInTheMiddleOfAJoin(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 2)
	doomed := connect(t, Config{Brokers: []string{f.addr}})
	doomed.topic = f.topic
	settle(t, 2, doomed.join(2*hang))
	doomed.Close() // the next join waits for this member

	a := f.join(2 * hang)
	eventually(t, "the join is waiting", func() bool { return len(f.describeGroup().Members) == 2 })
	a.Close()
	if n := len(f.describeGroup().Members); n != 1 {
		t.Errorf("%d members are left, want 1", n)
	}
}

func TestFatalGroupErrors(t *testing.T) {
	t.Parallel()
	f := withTopic(t, brokertest.Addr(t), 1)
	a := f.join(100 * time.Millisecond)
	if err := (<-a.Assignments()).Err; !errors.Is(err, kerr.InvalidSessionTimeout) {
		t.Errorf("a short session gave %v", err)
	}
	wantError(t, a.Commit(f.ctx, map[int]int64{0: 1}), "session timeout 100ms")

	if _, err := f.Join(f.ctx, GroupConfig{Group: f.topic, Topic: f.topic + "-mistyped"}); !errors.Is(err, ErrNoTopic) {
		t.Errorf("a missing topic gave %v", err)
	}
}
