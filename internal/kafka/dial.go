package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/sasl"
)

const (
	clientID    = "etastream"
	dialTimeout = 5 * time.Second
)

// dialError is a failure to set up a connection, as opposed to one in its use.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

type dialer struct {
	tls  *tls.Config
	sasl sasl.Mechanism
}

// dial returns a connection that is ready for requests.
func (d dialer) dial(ctx context.Context, addr string) (*protocol.Conn, error) {
	deadline := time.Now().Add(dialTimeout)
	raw, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, dialError{err}
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	_ = raw.SetDeadline(deadline) // fails only once closed, which the next read reports
	conn, err := d.setUp(ctx, raw, addr)
	if err != nil {
		raw.Close()
		return nil, dialError{explainTLS(err)}
	}
	return conn, nil
}

func (d dialer) setUp(ctx context.Context, raw net.Conn, addr string) (*protocol.Conn, error) {
	hint := "it may require TLS"
	if d.tls != nil {
		cfg := d.tls.Clone()
		if cfg.ServerName == "" {
			cfg.ServerName, _, _ = net.SplitHostPort(addr)
		}
		secure := tls.Client(raw, cfg)
		if err := secure.Handshake(); err != nil {
			return nil, fmt.Errorf("TLS handshake: %w", hintIfHungUp(err, "it may not use TLS on this port"))
		}
		// Under TLS 1.3 a client learns only on its first read that it was refused.
		raw, hint = secure, "it may require a client certificate that it trusts"
	}
	conn := protocol.NewConn(raw, clientID)
	if err := negotiate(conn); err != nil {
		return nil, hintIfHungUp(err, hint)
	}
	if d.sasl != nil {
		if err := authenticate(ctx, conn, d.sasl); err != nil {
			return nil, fmt.Errorf("SASL %s: %w", d.sasl.Name(), err)
		}
	}
	return conn, nil
}

// negotiate agrees on message versions. It looks at the first bytes of the answer
// itself, because kafka-go would allocate whatever another protocol's bytes spell.
func negotiate(conn *protocol.Conn) error {
	if err := protocol.WriteRequest(conn, 0, 0, clientID, &apiversions.Request{}); err != nil {
		return err
	}
	const tlsAlert, maxAnswer = 0x15, 1 << 16
	switch head, err := conn.Peek(4); {
	case err != nil:
		return err
	case head[0] == tlsAlert:
		return permanent(errors.New("the broker requires TLS, which is not configured"))
	case binary.BigEndian.Uint32(head) > maxAnswer:
		return permanent(fmt.Errorf("this is not a Kafka broker: its answer starts with %q", head))
	}
	_, msg, err := protocol.ReadResponse(conn, protocol.ApiVersions, 0)
	if err != nil {
		return err
	}
	res := msg.(*apiversions.Response)
	versions := make(map[protocol.ApiKey]int16, len(res.ApiKeys))
	for _, api := range res.ApiKeys {
		key := protocol.ApiKey(api.ApiKey)
		versions[key] = key.SelectVersion(api.MinVersion, api.MaxVersion)
	}
	conn.SetVersions(versions)
	return brokerError(res.ErrorCode, "")
}

// explainTLS marks the TLS failures that another attempt cannot mend.
func explainTLS(err error) error {
	var op *net.OpError
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return permanent(err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return permanent(fmt.Errorf("%w (the broker does not use TLS on this port)", err))
	case errors.As(err, &op) && op.Op == "remote error":
		return permanent(fmt.Errorf("%w (the broker refused the TLS session: check the client certificate)", err))
	}
	return err
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// hintIfHungUp adds the likely cause where a broker gives none. The error stays
// transient, since a broker that is restarting looks the same.
func hintIfHungUp(err error, hint string) error {
	if hungUp(err) || errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w (the broker gave no answer: %s)", err, hint)
	}
	return err
}
