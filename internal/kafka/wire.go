package kafka

import (
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/heartbeat"
)

func init() {
	// kafka-go's decoder returns aborted records and loses the offsets of empty
	// batches. Here the batches stay bytes, read once from the socket into the
	// slice that records then point into.
	protocol.Register(&fetchRequest{}, &fetchResponse{})
	// kafka-go has this response's fields in the wrong order, so that every
	// heartbeat seems to succeed and a member never hears of a rebalance.
	protocol.Register(&heartbeat.Request{}, &heartbeatResponse{})
}

type heartbeatResponse struct {
	_          struct{} `kafka:"min=v4,max=v4,tag"`
	ThrottleMs int32    `kafka:"min=v1,max=v4"`
	ErrorCode  int16    `kafka:"min=v0,max=v4"`
}

func (*heartbeatResponse) ApiKey() protocol.ApiKey { return protocol.Heartbeat } //nolint:revive // kafka-go's spelling

const readCommitted = 1

type fetchRequest struct {
	ReplicaID      int32               `kafka:"min=v4,max=v11"`
	MaxWaitMs      int32               `kafka:"min=v4,max=v11"`
	MinBytes       int32               `kafka:"min=v4,max=v11"`
	MaxBytes       int32               `kafka:"min=v4,max=v11"`
	IsolationLevel int8                `kafka:"min=v4,max=v11"`
	SessionID      int32               `kafka:"min=v7,max=v11"`
	SessionEpoch   int32               `kafka:"min=v7,max=v11"`
	Topics         []fetchRequestTopic `kafka:"min=v4,max=v11"`
	Forgotten      []string            `kafka:"min=v7,max=v11"` // always empty: there are no sessions
	RackID         string              `kafka:"min=v11,max=v11"`
}

func (*fetchRequest) ApiKey() protocol.ApiKey { return protocol.Fetch } //nolint:revive // kafka-go's spelling

type fetchRequestTopic struct {
	Topic      string                  `kafka:"min=v4,max=v11"`
	Partitions []fetchRequestPartition `kafka:"min=v4,max=v11"`
}

type fetchRequestPartition struct {
	Partition      int32 `kafka:"min=v4,max=v11"`
	LeaderEpoch    int32 `kafka:"min=v9,max=v11"`
	Offset         int64 `kafka:"min=v4,max=v11"`
	LogStartOffset int64 `kafka:"min=v5,max=v11"`
	MaxBytes       int32 `kafka:"min=v4,max=v11"`
}

type fetchResponse struct {
	ThrottleMs int32                `kafka:"min=v4,max=v11"`
	ErrorCode  int16                `kafka:"min=v7,max=v11"`
	SessionID  int32                `kafka:"min=v7,max=v11"`
	Topics     []fetchResponseTopic `kafka:"min=v4,max=v11"`
}

func (*fetchResponse) ApiKey() protocol.ApiKey { return protocol.Fetch } //nolint:revive // kafka-go's spelling

type fetchResponseTopic struct {
	Topic      string           `kafka:"min=v4,max=v11"`
	Partitions []fetchPartition `kafka:"min=v4,max=v11"`
}

type fetchPartition struct {
	Partition        int32        `kafka:"min=v4,max=v11"`
	ErrorCode        int16        `kafka:"min=v4,max=v11"`
	HighWatermark    int64        `kafka:"min=v4,max=v11"`
	LastStableOffset int64        `kafka:"min=v4,max=v11"`
	LogStartOffset   int64        `kafka:"min=v5,max=v11"`
	Aborted          []abortedTxn `kafka:"min=v4,max=v11,nullable"`
	PreferredReplica int32        `kafka:"min=v11,max=v11"`
	Batches          []byte       `kafka:"min=v4,max=v11,nullable"`
}

type abortedTxn struct {
	ProducerID  int64 `kafka:"min=v4,max=v11"`
	FirstOffset int64 `kafka:"min=v4,max=v11"`
}
