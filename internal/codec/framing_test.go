package codec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/table"
)

func schemaFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAvroFramingIsSettledForTheTopic(t *testing.T) {
	path := schemaFile(t, "row.avsc", `{"type": "record", "name": "Row", "fields": [{"name": "a", "type": "long"}, {"name": "b", "type": "long"},
		{"name": "c", "type": "long"}, {"name": "d", "type": "long"}, {"name": "s", "type": "string"}]}`)
	both := prefixed(12, nil, []byte("BDFH\x02x"))
	bare, framed := []byte("\x02\x02\x02\x02\x00"), prefixed(12, nil, []byte("BDFH\x00"))
	var varied [][]byte // as bare rows, their column c counts up
	for c := range 20 {
		varied = append(varied, prefixed(2*c<<16|12, nil, []byte("BDFH\x02x")))
	}
	const asFramed, asBare = "a: 33; b: 34; c: 35; d: 36; s: 'x'", "a: 0; b: 0; c: 0; d: 0; s: 'BDFH\x02x'"
	for name, c := range map[string]struct {
		topic         [][]byte
		message, want string
	}{
		"framed":               {[][]byte{both, framed}, string(both), asFramed},
		"framed, with a stray": {append(slices.Repeat([][]byte{framed}, 20), bare), string(both), asFramed},
		"all fit both ways":    {slices.Repeat([][]byte{both}, 40), string(both), asFramed},
		"all fit, by many ids": {varied, string(both), asBare},
		"bare":                 {[][]byte{both, bare}, string(both), asBare},
		"mixed":                {[][]byte{bare, framed}, string(both), "!both with Confluent's prefix and without"},
		"mixed, and plain":     {[][]byte{bare, framed}, string(framed), "a: 33; b: 34; c: 35; d: 36; s: ''"},
		"framed, other schema": {[][]byte{framed}, "\x00\x00\x00\x00\x04ab", "!does not fit"},
	} {
		t.Run(name, func(t *testing.T) {
			topic, samples := must(NewTopic(config.Avro, config.Schemas{File: path}, nil)), 0
			topic.Start = func(context.Context) (records []Record, _ error) {
				if samples++; samples == 1 {
					return nil, errors.New("the broker is away")
				}
				for _, value := range c.topic {
					records = append(records, Record{Value: value})
				}
				return records, nil
			}
			if _, err := topic.decoder.Decode(t.Context(), []byte(c.message), table.Options{}); !errors.Is(err, ErrUnavailable) {
				t.Errorf("without the topic's start it gives %v", err)
			}
			for range 2 {
				batches, err := read(t, topic, []byte(c.message), table.Options{})
				expect(t, c.want, batches, err)
			}
			if samples != 2 {
				t.Errorf("the topic is sampled %d times", samples)
			}
		})
	}
}

func TestEventsAndLabelsAreReadAsTheirOwnMessages(t *testing.T) {
	const text = `syntax = "proto3"; message Order { int64 id = 1; int64 y = 2; } message Delivery { int64 y = 1; int64 id = 2; }`
	const order, delivery = "id: 1; y: 2", "y: 1; id: 2"
	path, bare := schemaFile(t, "two.proto", text), []byte{8, 1, 16, 2}
	fake := fakeRegistry(t)
	id := register(fake, "rows-value", sr.Schema{Schema: text, Type: sr.TypeProtobuf})
	inFile := config.Schemas{File: path, Message: "Order"}
	for _, c := range []struct {
		schemas        config.Schemas
		topic, message string
		events, labels [3]string // for a framed order, a framed delivery and a bare message
	}{
		{config.Schemas{Registry: config.Registry{URL: fake.URL()}}, "labels", "", [3]string{order, delivery, "!schema_file"}, [3]string{order, delivery, "!schema_file"}},
		{inFile, "labels", "", [3]string{order, "!kafka.message is Order", order}, [3]string{order, delivery, "!set labels.message to one of Order, Delivery"}},
		{inFile, "rows", "", [3]string{order, delivery, order}, [3]string{order, delivery, "!set labels.message"}},
		{inFile, "labels", "Delivery", [3]string{order, "!the type Delivery", order}, [3]string{"!labels.message is Delivery", delivery, delivery}},
		{inFile, "rows", "Delivery", [3]string{order, "!the type Delivery", order}, [3]string{"!the type Order", delivery, delivery}},
		{config.Schemas{File: schemaFile(t, "one.proto", `syntax = "proto3"; message Order { int64 id = 1; int64 y = 2; }`)}, "labels", "",
			[3]string{order, "!in their order", order}, [3]string{order, "!in their order", order}},
	} {
		var cfg config.Config
		cfg.Kafka.Input, cfg.Kafka.Schemas = "rows", c.schemas
		cfg.Labels.Input, cfg.Labels.Message = c.topic, c.message
		for i, message := range [][]byte{prefixed(id, []int{0}, bare), prefixed(id, []int{1}, bare), bare} {
			batches, err := read(t, must(NewTopic(config.Protobuf, cfg.EventSchemas(), nil)), message, table.Options{})
			expect(t, c.events[i], batches, err)
			batches, err = read(t, must(NewTopic(config.Protobuf, cfg.LabelSchemas(), nil)), message, table.Options{})
			expect(t, c.labels[i], batches, err)
		}
	}
}

