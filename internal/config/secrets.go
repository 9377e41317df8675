package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/etastream/etastream/internal/codec/charset"
)

// Load reads the certificate files. It returns nil when TLS is off.
func (t TLS) Load() (*tls.Config, error) {
	if !t.Enabled {
		return nil, nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CAFile != "" {
		pem, err := readFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("kafka.tls.ca_file: %w", err)
		}
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("kafka.tls.ca_file: %s holds no PEM certificate; convert a JKS or PKCS #12 store to PEM", t.CAFile)
		}
	}
	if t.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("kafka.tls.cert_file %s with key_file %s: %w", t.CertFile, t.KeyFile, err)
		}
		c.Certificates = []tls.Certificate{cert}
	}
	return c, nil
}

// Password returns ETASTREAM_KAFKA_SASL_PASSWORD, or else the content of
// PasswordFile. Having neither is an error, unless SASL is off.
func (s SASL) Password() (string, error) {
	password, err := secret(passwordPath, s.PasswordFile)
	if err == nil && password == "" && s.Mechanism != "" {
		err = fmt.Errorf("kafka.sasl has no password: set %s or %s_file", envName(passwordPath), passwordPath)
	}
	return password, err
}

// Token returns ETASTREAM_HTTP_TOKEN, or else the content of TokenFile, or ""
// if neither is set.
func (h HTTP) Token() (string, error) { return secret(tokenPath, h.TokenFile) }

// secret drops the byte order mark and final line ends that editors add to a
// file. An empty file is an error, so that a failed mount cannot turn
// authentication off.
func secret(path, file string) (string, error) {
	if s := os.Getenv(envName(path)); s != "" || file == "" {
		return s, nil
	}
	data, err := readFile(file)
	if err == nil {
		data, err = charset.Narrow(data)
	}
	if err != nil {
		return "", fmt.Errorf("%s_file: %w", path, err)
	}
	s := strings.TrimRight(string(data), "\r\n")
	if s == "" {
		return "", fmt.Errorf("%s_file: %s is empty", path, file)
	}
	return s, nil
}
