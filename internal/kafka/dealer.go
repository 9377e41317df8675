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

// dealer is a group's balancer. It speaks the standard consumer protocol, so that Kafka's
// tools show partitions and lag, with the topic's partition count as its user data.
type dealer struct{ *Group }

func (dealer) ProtocolName() string { return "etastream-roundrobin" }
func (dealer) IsCooperative() bool  { return false }

func countBytes(n int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func (d dealer) JoinGroupMetadata(topics []string, _ map[string][]int32, _ int32) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: topics, UserData: countBytes(d.total.Load())}).AppendTo(nil)
}

// ParseSyncAssignment leaves the member's client nothing to fetch.
func (d dealer) ParseSyncAssignment(data []byte) (map[string][]int32, error) {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(data) != nil || len(a.Topics) != 1 || len(a.UserData) != 4 {
		return nil, errors.New("the group's leader sent an assignment that cannot be read")
	}
	share := Assignment{Total: int(binary.BigEndian.Uint32(a.UserData))}
	for _, p := range a.Topics[0].Partitions {
		share.Partitions = append(share.Partitions, int(p))
	}
	d.total.Store(int32(share.Total))
	d.publish(share)
	return map[string][]int32{}, nil
}

func (d dealer) OnGroupManageError(err error) {
	switch {
	case errors.Is(err, kerr.InvalidSessionTimeout):
		err = fmt.Errorf("session timeout %v: %w", d.cfg.SessionTimeout, err)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		err = fmt.Errorf("another program is using this group: %w", err)
	case transient(err):
		return
	}
	err = fmt.Errorf("join group %q on topic %q: %w", d.cfg.Group, d.cfg.Topic, err)
	d.ended.Store(&err)
	d.publish(Assignment{Err: err})
}

// deal holds each topic's subscribers, and then their shares.
type deal struct {
	members map[string][]string
	shares  []kmsg.SyncGroupRequestGroupAssignment
}

func (dealer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	d, topics := &deal{members: map[string][]string{}}, map[string]struct{}{}
	for _, member := range members {
		var m kmsg.ConsumerMemberMetadata
		if m.ReadFrom(member.ProtocolMetadata) == nil && len(m.Topics) == 1 {
			d.members[m.Topics[0]], topics[m.Topics[0]] = append(d.members[m.Topics[0]], member.MemberID), struct{}{}
		}
	}
	return d, topics, nil
}

// Balance deals the partitions in turn, in the order of the members' ids.
func (d *deal) Balance(totals map[string]int32) kgo.IntoSyncAssignment {
	for topic, ids := range d.members {
		for i, id := range slices.Sorted(slices.Values(ids)) {
			share := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
			for p := int32(i); p < totals[topic]; p += int32(len(ids)) {
				share.Partitions = append(share.Partitions, p)
			}
			a := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}, UserData: countBytes(totals[topic])}
			d.shares = append(d.shares, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: a.AppendTo(nil)})
		}
	}
	return d
}

func (d *deal) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return d.shares }
