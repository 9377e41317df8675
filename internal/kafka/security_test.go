package kafka

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etastream/etastream/internal/login"
	"github.com/etastream/etastream/internal/testkit/brokertest"
)

const password = "s3cret-word"

func as(mechanism, user, secret string) login.SASL {
	return login.SASL{Mechanism: mechanism, Username: user, Password: secret}
}

// identity is a self-signed certificate for 127.0.0.1, good for either end.
type identity struct {
	certs []tls.Certificate
	trust *x509.CertPool
}

func newIdentity(t *testing.T) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	leaf, err := x509.ParseCertificate(der)
	check(t, err)
	id := identity{[]tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, x509.NewCertPool()}
	id.trust.AddCert(leaf)
	return id
}

// listeners holds the addresses of brokers with each kind of security. The SASL
// one knows admin under every mechanism, and guest, who has no rights, under PLAIN.
type listeners struct{ plain, tls, mutual, sasl string }

func embeddedListeners(t *testing.T, id identity) (l listeners) {
	l.plain = brokertest.Addr(t)
	_, l.tls = fake(t, kfake.TLS(&tls.Config{Certificates: id.certs}))
	_, l.mutual = fake(t, kfake.TLS(&tls.Config{Certificates: id.certs, ClientCAs: id.trust, ClientAuth: tls.RequireAndVerifyClientCert}))
	_, l.sasl = fake(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "guest", password),
		kfake.Superuser("PLAIN", "admin", password), kfake.Superuser("SCRAM-SHA-256", "admin", password), kfake.Superuser("SCRAM-SHA-512", "admin", password))
	return l
}

func TestSecurity(t *testing.T) {
	t.Parallel()
	id, start := newIdentity(t), embeddedListeners
	if brokertest.External() {
		start = apacheListeners
	}
	l := start(t, id)
	trusting := &tls.Config{RootCAs: id.trust}
	to := func(addr string, tlsConfig *tls.Config, sasl login.SASL) Config {
		return Config{Brokers: []string{addr}, TLS: tlsConfig, SASL: sasl}
	}
	for name, cfg := range map[string]Config{
		"TLS":           to(l.tls, trusting, login.SASL{}),
		"mutual TLS":    to(l.mutual, &tls.Config{RootCAs: id.trust, Certificates: id.certs}, login.SASL{}),
		"PLAIN":         to(l.sasl, nil, as("plain", "admin", password)),
		"SCRAM-SHA-256": to(l.sasl, nil, as("scram-sha-256", "admin", password)),
		"SCRAM-SHA-512": to(l.sasl, nil, as("scram-sha-512", "admin", password)),
	} {
		t.Run(name, func(t *testing.T) {
			f := connect(t, cfg)
			check(t, f.CreateTopic(f.ctx, TopicSpec{Name: f.topic}))
			f.write("a")
			f.wantLog(0, 1, "0:a")
		})
	}
	for name, c := range map[string]struct {
		cfg   Config
		cause string
	}{
		"unknown authority":     {to(l.tls, &tls.Config{RootCAs: x509.NewCertPool()}, login.SASL{}), "unknown authority"},
		"wrong host name":       {to(l.tls, &tls.Config{RootCAs: id.trust, ServerName: "other"}, login.SASL{}), "match other"},
		"no client certificate": {to(l.mutual, trusting, login.SASL{}), "client certificate"},
		"plaintext to TLS":      {to(l.tls, nil, login.SASL{}), " TLS"},
		"TLS to plaintext":      {to(l.plain, trusting, login.SASL{}), "not use TLS"},
		"wrong PLAIN password":  {to(l.sasl, nil, as("plain", "admin", password+"x")), "password"},
		"wrong SCRAM password":  {to(l.sasl, nil, as("scram-sha-512", "admin", password+"x")), "password"},
		"unknown mechanism":     {to(l.sasl, nil, as("gssapi", "admin", password)), `"gssapi"`},
		"no login":              {to(l.sasl, nil, login.SASL{}), "require SASL"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, c.cfg, c.cause) })
	}
	t.Run("rights", func(t *testing.T) {
		testRights(t, to(l.sasl, nil, as("plain", "admin", password)), to(l.sasl, nil, as("plain", "guest", password)))
	})
}

