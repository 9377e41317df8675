package crew

import (
	"context"
	"crypto/rand"

	"github.com/fxamacker/cbor/v2"

	"github.com/etastream/etastream/internal/kafka"
)

// Topic describes a job's. Partition 0 is the board, which all workers read. The others are their
// inboxes, which they share if there are too few.
func Topic(name string) kafka.TopicSpec {
	return kafka.TopicSpec{Name: name, Partitions: 1 + Shelves, Fleeting: true}
}

// protocol is the key of the notices. Workers of a release with another do not hear each other.
const protocol = "etastream-crew-3"

// notice is a record on the board.
type notice struct {
	// Call names a roll call, or the one that Hand answers. First says that its leader is new.
	Call  string `cbor:",omitempty"`
	First bool   `cbor:",omitempty"`
	Hand  *Hand  `cbor:",omitempty"`

	// Term names one that begins or ends.
	Term    string   `cbor:",omitempty"`
	Charter *charter `cbor:",omitempty"`
	Ended   *Ended   `cbor:",omitempty"`
}

// Hand is what a worker says of itself.
type Hand struct {
	ID         string
	Partitions []int // that the consumer group has given it
	Shelves    []int // that it has in memory
	Leaving    bool  // it stays only until the leader has saved
}

// charter is what the members of a term must agree on.
type charter struct {
	Members []string // by rank
	Owners  []int
	Root    string
	Offsets []int64 // by rank, at which its inbox begins
}

// board is a connection to the topic.
type board struct {
	client     *kafka.Client
	topic      string
	partitions int
	start      int64
}

func newID() string { return rand.Text()[:12] }

// openBoard hears what is posted from now on.
func openBoard(ctx context.Context, client *kafka.Client, topic string) (b *board, err error) {
	b = &board{client: client, topic: topic}
	b.partitions, err = client.Partitions(ctx, topic)
	if err != nil {
		return nil, err
	}
	_, b.start, err = client.Offsets(ctx, topic, 0)
	return b, err
}

func (b *board) inbox(rank int) int {
	if b.partitions == 1 {
		return 0
	}
	return 1 + rank%(b.partitions-1)
}

func (b *board) post(ctx context.Context, n notice) error {
	data, err := cbor.Marshal(n)
	if err != nil {
		return err
	}
	_, err = b.client.Produce(ctx, b.topic, 0, kafka.Record{Key: []byte(protocol), Value: data})
	return err
}

// listen returns only with an error.
func (b *board) listen(ctx context.Context, hear func(notice) error) error {
	return b.read(ctx, 0, b.start, func(r kafka.Record) error {
		var n notice
		if string(r.Key) != protocol || cbor.Unmarshal(r.Value, &n) != nil {
			return nil //nolint:nilerr // not ours
		}
		return hear(n)
	})
}

// read follows a partition, and returns only with an error.
func (b *board) read(ctx context.Context, partition int, offset int64, take func(kafka.Record) error) error {
	reader := b.client.NewReader()
	defer reader.Close()
	cursor := &kafka.Cursor{Reader: reader, Topic: b.topic, Partition: partition, Offset: offset, MaxBytes: 8 << 20, SkipLost: true}
	defer cursor.Close()
	for {
		got, err := cursor.Next(ctx)
		switch {
		case err != nil:
			return err
		case got.Bad != nil:
			return got.Bad
		case got.Lost > 0:
			return got.Cause
		}
		for _, r := range got.Records {
			if err := take(r); err != nil {
				return err
			}
		}
	}
}
