package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// SASL holds a login. Printing or logging it leaves out the password.
type SASL struct {
	Mechanism string // "" for none, plain, scram-sha-256 or scram-sha-512
	Username  string
	Password  string `json:"-"`
}

func (s SASL) String() string { return fmt.Sprintf("%s as %q", s.Mechanism, s.Username) }

// LogValue implements [slog.LogValuer].
func (s SASL) LogValue() slog.Value { return slog.StringValue(s.String()) }

func (s SASL) mechanism() (sasl.Mechanism, error) {
	var hash scram.Algorithm
	switch strings.ToLower(s.Mechanism) {
	case "":
		return nil, nil
	case "plain":
		return plain.Mechanism{Username: s.Username, Password: s.Password}, nil
	case "scram-sha-256":
		hash = scram.SHA256
	case "scram-sha-512":
		hash = scram.SHA512
	default:
		return nil, fmt.Errorf("SASL mechanism %q is not plain, scram-sha-256 or scram-sha-512", s.Mechanism)
	}
	m, err := scram.Mechanism(hash, s.Username, s.Password)
	if err != nil {
		// The library's error quotes the password.
		return nil, errors.New("the SASL username or password has a character that SCRAM forbids")
	}
	return m, nil
}

func authenticate(ctx context.Context, conn *protocol.Conn, m sasl.Mechanism) error {
	msg, err := conn.RoundTrip(&saslhandshake.Request{Mechanism: m.Name()})
	if err != nil {
		return hintIfHungUp(err, "it may not use SASL on this port")
	}
	if res := msg.(*saslhandshake.Response); res.ErrorCode != 0 {
		offer := "the broker does not use SASL on this port"
		if len(res.Mechanisms) > 0 {
			offer = "the broker offers " + strings.Join(res.Mechanisms, ", ")
		}
		return brokerError(res.ErrorCode, offer)
	}
	session, reply, err := m.Start(ctx)
	for done := false; err == nil && !done; {
		if msg, err = conn.RoundTrip(&saslauthenticate.Request{AuthBytes: reply}); err != nil {
			return hintIfHungUp(err, "the username or password may be wrong")
		}
		res := msg.(*saslauthenticate.Response)
		if res.ErrorCode != 0 {
			// The broker's own text is left out: a login module may echo what it was sent.
			return brokerError(res.ErrorCode, "check the username and password")
		}
		done, reply, err = session.Next(ctx, res.AuthBytes)
	}
	return permanent(err)
}
