package codec

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/table"
)

const (
	avroSchema  = `{"type": "record", "name": "Row", "fields": [{"name": "x", "type": "long"}, {"name": "name", "type": ["null", "string"]}]}`
	protoSchema = `syntax = "proto3"; message Row { int64 x = 1; optional string name = 2; }`
)

// cluster has a topic of each format, and a registry that can be away.
type cluster struct {
	topics map[string]*Topic
	ids    map[string]int
	url    string
	away   atomic.Bool
}

func newCluster(t testing.TB, schemas map[string]sr.Schema) *cluster {
	registry, c := srfake.New(), &cluster{topics: map[string]*Topic{}, ids: map[string]int{}}
	t.Cleanup(registry.Close)
	c.url = registry.URL()
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		away := c.away.Load()
		if away {
			http.Error(w, "restarting", http.StatusServiceUnavailable)
		}
		return away
	})
	for _, format := range []string{config.Arrow, config.JSON, config.Avro, config.Protobuf} {
		c.topics[format] = must(NewTopic(format, config.Schemas{Registry: config.Registry{URL: registry.URL()}}, slog.New(slog.DiscardHandler)))
		if schema, ok := schemas[format]; ok {
			id, _, err := registry.RegisterSchema(format, schema)
			c.ids[format] = must(id, err)
		}
	}
	return c
}

func usualCluster(t *testing.T) *cluster {
	return newCluster(t, map[string]sr.Schema{config.Avro: {Schema: avroSchema}, config.Protobuf: {Schema: protoSchema, Type: sr.TypeProtobuf}})
}

func (c *cluster) frame(format string, bare []byte) []byte {
	var indexes []int
	if format == config.Protobuf {
		indexes = []int{0}
	}
	return append(must(new(sr.ConfluentHeader).AppendEncode(nil, c.ids[format], indexes)), bare...)
}

func bareRow(format string, x int64, name string) []byte {
	switch format {
	case config.Avro:
		return must(avro.MustParse(avroSchema).Encode(map[string]any{"x": x, "name": name}))
	case config.Protobuf:
		return protowire.AppendString(append(protowire.AppendVarint([]byte{0x08}, uint64(x)), 0x12), name)
	}
	b := must(table.NewBatch(table.Numbers("x", []float64{float64(x)}), table.Cells("name", []table.Cell{{Kind: table.String, Str: name}})))
	return must(Writer(format).Encode(b))
}

func (c *cluster) row(format string, x int64, name string) []byte {
	if _, framed := c.ids[format]; framed {
		return c.frame(format, bareRow(format, x, name))
	}
	return bareRow(format, x, name)
}

func read(t *testing.T, topic *Topic, message []byte, o table.Options) ([]*table.Batch, error) {
	batches, _, err := topic.Read(t.Context(), Record{Value: message}, o)
	return batches, err
}

// TestEveryFormat is the contract of a Decoder.
func TestEveryFormat(t *testing.T) {
	c := usualCluster(t)
	for format, topic := range c.topics {
		t.Run(format, func(t *testing.T) {
			message := c.row(format, 7, "é")
			batches, err := read(t, topic, message, using("name"))
			expect(t, "name: 'é'", batches, err)
			for _, data := range [][]byte{{}, []byte("hello world"), message[:len(message)-len(message)/8-2]} {
				if batches, err := topic.decoder.Decode(t.Context(), data, table.Options{}); batches != nil || err == nil || errors.Is(err, ErrUnavailable) {
					t.Errorf("%.30q is not rejected whole: %d batches, and the error %v", data, len(batches), err)
				}
			}
			for other := range c.topics {
				if _, err := read(t, topic, c.row(other, 7, "é"), table.Options{}); other != format && (!strings.Contains(fmt.Sprint(err), "kafka.format") || !strings.Contains(fmt.Sprint(err), other)) {
					t.Errorf("a message in %s gives %v, which does not say what to set", other, err)
				}
			}
			if got, err := Guess(t.Context(), Record{Value: message}, config.Schemas{}); (err == nil) != (c.ids[format] == 0) || err == nil && got != format {
				t.Errorf("without a registry it is taken for %q, with the error %v", got, err)
			}
			batches, err = read(t, topic, message, table.Options{})
			clear(message) // the batches must not alias it
			expect(t, "x: 7; name: 'é'", batches, err)
		})
	}
}

func TestAHeaderNamesTheSchemaByItsGUID(t *testing.T) {
	c := usualCluster(t)
	guid := uuid.MustParse(must(must(sr.NewClient(sr.URLs(c.url))).SchemaByVersion(t.Context(), config.Avro, 1)).GUID)
	batches, _, err := c.topics[config.Avro].Read(t.Context(), Record{Value: bareRow(config.Avro, 7, "é"), Schema: "\x01" + string(guid[:])}, table.Options{})
	expect(t, "x: 7; name: 'é'", batches, err)
}

