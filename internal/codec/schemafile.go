package codec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/etastream/etastream/internal/codec/avro"
	"github.com/etastream/etastream/internal/codec/protobuf"
	"github.com/etastream/etastream/internal/codec/registry"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/table"
)

// With a schema's file, messages may be bare, and framed ones are taken to name that schema.

func fromProtoFile(s config.Schemas) (gatherFunc, error) {
	own, err := protobuf.Load(s.File, s.Message)
	if errors.Is(err, protobuf.ErrNoMessage) {
		return nil, fmt.Errorf("set %s.message to %w", s.Section(), err)
	} else if err != nil {
		return nil, err
	}
	var bareErr error
	if rivals := own.Rivals(); s.Unset && len(rivals) > 0 {
		bareErr = fmt.Errorf("a bare label does not tell its type: set labels.message to one of %s, %s", own.Name(), strings.Join(rivals, ", "))
	}
	return func(_ context.Context, rows *table.Gatherer, message []byte) error {
		_, rest, err := registry.Unframe(message)
		switch bare := err != nil; { // no field's tag is 0 or 1
		case bare && bareErr != nil:
			return bareErr
		case bare:
			return own.Gather(rows, message)
		}
		t, rest, err := typeOf(rest, own, s)
		if err != nil {
			return err
		}
		return t.Gather(rows, rest)
	}, nil
}

// typeOf returns the type that a message's indexes name, if the config allows it, and the bytes that follow.
func typeOf(message []byte, own protobuf.Type, s config.Schemas) (t protobuf.Type, rest []byte, err error) {
	types, rest, err := own.File().Named(message)
	switch {
	case errors.Is(err, protobuf.ErrNoType):
		return t, nil, fmt.Errorf("%w: %s.schema_file must have the producer's messages, in their order", err, s.Section())
	case err != nil:
		return t, nil, err
	case !s.Mixed && !s.AnyMessage && slices.Contains(types, own):
		return own, rest, nil
	}
	t, err = protobuf.Only(types, rest)
	if err == nil && t != own && !s.AnyMessage {
		err = fmt.Errorf("its indexes name the type %s, and %s.message is %s", t.Name(), s.Section(), own.Name())
	}
	return t, rest, err
}

// framing is how a topic's Avro messages start. One message cannot tell, since zeros and nulls look like a prefix.
type framing int32

const (
	unsettled framing = iota
	allBare
	allFramed
	mixedFraming
)

const (
	strayShare = 10 // a few stray messages do not make a topic mixed: up to one for so many others
	mostIDs    = 8  // that one schema could have at a topic's start, from several registries or versions
	enough     = 32 // messages settle a topic even if each can be read both ways
)

type avroFile struct {
	schema  *avro.Schema
	start   *Sample
	settled atomic.Int32
}

func fromAvroFile(path string, start *Sample) (gatherFunc, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	schema, err := avro.Compile(registry.Schema{Text: text})
	return (&avroFile{schema: schema, start: start}).gather, err
}

func (f *avroFile) gather(ctx context.Context, rows *table.Gatherer, message []byte) error {
	_, rest, err := registry.Unframe(message)
	if err != nil {
		return f.schema.Gather(rows, message)
	}
	switch topic, err := f.framing(ctx, message); {
	case err != nil:
		return err
	case topic == allFramed:
		return f.schema.Gather(rows, rest)
	case topic == mixedFraming && f.schema.Fits(message) && f.schema.Fits(rest):
		return errors.New("the message fits its schema both with Confluent's prefix and without, and the topic has both kinds: have its producers agree")
	}
	err = f.schema.Gather(rows, message)
	if errors.Is(err, avro.ErrMisfit) && f.schema.Fits(rest) {
		return f.schema.Gather(rows, rest)
	}
	return err
}

// framing judges by the topic's start, and not by what has been read, so that each run finds the same.
func (f *avroFile) framing(ctx context.Context, message []byte) (framing, error) {
	if settled := framing(f.settled.Load()); settled != unsettled {
		return settled, nil
	}
	if *f.start == nil {
		return judge(f.count([]Record{{Value: message}})), nil
	}
	records, err := (*f.start)(ctx)
	if err != nil {
		return unsettled, sampleError{err}
	}
	bare, framed := f.count(records)
	if bare+framed == 0 && len(records) < enough {
		return judge(f.count([]Record{{Value: message}})), nil
	}
	f.settled.Store(int32(judge(bare, framed)))
	return judge(bare, framed), nil
}

// count counts the records that can be read in only one way. The others are bare if their ids are too many to be ids.
func (f *avroFile) count(records []Record) (bare, framed int) {
	ids := map[registry.ID]bool{}
	for _, r := range records {
		id, rest, err := registry.Unframe(r.framed())
		asBare := r.Schema == "" && f.schema.Fits(r.Value)
		asFramed := err == nil && f.schema.Fits(rest)
		switch {
		case asBare && (!asFramed || id.IsZero()):
			bare++
		case asFramed && !asBare:
			framed++
		case asFramed:
			ids[id] = true
		}
	}
	if len(ids) > mostIDs {
		bare += len(ids)
	}
	return bare, framed
}

func judge(bare, framed int) framing {
	switch {
	case bare*strayShare <= framed:
		return allFramed
	case framed*strayShare <= bare:
		return allBare
	}
	return mixedFraming
}

// sampleError is the brokers' failure, and is waited out as the registry's is.
type sampleError struct{ cause error }

func (e sampleError) Error() string {
	return "the topic's first messages, which show its framing, cannot be read: " + e.cause.Error()
}

func (sampleError) Is(target error) bool { return target == ErrUnavailable }

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(table.TextReader(file))
	if err != nil {
		return "", err
	}
	if i := table.IndexInvalid(text); i >= 0 {
		return "", fmt.Errorf("line %d: %w", bytes.Count(text[:i], []byte("\n"))+1, table.ErrEncoding)
	}
	return string(text), nil
}
