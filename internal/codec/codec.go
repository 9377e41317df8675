// Package codec turns messages and files into batches, and batches into messages.
// It is the one place that picks a format: [Named] for a topic, [Detect] for a
// request and [NewReader] for a file. Each format is a package below this one.
package codec

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/etastream/etastream/internal/codec/arrow"
	"github.com/etastream/etastream/internal/codec/arrowsafe"
	"github.com/etastream/etastream/internal/codec/charset"
	"github.com/etastream/etastream/internal/codec/json"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/table"
)

// Decoder reads messages. It is safe for concurrent use.
type Decoder interface {
	// Decode reads all of a message or nothing, into batches that have rows and do
	// not alias it. An error that is [ErrUnavailable] will pass, and the message must
	// be tried again. Any other is the message's own fault, and rejects it.
	Decode(ctx context.Context, message []byte, o table.Options) ([]*table.Batch, error)
}

// ErrUnavailable marks a failure of something that a decoder depends on.
var ErrUnavailable = errors.New("the message cannot be decoded for now")

// Encoder writes messages that its format's Decoder reads.
type Encoder interface {
	Encode(b *table.Batch) ([]byte, error)
}

// Format is a kind of message.
type Format interface {
	Decoder
	Encoder
}

// The formats.
var (
	Arrow Format = &selfContained{arrow.Decode, arrow.Encode}
	JSON  Format = &selfContained{json.Decode, json.Encode}
)

var formats = map[string]Format{config.Arrow: Arrow, config.JSON: JSON}

// Named returns the format that a valid config names.
func Named(name string) Format { return formats[name] }

// Detect tells a message's format by its content, or returns nil.
func Detect(message []byte) Format {
	switch start := Start(message); {
	case arrowsafe.IsStream(message) || arrowsafe.IsFile(message):
		return Arrow
	case bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[")):
		return JSON
	}
	return nil
}

// Start returns a message from its first visible character on.
func Start(message []byte) []byte { return bytes.TrimLeft(message, charset.ByteOrderMark+" \t\r\n") }

// selfContained is a format whose messages need nothing else to be read.
type selfContained struct {
	decode func([]byte, table.Options) ([]*table.Batch, error)
	encode func(*table.Batch) ([]byte, error)
}

func (f *selfContained) Decode(_ context.Context, message []byte, o table.Options) ([]*table.Batch, error) {
	return f.decode(message, o)
}

func (f *selfContained) Encode(b *table.Batch) ([]byte, error) { return f.encode(b) }

// Await decodes a record's value, waiting out passing failures. So unless ctx has
// ended, an error rejects the record. A null value holds no rows.
func Await(ctx context.Context, d Decoder, value []byte, o table.Options) ([]*table.Batch, error) {
	for pause := 10 * time.Millisecond; value != nil; pause = min(2*pause, 5*time.Second) {
		if batches, err := d.Decode(ctx, value, o); !errors.Is(err, ErrUnavailable) {
			return batches, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, nil
}