func TestARunEndsBeforeAMessageThatIsNotOneGoodRow(t *testing.T) {
	c, when := usualCluster(t), time.Date(2024, 1, 5, 10, 30, 0, 0, time.UTC)
	for _, format := range []string{config.JSON, config.Avro, config.Protobuf} {
		for _, last := range [][]byte{nil, []byte(`{"x": 3, "late": 1, "name": `), []byte(`{"x": 3} {"late": 4}`)} {
			values := [][]byte{c.row(format, 1, "a"), c.row(format, 0, "b"), last, c.row(format, 5, "c")}
			b := c.topics[format].Run(t.Context(), len(values), func(i int) Record {
				return Record{Offset: int64(10 + 2*i), Key: []byte{byte('k' * i)}, Value: values[i], Time: when}
			}, table.Options{}.Naming(KeyColumn, TimestampColumn))
			expect(t, "x: 1 0; name: 'a' 'b'; $key: '0x00' 'k'; $timestamp: 2024-01-05T10:30:00Z 2024-01-05T10:30:00Z", []*table.Batch{b}, nil)
			if b.Place(1) != "offset 12" {
				t.Errorf("the second row is at %s", b.Place(1))
			}
		}
	}
}

func TestARegistryThatIsAwayRejectsNothing(t *testing.T) {
	c := usualCluster(t)
	topic, message := c.topics[config.Avro], c.row(config.Avro, 7, "a")
	c.away.Store(true)
	ended, end := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer end()
	if _, _, err := topic.Read(ended, Record{Value: message}, table.Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the wait ends with %v", err)
	}
	go func() {
		for topic.Trouble() == "" {
			time.Sleep(time.Millisecond)
		}
		c.away.Store(false)
	}()
	batches, err := read(t, topic, message, table.Options{})
	if expect(t, "x: 7; name: 'a'", batches, err); topic.Trouble() != "" {
		t.Errorf("it is still in trouble: %s", topic.Trouble())
	}
	batches, err = read(t, topic, []byte{0, 0, 0, 1, 0, 2}, table.Options{})
	expect(t, "!the registry has no schema 256", batches, err)
}

func TestSchemaFilesReadBareAndFramedMessages(t *testing.T) {
	c := usualCluster(t)
	for format, file := range map[string][2]string{config.Avro: {"row.avsc", avroSchema}, config.Protobuf: {"row.proto", protoSchema}} {
		path := filepath.Join(t.TempDir(), file[0])
		must(0, os.WriteFile(path, []byte(file[1]), 0o600))
		topic := must(NewTopic(format, config.Schemas{File: path}, nil))
		for _, message := range [][]byte{bareRow(format, 0, "zero"), c.row(format, 0, "zero")} {
			batches, err := read(t, topic, message, table.Options{})
			expect(t, "x: 0; name: 'zero'", batches, err)
		}
		batches, err := read(t, topic, bareRow(config.JSON, 1, "a"), table.Options{})
		expect(t, "!set kafka.format: json", batches, err)
	}
	path := filepath.Join(t.TempDir(), "two.proto")
	must(0, os.WriteFile(path, []byte(protoSchema+" message Other { int32 y = 9; }"), 0o600))
	_, err := NewTopic(config.Protobuf, config.Schemas{File: path}, nil)
	expect(t, "!set kafka.message to one of its messages: Row, Other", nil, err)
	batches, err := read(t, must(NewTopic(config.Protobuf, config.Schemas{File: path, Message: "Other"}, nil)), bareRow(config.Protobuf, 1, "a"), table.Options{})
	expect(t, "!it has none of its fields", batches, err)
}

func TestAProtobufMessageKeepsNothingOfTheLast(t *testing.T) {
	c := usualCluster(t)
	full := c.row(config.Protobuf, 7, "a")
	for range 10 { // a message is not always reused
		batches, err := read(t, c.topics[config.Protobuf], full, table.Options{})
		expect(t, "x: 7; name: 'a'", batches, err)
		batches, err = read(t, c.topics[config.Protobuf], full[:len(full)-3], table.Options{})
		expect(t, "x: 7; name: _", batches, err)
	}
}

func TestEnvelopesOfKafkaConnect(t *testing.T) {
	lines := strings.Split(string(must(os.ReadFile("testdata/connect/envelopes.jsonl"))), "\n")
	const row = `price: -12.34; rate: 1.234; paid: 2024-01-05T10:30:00.25Z; made: 2024-01-05T10:30:00.000001Z; at: 3723; note: _; tags: ["a" "b"]; fees.card: 0.5; shop.opened: 2024-01-05T00:00:00Z`
	topic := usualCluster(t).topics[config.JSON]
	for _, c := range []struct {
		envelope string
		line     int
		want     string
	}{
		{table.Connect, 0, row}, {table.Connect, 1, row}, {table.Debezium, 2, row}, {table.Debezium, 3, ""},
		{table.Debezium, 0, "!kafka.envelope"}, {table.Connect, 4, "!kafka.envelope"},
	} {
		batches, skipped, err := topic.Read(t.Context(), Record{Value: []byte(lines[c.line])}, table.Options{Envelope: c.envelope, Enveloped: true})
		if expect(t, c.want, batches, err); (skipped == 1) != (c.want == "") {
			t.Errorf("%d changes of line %d are skipped", skipped, c.line)
		}
	}
	o := using("price")
	o.Envelope = table.Debezium
	batches, _, err := readAll(pipe(strings.Join(lines[2:], "\n")+`{"price": 1}`), o)
	expect(t, "price: -12.34 -12.34 1", batches, err)
}
