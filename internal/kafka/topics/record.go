package topics

import (
	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/kafka"
)

// ForCodec returns a record as a topic's reader takes it.
func ForCodec(r kafka.Record) codec.Record {
	return codec.Record{Offset: r.Offset, Key: r.Key, Value: r.Value, Time: r.Time, Schema: r.Header(codec.SchemaHeader)}
}
