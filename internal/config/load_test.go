package config

import (
	"encoding/binary"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const needRun = NeedLabel | NeedKafka | NeedInput

func mustParse(t *testing.T, yaml string, o Options) *Config {
	t.Helper()
	c, err := Parse("job.yaml", []byte(yaml), o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestDefaults(t *testing.T) {
	got := mustParse(t, "{name: n, kafka: {brokers: h:1, input: in}, data: {label: y}, kernels: auto}", Options{Need: needRun | NeedScore})
	equal(t, got, &Config{
		Name: "n",
		Kafka: Kafka{
			Brokers: []string{"h:1"}, Input: "in", Format: Arrow, Group: "n", CreateTopics: true,
			Models: "n.models", State: "n.state", Rejects: "n.rejects", Work: "n.work",
			SessionTimeout: 6 * time.Second, OnLostOffset: Fail, MaxRejectShare: 0.5,
		},
		Data:    Data{Labels: []string{"y"}, Task: Auto, Warmup: 4096},
		Labels:  Labels{Format: Arrow, MaxWaiting: 10_000_000},
		History: History{MaxKeys: 5_000_000, Topic: "n.history"},
		MKL:     MKL{Loss: Auto, Huber: 1.345, Norm: 1, Penalty: Group},
		Publish: Publish{Every: 5 * time.Second, History: 16, Gate: true},
		Score:   Score{Input: "n.requests", Output: "n.scores", Format: Arrow, Group: "n.score"},
	})
}

func TestKeysReachTheirFields(t *testing.T) {
	got := mustParse(t, `
kafka:
  brokers: a:1, b:2
  input: in
  format: json
  create_topics: no
  models: m
  state: s
  rejects: r
  session_timeout: 1m
  on_lost_offset: earliest
  max_reject_share: 1
  tls: {ca_file: ca, cert_file: cert, key_file: key, server_name: sn}
  sasl: {mechanism: SCRAM-SHA-256, username: U, password_file: pf}
data:
  label: y
  task: classification
  classes: [u, v]
  class_weights: [1, 2.5]
  features: [a, b, c]
  weight: w
  ignore: id
  categorical: [a]
  text: [b]
  warmup: 010
  decimal: ","
  date_order: dmy
kernels:
  - &base {type: gaussian, columns: [a], bandwidth: 2, approx: rff, features: 8_192}
  - {<<: *base, type: matern, nu: 2.5, name: M, requires: gaussian_1}
  - {type: polynomial, degree: 3}
  - {type: linear, approx: rff, features: 9}
mkl: {loss: hinge, lambda: 1e-5, half_life: none, batch: 64}
publish: {every: 10ms, history: 3, gate: false}
score: {input: in, output: out, group: sg, keep: [id], explain: true, interval: 0.9, threshold: 0.25}
http: {listen: ":0", predict: true, token_file: tf}
`, Options{Need: needRun | NeedScore})
	equal(t, got, &Config{
		Kafka: Kafka{
			Brokers: []string{"a:1", "b:2"}, Input: "in", Format: JSON, Group: "s", Models: "m", State: "s", Rejects: "r", Work: "s.work",
			SessionTimeout: time.Minute, OnLostOffset: Earliest, MaxRejectShare: 1,
			TLS: TLS{true, "ca", "cert", "key", "sn"}, SASL: SASL{Mechanism: ScramSHA256, Username: "U", PasswordFile: "pf"},
		},
		Data: Data{
			Labels: []string{"y"}, Task: Classification, Classes: []string{"u", "v"}, ClassWeights: []float64{1, 2.5},
			Features: []string{"a", "b", "c"}, Weight: "w", Ignore: []string{"id"},
			Categorical: []string{"a"}, Text: []string{"b"}, Warmup: 10, Decimal: ",", DateOrder: DMY,
		},
		Kernels: []Kernel{
			{Name: "gaussian_1", Type: Gaussian, Columns: []string{"a"}, Bandwidth: 2, Approx: RFF, Features: 8192},
			{Name: "M", Type: Matern, Columns: []string{"a"}, Bandwidth: 2, Nu: 2.5, Approx: RFF, Features: 8192, Requires: []string{"gaussian_1"}},
			{Name: "polynomial_3", Type: Polynomial, Degree: 3, Approx: Nystrom, Features: 256},
			{Name: "linear_4", Type: Linear},
		},
		MKL:     MKL{Loss: Hinge, Huber: 1.345, Lambda: 1e-5, Norm: 1, Penalty: Group, HalfLife: math.Inf(1), Batch: 64},
		Publish: Publish{Every: 10 * time.Millisecond, History: 3},
		Score:   Score{"in", "out", JSON, "sg", []string{"id"}, false, Asks{true, 0.9, 0.25}},
		Labels:  Labels{Format: JSON, MaxWaiting: 1e7},
		History: History{MaxKeys: 5e6},
		HTTP:    HTTP{":0", true, "tf"},
	})
	equal(t, mustParse(t, "data: {class_weights: balanced}", Options{}).Data.Balanced, true)
	equal(t, mustParse(t, "mkl: {loss: huber, huber_threshold: 2, penalty: trace}", Options{}).MKL,
		MKL{Loss: Huber, Huber: 2, Norm: 1, Penalty: Trace})
	for _, inf := range []string{"inf", ".inf", ".Inf", `"INF"`} {
		equal(t, mustParse(t, "mkl.norm: "+inf, Options{}).MKL.Norm, math.Inf(1))
	}
}

func TestNamesKeepTheirSpelling(t *testing.T) {
	names := []string{"010", "1.10", "yes", "True", "1e3", "0x1F", "null", "2024-01-02", "Sepal.Length", "driver’s age"}
	c := mustParse(t, "data: {label: 1.50, classes: ["+strings.Join(names, ", ")+"], ignore: \"a,\u00a0“b”\"}", Options{})
	equal(t, c.Data.Classes, names)
	equal(t, c.Data.Labels, []string{"1.50"})
	equal(t, c.Data.Ignore, []string{"a,\u00a0“b”"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "name: n\ndata:\n  label: Größe\n  ignore: [a, b]\n"
	wide := func(order binary.AppendByteOrder) string {
		var b []byte
		for _, u := range utf16.Encode([]rune("\ufeff" + clean)) {
			b = order.AppendUint16(b, u)
		}
		return string(b)
	}
	for name, yaml := range map[string]string{
		"BOM":            "\ufeff" + clean,
		"UTF-16LE":       wide(binary.LittleEndian),
		"UTF-16BE":       wide(binary.BigEndian),
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(clean, "\n", "\r"),
		"idle tabs":      strings.ReplaceAll(clean, "\n", "\t\n\t\n\t# “note”\n"),
		"document marks": "---\n" + clean + "---\n",
		"capitals":       strings.Replace(clean, "data", "Data", 1),
		"empty keys":     clean + "  weight:\n  decimal: ''\nhttp:\nkernels: null",
		"JSON":           "{\n\t\"name\": \"n\",\n\t\"data\": {\"label\": \"Größe\", \"ignore\": [\"a\", \"b\"]}\n}",
		"circular merge": strings.Replace(clean, "data:", "data: &d\n  <<: *d", 1),
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, mustParse(t, yaml, Options{}), mustParse(t, clean, Options{}))
		})
	}
}

func TestFlags(t *testing.T) {
	t.Setenv("ETASTREAM_DATA_LABEL", "env")
	c := mustParse(t, "data: {label: file, ignore: [a]}", Options{Label: "price, net", Task: Regression, Ignore: []string{"a", "b"}})
	equal(t, c.Data, Data{Labels: []string{"price, net"}, Task: Regression, Ignore: []string{"a", "b"}, Warmup: 4096})

	_, err := Load("", Options{Label: "y", Task: "ranking", Ignore: []string{"y"}})
	wantError(t, err, `--task: data.task: want "auto" or`)
	wantError(t, err, `--ignore: data.ignore: column "y" is also in data.label`)
}

func TestUnreadableFile(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent.yaml")} {
		_, err := Load(path, Options{})
		if _, ok := errors.AsType[*Error](err); !ok {
			t.Errorf("got %T, want *Error", err)
		}
		wantError(t, err, path+": cannot read the config")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("name: n\nkafka: {brokers: [a:1], tls: {enabled: true}}\ndata: &d {<<: *d, label: [a, b]}")
	f.Add("kernels:\n  - &k {type: matern, requires: [matern_2]}\n  - *k\nmkl: {norm: .inf}")
	f.Fuzz(func(t *testing.T, yaml string) {
		c, err := Parse("job.yaml", []byte(yaml), Options{})
		e, failed := errors.AsType[*Error](err)
		if failed == (c != nil) {
			t.Fatalf("got config %v and error %v", c, err)
		}
		if failed && strings.Count(e.Error(), "\n") != len(e.Problems)-1 {
			t.Fatalf("not one line per problem: %q", e)
		}
	})
}
