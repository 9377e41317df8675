package config

import (
	"log/slog"
	"strings"
	"testing"
)

func parseLogged(t *testing.T, yaml string, env map[string]string) (*Config, string) {
	t.Helper()
	for name, val := range env {
		t.Setenv(envPrefix+name, val)
	}
	var log strings.Builder
	c := mustParse(t, yaml, Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
	return c, log.String()
}

func TestEnvironmentOverrides(t *testing.T) {
	c, log := parseLogged(t, "kafka: {brokers: old:1, input: in}\nkernels: [{type: linear}]", map[string]string{
		"KAFKA_BROKERS": "a:1, b:2", "KAFKA_INPUT": "", "KAFKA_TLS_CA_FILE": "ca", "KAFKA_SASL_PASSWORD": "hunter2",
		"DATA_CLASSES": "010,1.10", "DATA_DECIMAL": ",", "KERNELS": "auto", "MKL_LAMBDA": "1e-5",
	})
	equal(t, c.Kafka.Brokers, []string{"a:1", "b:2"})
	equal(t, c.Kafka.Input, "in")
	equal(t, c.Kafka.TLS, TLS{Enabled: true, CAFile: "ca"})
	equal(t, c.Data.Classes, []string{"010", "1.10"})
	equal(t, c.Data.Decimal, ",")
	equal(t, c.Kernels, nil)
	equal(t, c.MKL.Lambda, 1e-5)
	equal(t, strings.Count(log, "overridden"), 7)
	if !strings.Contains(log, "key=mkl.lambda value=1e-5") || strings.Contains(log, "hunter2") {
		t.Errorf("want values logged and secrets not:\n%s", log)
	}
}

func TestEveryKeyHasItsOwnVariable(t *testing.T) {
	for _, k := range jobKeys(&Config{}) {
		t.Run(k.path, func(t *testing.T) {
			t.Setenv(envName(k.path), "?")
			var keys []string
			l := newLoader("job.yaml", nil)
			l.read(nil, Options{})
			for path := range l.given {
				keys = append(keys, path)
			}
			for _, p := range l.problems {
				equal(t, p.Source, envName(k.path))
				keys = append(keys, p.Key)
			}
			equal(t, keys, []string{k.path})
		})
	}
}

func TestUnknownVariables(t *testing.T) {
	c, log := parseLogged(t, "kafka: {input: in}", map[string]string{
		"KAFKA": "x", "KAFKA_SASL_PASWORD": "hunter2", "HTTP_PORT": "9464",
		"TEST_BROKERS": "x", "SERVICE_HOST": "x", "SERVICE_PORT_HTTP": "1",
		"PORT": "tcp://x:1", "KAFKA_PORT_9092_TCP_ADDR": "x",
	})
	equal(t, c.Kafka.Input, "in")
	equal(t, strings.Count(log, "level=WARN"), 3)
	if !strings.Contains(log, "did_you_mean=ETASTREAM_KAFKA_SASL_PASSWORD") || strings.Contains(log, "hunter2") {
		t.Errorf("want a suggestion and no value:\n%s", log)
	}
}