func TestIndexesAreReadAsEachClientCountsThem(t *testing.T) {
	const nested = `message A { int64 a = 1; } message B { int64 b = 1; int64 more = 2; } }`
	const short = `syntax = "proto3"; message Outer { map<string, int64> m = 1; ` + nested
	const spelled = `syntax = "proto3"; message Outer { repeated .Outer.MEntry m = 1;
		message MEntry { option map_entry = true; string key = 1; int64 value = 2; } ` + nested
	for _, c := range []struct {
		text    string
		indexes []int
		bare    string
		want    string
	}{
		{short, []int{0, 0}, "\x08\x07", "a: 7"},                    // Java
		{short, []int{0, 1}, "\x08\x07\x10\x01", "b: 7; more: 1"},   // Java
		{short, []int{0, 2}, "\x08\x07", "b: 7; more: 0"},           // Go
		{short, []int{0, 1}, "\x08\x07", "!Outer.B as Java counts"}, // either
		{short, []int{0, 3}, "", "!name no type"},
		{short, []int{-1}, "", "!name no type"},
		{spelled, []int{0, 1}, "\x08\x07", "a: 7"},
		{spelled, []int{0}, "\x0a\x05\x0a\x01k\x10\x07", "m.k: 7"},
	} {
		fake := fakeRegistry(t)
		answering(fake, "/", 200, fmt.Sprintf(`{"schemaType": "PROTOBUF", "schema": %q}`, c.text))
		batches, err := readOld(t, registered(config.Protobuf, fake.URL()), Record{Value: prefixed(1, c.indexes, []byte(c.bare))})
		expect(t, c.want, batches, err)
	}
	for _, text := range []string{short, spelled} {
		topic := must(NewTopic(config.Protobuf, config.Schemas{File: schemaFile(t, "outer.proto", text), Message: "Outer.B"}, nil))
		for _, indexes := range [][]int{{0, 1}, {0, 2}} {
			batches, err := read(t, topic, prefixed(1, indexes, []byte{8, 7}), table.Options{})
			expect(t, "b: 7; more: 0", batches, err)
		}
	}
}

func TestImportsThatRegistriesTakeForGranted(t *testing.T) {
	var text strings.Builder
	text.WriteString(`syntax = "proto3";`)
	for folder, names := range map[string]string{
		"confluent":       "meta type/decimal types/decimal type/variant",
		"google/protobuf": "any api descriptor duration empty field_mask source_context struct timestamp type wrappers",
		"google/type":     "calendar_period color date datetime dayofweek decimal expr fraction interval latlng money month phone_number postal_address quaternion timeofday",
	} {
		for name := range strings.FieldsSeq(names) {
			fmt.Fprintf(&text, `import "%s/%s.proto";`, folder, name)
		}
	}
	text.WriteString(`option (confluent.file_meta).doc = "d";
	message Row {
		option (confluent.message_meta) = {rules: [{name: "n", doc: "d", expr: "this.x > 0", sql: "x > 0"}]};
		int64 x = 1 [(confluent.field_meta) = {tags: ["PII"], params: [{key: "k", value: "v"}], rules: [{name: "n"}]}];
		confluent.type.Variant v = 2;
		confluent.type.Decimal d = 3;
		enum E { option (confluent.enum_meta).doc = "d"; A = 0 [(confluent.enum_value_meta).doc = "d"]; }`)
	for _, end := range []string{"}", `repeated MEntry m = 4; message MEntry { option map_entry = true; string key = 1; int64 value = 2; } }`} {
		fake := fakeRegistry(t)
		answering(fake, "/", 200, fmt.Sprintf(`{"schemaType": "PROTOBUF", "schema": %q}`, text.String()+end))
		batches, err := read(t, registered(config.Protobuf, fake.URL()), prefixed(1, []int{0}, []byte{8, 7}), using("x"))
		expect(t, "x: 7", batches, err)
	}
}

func TestOtherRegistriesFramingsAreNamed(t *testing.T) {
	c := usualCluster(t)
	files := map[string]string{config.Avro: schemaFile(t, "row.avsc", avroSchema), config.Protobuf: schemaFile(t, "row.proto", protoSchema)}
	for prefix, want := range map[string]string{
		"\x03\x00sixteen bytes ID":             "!AWS Glue's framing",
		"\x03\x05sixteen bytes ID":             "!AWS Glue's framing",
		"\x00\x00\x00\x00\x00\x00\x00\x00\x07": "!apicurio.registry.as-confluent=true",
		"\x00\x00\x00\x00\x02\x05\x0a\x03Row":  "!send-indexes=true",
	} {
		for format, topic := range c.topics {
			r := Record{Value: append([]byte(prefix), bareRow(format, 7, "a")...)}
			batches, err := readOld(t, topic, r)
			expect(t, want, batches, err)
			_, err = Guess(t.Context(), r, config.Schemas{})
			expect(t, want, nil, err)
			if files[format] != "" {
				batches, err = readOld(t, must(NewTopic(format, config.Schemas{File: files[format]}, nil)), r)
				expect(t, want, batches, err)
			}
		}
	}
	for format, file := range files {
		r := Record{Value: bareRow(format, 7, "a"), Apicurio: true}
		batches, err := readOld(t, c.topics[format], r)
		expect(t, "!apicurio.registry.headers.enabled=false", batches, err)
		_, err = Guess(t.Context(), r, config.Schemas{})
		expect(t, "!Apicurio's headers", nil, err)
		batches, err = readOld(t, must(NewTopic(format, config.Schemas{File: file}, nil)), r)
		expect(t, "x: 7; name: 'a'", batches, err)
	}
	fake := fakeRegistry(t)
	answering(fake, "/apis/ccompat/v7/", 404, code(40403))
	batches, err := readOld(t, registered(config.Avro, fake.URL()+"/apis/ccompat/v7"), Record{Value: prefixed(9, nil, nil)})
	expect(t, "!use-id=contentId", batches, err)
	_, err = registered(config.Avro, fake.URL()+"/apis/registry/v3").decoder.Decode(t.Context(), prefixed(9, nil, nil), table.Options{})
	expect(t, "!ends in /apis/ccompat/v7", nil, err)
}
