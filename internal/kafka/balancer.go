package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// balancer assigns partitions round-robin. It speaks the standard consumer protocol, so that
// Kafka's tools show partitions and lag, with the topic's partition count as its user data.
//
// None of franz-go's balancers will do, since their assignments carry no user data. The
// job's leader, which holds partition 0, must know which partitions the others were given
// in the same generation, and its own metadata may show more or fewer. Their protocol names
// are also those of ordinary consumers. Under this one, the broker refuses a foreign program
// that joins the group, which would otherwise take partitions that nobody then learns from.
//
// The name must not change between releases. A worker that was killed stays in the group until
// its session times out, and meanwhile the broker would refuse its successor as foreign.
type balancer struct{ *Group }

func (balancer) ProtocolName() string { return "etastream-roundrobin" }
func (balancer) IsCooperative() bool  { return false }

func countBytes(n int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// JoinGroupMetadata adds a byte to the count for the member that leads.
func (b balancer) JoinGroupMetadata(topics []string, _ map[string][]int32, _ int32) []byte {
	data := countBytes(b.total.Load())
	if slices.Contains(b.Latest().Partitions, 0) {
		data = append(data, 1)
	}
	return (&kmsg.ConsumerMemberMetadata{Topics: topics, UserData: data}).AppendTo(nil)
}

// ParseSyncAssignment leaves the member's client nothing to fetch.
func (b balancer) ParseSyncAssignment(data []byte) (map[string][]int32, error) {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(data) != nil || len(a.Topics) != 1 || len(a.UserData) != 4 {
		return nil, errors.New("the group's leader sent an assignment that cannot be read")
	}
	share := Assignment{Total: int(binary.BigEndian.Uint32(a.UserData))}
	for _, p := range a.Topics[0].Partitions {
		share.Partitions = append(share.Partitions, int(p))
	}
	b.total.Store(int32(share.Total))
	b.publish(share)
	return map[string][]int32{}, nil
}

func (b balancer) OnGroupManageError(err error) {
	switch {
	case errors.Is(err, kerr.InvalidSessionTimeout):
		err = fmt.Errorf("session timeout %v: %w", b.cfg.SessionTimeout, err)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		err = fmt.Errorf("another program is using this group: %w", err)
	case transient(err):
		return
	}
	err = fmt.Errorf("join group %q on topic %q: %w", b.cfg.Group, b.cfg.Topic, err)
	b.ended.Store(&err)
	b.publish(Assignment{Err: err})
}

// plan holds each topic's subscribers, and then their shares.
type plan struct {
	members map[string][]string
	leads   map[string]bool // by member
	shares  []kmsg.SyncGroupRequestGroupAssignment
}

func (balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	p := &plan{members: map[string][]string{}, leads: map[string]bool{}}
	topics := map[string]struct{}{}
	for _, member := range members {
		var m kmsg.ConsumerMemberMetadata
		if m.ReadFrom(member.ProtocolMetadata) == nil && len(m.Topics) == 1 {
			topic := m.Topics[0]
			topics[topic] = struct{}{}
			p.members[topic] = append(p.members[topic], member.MemberID)
			p.leads[member.MemberID] = len(m.UserData) > 4
		}
	}
	return p, topics, nil
}

// Balance assigns the partitions in turn, in the order of the members' ids. A leader goes first, and so stays one.
func (p *plan) Balance(totals map[string]int32) kgo.IntoSyncAssignment {
	for topic, ids := range p.members {
		slices.Sort(ids)
		if leader := slices.IndexFunc(ids, func(id string) bool { return p.leads[id] }); leader > 0 {
			ids[0], ids[leader] = ids[leader], ids[0]
		}
		for i, id := range ids {
			share := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
			for partition := int32(i); partition < totals[topic]; partition += int32(len(ids)) {
				share.Partitions = append(share.Partitions, partition)
			}
			a := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}, UserData: countBytes(totals[topic])}
			p.shares = append(p.shares, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: a.AppendTo(nil)})
		}
	}
	return p
}

func (p *plan) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return p.shares }
