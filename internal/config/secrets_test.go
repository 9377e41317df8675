package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSecrets(t *testing.T) {
	file := tempFile(t, "\ufeff pass word \r\n")
	equal(t, must(SASL{Mechanism: Plain, PasswordFile: file}.Password()), " pass word ")
	equal(t, must(SASL{}.Password()), "")
	equal(t, must(HTTP{}.Token()), "")

	_, err := SASL{Mechanism: Plain}.Password()
	wantError(t, err, "set ETASTREAM_KAFKA_SASL_PASSWORD")
	_, err = HTTP{TokenFile: tempFile(t, "\n")}.Token()
	wantError(t, err, "is empty")
	_, err = HTTP{TokenFile: file + ".absent"}.Token()
	wantError(t, err, "http.token_file: open")

	t.Setenv("ETASTREAM_KAFKA_SASL_PASSWORD", "p")
	t.Setenv("ETASTREAM_HTTP_TOKEN", "t")
	equal(t, must(SASL{Mechanism: Plain, PasswordFile: file}.Password()), "p")
	equal(t, must(HTTP{TokenFile: file}.Token()), "t")
}

func TestMutualTLS(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{DNSNames: []string{"broker"}, NotAfter: time.Now().Add(time.Hour)}
	pemFile := func(kind string, der []byte) string {
		return tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	certFile := pemFile("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))
	keyFile := pemFile("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
	client := must(TLS{true, certFile, certFile, keyFile, "broker"}.Load())

	a, b := net.Pipe()
	defer a.Close()
	served := make(chan error, 1)
	go func() {
		defer b.Close()
		served <- tls.Server(b, &tls.Config{
			Certificates: client.Certificates, ClientCAs: client.RootCAs,
			ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
		}).Handshake()
	}()
	if err := tls.Client(a, client).Handshake(); err != nil {
		t.Fatal(err)
	}
	equal(t, <-served, nil)

	equal(t, must(TLS{}.Load()), nil)
	_, err := TLS{Enabled: true, CAFile: keyFile}.Load()
	wantError(t, err, "holds no PEM certificate")
	_, err = TLS{Enabled: true, CertFile: keyFile, KeyFile: certFile}.Load()
	wantError(t, err, "kafka.tls.cert_file")
}
