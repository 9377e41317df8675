package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxDecompressed caps one batch, which a few kilobytes could otherwise inflate to gigabytes.
	maxDecompressed = 128 << 20
	// maxRecords caps one answer, since a record of 7 bytes takes about 250 once parsed.
	maxRecords = 1 << 20
)

var (
	errTooLarge  = fmt.Errorf("it decompresses to more than the limit of %d MiB", maxDecompressed>>20)
	errTooMany   = fmt.Errorf("it holds more than the limit of %d records", maxRecords)
	errMalformed = errors.New("its records are malformed")
	errBudget    = errors.New("the answer is full")
)

// budgeted decompresses batches until their total passes a budget.
type budgeted struct {
	kgo.Decompressor
	left int
	err  error // why the last batch was refused
}

func (b *budgeted) Decompress(src []byte, codec kgo.CompressionCodecType) (out []byte, err error) {
	if b.left <= 0 {
		return nil, errBudget
	}
	out, b.err = b.Decompressor.Decompress(src, codec)
	if errors.Is(b.err, kgo.ErrMaxDecompress) {
		b.err = errTooLarge
	} else if b.err != nil {
		b.err = fmt.Errorf("decompress: %w", b.err)
	}
	b.left -= len(out)
	return out, b.err
}

// decode returns the committed records from offset on. It reports a bad batch
// only if it can make no progress, so that what precedes one is delivered first.
func decode(p *kmsg.FetchResponseTopicPartition, offset int64, budget int, codecs kgo.Decompressor) (Fetched, error) {
	first, span := usableBatches(p.RecordBatches, offset)
	if first == nil {
		return Fetched{Next: offset, End: p.LastStableOffset}, nil
	}
	out, err := parse(span, p, offset, budgeted{Decompressor: codecs, left: budget})
	switch {
	case out.Next > offset:
		return out, nil
	case !first.intact():
		// The damage may be the network's, and the header cannot say how much to skip.
		return Fetched{}, errors.New("the record batch fails its checksum")
	case len(span) == 0:
		err = errTooMany
	}
	return Fetched{}, permanent(&BadBatchError{Offset: max(offset, first.base()), Next: first.next(), Err: cmp.Or(err, errMalformed)})
}

// parse reads whole batches up to the first that it cannot, and says why it stopped.
func parse(span []byte, p *kmsg.FetchResponseTopicPartition, offset int64, codecs budgeted) (Fetched, error) {
	raw := kmsg.FetchResponseTopicPartition{RecordBatches: span, AbortedTransactions: p.AbortedTransactions}
	// franz-go passes silently over the malformed records of a batch, so those that
	// it decodes are counted against each header.
	sound, short := 0, false
	count := func(m kgo.FetchBatchMetrics) {
		if b := cutBatch(span[sound:]); !short && (b.legacy() || m.NumRecords == b.count()) {
			sound += len(b)
		} else {
			short = true
		}
	}
	opts := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	parsed, next := kgo.ProcessFetchPartition(opts, &raw, &codecs, count)
	if short {
		stop := max(offset, batch(span[sound:]).base())
		next = min(next, stop)
		parsed.Records = slices.DeleteFunc(parsed.Records, func(r *kgo.Record) bool { return r.Offset >= stop })
	}
	return Fetched{Records: convert(parsed.Records), Next: next, End: p.LastStableOffset}, cmp.Or(codecs.err, parsed.Err)
}

func convert(in []*kgo.Record) []Record {
	out := make([]Record, len(in))
	for i, r := range in {
		out[i] = Record{Offset: r.Offset, Epoch: r.LeaderEpoch + 1, Time: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			out[i].Headers = append(out[i].Headers, Header(h))
		}
	}
	return out
}

// usableBatches returns the first batch that reaches offset, and the whole batches
// from that one on that stay within maxRecords. A broker may cut the last one short.
func usableBatches(data []byte, offset int64) (first batch, span []byte) {
	start, end, records := 0, 0, 0
	for b := cutBatch(data); b != nil; b = cutBatch(data[end:]) {
		if first == nil && b.next() <= offset {
			start, end = end+len(b), end+len(b)
			continue
		}
		if first == nil {
			first = b
		}
		if records += b.count(); records > maxRecords {
			break
		}
		end += len(b)
	}
	return first, data[start:end]
}

// batch is a whole record batch, or a message in the formats before Kafka 0.11.
type batch []byte

// Positions in a batch's header.
const (
	lengthAt, epochAt, magicAt, crcAt, attributesAt = 8, 12, 16, 17, 21
	lastDeltaAt, countAt                            = 23, 57
)

// cutBatch returns nil if data does not start with a whole batch.
func cutBatch(data []byte) batch {
	if len(data) <= magicAt {
		return nil
	}
	size := epochAt + int64(binary.BigEndian.Uint32(data[lengthAt:]))
	if size <= magicAt || size > int64(len(data)) {
		return nil
	}
	return data[:size]
}

func (b batch) legacy() bool { return b[magicAt] < 2 || len(b) < batchOverhead }
func (b batch) base() int64  { return int64(binary.BigEndian.Uint64(b)) }

func (b batch) next() int64 {
	if b.legacy() {
		return b.base() + 1
	}
	return b.base() + int64(binary.BigEndian.Uint32(b[lastDeltaAt:])) + 1
}

func (b batch) count() int {
	if b.legacy() {
		return 1
	}
	return int(min(binary.BigEndian.Uint32(b[countAt:]), maxRecords+1))
}

func (b batch) intact() bool {
	if b.legacy() {
		return crc32.ChecksumIEEE(b[magicAt:]) == binary.BigEndian.Uint32(b[epochAt:])
	}
	return crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli)) == binary.BigEndian.Uint32(b[crcAt:])
}