func wantRefusal(t *testing.T, cfg Config, cause string) {
	t.Helper()
	logs := new(logBuffer)
	cfg.Log, cfg.Patience = slog.New(slog.NewTextHandler(logs, nil)), 100*time.Millisecond
	_, err := Connect(t.Context(), cfg)
	t.Log(err)
	wantError(t, err, cause)
	if strings.Contains(err.Error(), password) || logs.has(password) {
		t.Error("the password has leaked")
	}
}

func testRights(t *testing.T, adminConfig, guestConfig Config) {
	admin, guest := connect(t, adminConfig), connect(t, guestConfig)
	topic, missing := guest.topic, guest.topic+"-missing"
	check(t, admin.CreateTopic(admin.ctx, TopicSpec{Name: topic, Compacted: true}))
	if _, err := guest.Partitions(guest.ctx, topic); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a hidden topic gave %v", err)
	}

	allowTopics(admin, topic, kmsg.ACLOperationRead, kmsg.ACLOperationWrite)
	eventually(t, "the rights apply", func() bool {
		_, err := guest.Produce(guest.ctx, topic, 0, Record{Key: []byte("k"), Value: []byte("a")})
		return err == nil
	})
	guest.wantLog(0, 1, "0:a")
	check(t, guest.CreateTopic(guest.ctx, TopicSpec{Name: topic, Compacted: true}))
	wantError(t, guest.CreateTopic(guest.ctx, TopicSpec{Name: missing}), missing, "create the topic beforehand")
	if warnings, err := guest.CheckCompacted(guest.ctx, topic); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "DescribeConfigs") {
		t.Errorf("unreadable settings gave %q, %v", warnings, err)
	}
	if told, err := guest.CheckRights(guest.ctx, topic, Read, Write); !told || err != nil {
		t.Errorf("rights that it has gave %v, %v", told, err)
	}
	described := admin.topic
	check(t, admin.CreateTopic(admin.ctx, TopicSpec{Name: described}))
	allowTopics(admin, described, kmsg.ACLOperationDescribe)
	eventually(t, "the rights that it lacks are named", func() bool {
		_, err := guest.CheckRights(guest.ctx, described, Read, Write)
		return strings.Contains(fmt.Sprint(err), "[READ WRITE]")
	})
	wantError(t, guest.TryCreate(guest.ctx, TopicSpec{Name: missing}), "Create")
	wantError(t, guest.CheckGroup(guest.ctx, topic), "READ")
	check(t, admin.CheckGroup(admin.ctx, topic))
	if err := (<-guest.join(0).Assignments()).Err; !errors.Is(err, kerr.GroupAuthorizationFailed) {
		t.Errorf("a forbidden group gave %v", err)
	}
}

func TestWrongAddress(t *testing.T) {
	t.Parallel()
	dead := brokertest.FreeAddr(t)
	wantRefusal(t, Config{}, "no broker address")
	wantRefusal(t, Config{Brokers: []string{"localhost"}}, "HOST:PORT")
	wantRefusal(t, Config{Brokers: []string{dead}}, "connection refused")
	connect(t, Config{Brokers: []string{dead, brokertest.Addr(t)}})

	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	web.Config.ReadTimeout = 100 * time.Millisecond
	web.Start()
	defer web.Close()
	wantRefusal(t, Config{Brokers: []string{web.Listener.Addr().String()}}, "HTTP response")

	cluster, addr := fake(t)
	cluster.ControlKey(int16(kmsg.Metadata), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		advertised, _ := net.ResolveTCPAddr("tcp", dead)
		res := req.ResponseKind().(*kmsg.MetadataResponse)
		res.Brokers = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(advertised.Port)}}
		return res, nil, true
	})
	wantRefusal(t, Config{Brokers: []string{addr}}, "advertised.listeners")
}

func TestPrintedConfigHidesThePassword(t *testing.T) {
	cfg := Config{SASL: as("plain", "admin", password)}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v", cfg, cfg.SASL)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "config", cfg, "login", cfg.SASL)
	if strings.Contains(out.String(), password) || !strings.Contains(out.String(), "admin") {
		t.Errorf("printed %s", &out)
	}
}
