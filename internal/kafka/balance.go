package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/segmentio/kafka-go/protocol/joingroup"
	"github.com/segmentio/kafka-go/protocol/syncgroup"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Members speak the standard consumer protocol, so that Kafka's tools show their
// partitions and lag. Its user data carries the topic's partition count: a member
// that sees more partitions thereby changes its subscription, which is what makes
// the broker start a rebalance.
const (
	protocolType = "consumer"
	balancerName = "etastream-roundrobin"
)

func countBytes(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func subscription(topic string, partitions int) []byte {
	m := kmsg.ConsumerMemberMetadata{Topics: []string{topic}, UserData: countBytes(partitions)}
	return m.AppendTo(nil)
}

// balance deals each topic's partitions in turn to its subscribers, in the order of their ids.
func balance(members []joingroup.ResponseMember) []syncgroup.RequestAssignment {
	subscribers, totals := map[string][]string{}, map[string]int{}
	for _, member := range members {
		var m kmsg.ConsumerMemberMetadata
		if m.ReadFrom(member.Metadata) != nil || len(m.Topics) != 1 || len(m.UserData) != 4 {
			continue
		}
		topic := m.Topics[0]
		subscribers[topic] = append(subscribers[topic], member.MemberID)
		totals[topic] = max(totals[topic], int(binary.BigEndian.Uint32(m.UserData)))
	}
	var out []syncgroup.RequestAssignment
	for topic, ids := range subscribers {
		slices.Sort(ids)
		for i, id := range ids {
			share := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
			for p := i; p < totals[topic]; p += len(ids) {
				share.Partitions = append(share.Partitions, int32(p))
			}
			a := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}, UserData: countBytes(totals[topic])}
			out = append(out, syncgroup.RequestAssignment{MemberID: id, Assignment: a.AppendTo(nil)})
		}
	}
	slices.SortFunc(out, func(a, b syncgroup.RequestAssignment) int { return cmp.Compare(a.MemberID, b.MemberID) })
	return out
}

func parseAssignment(data []byte) (Assignment, error) {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(data) != nil || len(a.Topics) != 1 || len(a.UserData) != 4 {
		return Assignment{}, errors.New("the group's leader sent an assignment that cannot be read")
	}
	share := Assignment{Total: int(binary.BigEndian.Uint32(a.UserData))}
	for _, p := range a.Topics[0].Partitions {
		share.Partitions = append(share.Partitions, int(p))
	}
	return share, nil
}
