// Package kafka is a small Kafka client that is safe for concurrent use.
//
// Every call retries transient faults, such as broker restarts, leader moves and
// timeouts, until its context ends or [Config.Patience] is spent. Errors name the
// topic, partition and offset, and wrap their cause.
//
// It speaks the protocol through kafka-go but routes requests itself. kafka-go's
// Reader delivers aborted records and hangs on empty batches, and its Transport
// answers from metadata that errors do not refresh, so that a dead broker or a
// wrong password shows as a missing topic.
//
// Importing this package replaces kafka-go's Fetch and Heartbeat messages for the
// whole process, so a library that runs inside other programs must not import it.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol/metadata"
)

const (
	defaultPatience = 2 * time.Minute
	// connectPatience is short because a fault at start-up is usually a wrong setting.
	connectPatience = 2 * time.Second
	// requestTimeout bounds one exchange, beyond any wait that it asks of the broker.
	requestTimeout = 30 * time.Second
)

// Config says how to reach a cluster.
type Config struct {
	Brokers  []string    // HOST:PORT of at least one broker
	TLS      *tls.Config // nil means plaintext
	SASL     SASL
	Patience time.Duration // how long a call goes on after its first fault; zero means 2 minutes
	Log      *slog.Logger  // nil discards
}

// Client talks to one cluster.
type Client struct {
	pool     *pool
	routes   routes
	patience time.Duration
	timeout  time.Duration
	log      *slog.Logger
	life     context.Context // ends at Close
	end      context.CancelFunc
}

// Connect checks that a broker answers, accepts the credentials and advertises an
// address that can be reached. Otherwise it gives the cause within seconds.
func Connect(ctx context.Context, cfg Config) (*Client, error) {
	if len(cfg.Brokers) == 0 {
		return nil, errors.New("connect to Kafka: no broker address is given")
	}
	for _, addr := range cfg.Brokers {
		if _, port, err := net.SplitHostPort(addr); err != nil || port == "" {
			return nil, fmt.Errorf("connect to Kafka: broker address %q is not HOST:PORT", addr)
		}
	}
	mechanism, err := cfg.SASL.mechanism()
	if err != nil {
		return nil, fmt.Errorf("connect to Kafka: %w", err)
	}
	c := &Client{
		pool:     &pool{dialer: dialer{tls: cfg.TLS, sasl: mechanism}},
		routes:   routes{seeds: slices.Clone(cfg.Brokers)},
		patience: cmp.Or(cfg.Patience, defaultPatience),
		log:      cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
	}
	c.timeout = min(requestTimeout, max(c.patience, connectPatience))
	c.life, c.end = context.WithCancel(context.Background())
	op := operation{what: "connect to Kafka", patience: min(c.patience, connectPatience), quiet: true}
	if err := c.retry(ctx, op, c.probe); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends all calls and connections. Close groups first, or the broker will
// notice that they have gone only after their session timeout.
func (c *Client) Close() {
	c.end()
	c.pool.close()
}

func (c *Client) probe(ctx context.Context) error {
	if err := c.probeAny(ctx, c.routes.seeds); err != nil {
		return err
	}
	if err := c.probeAny(ctx, c.routes.advertised()); err != nil {
		return fmt.Errorf("the cluster answers, but not at the addresses in its advertised.listeners: %w", err)
	}
	return nil
}

// probeAny asks all addresses at once, so that dead ones cost no time.
func (c *Client) probeAny(ctx context.Context, addrs []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(addrs))
	for _, addr := range addrs {
		go func() {
			_, err := c.metadataFrom(ctx, addr, &metadata.Request{TopicNames: []string{}})
			if hungUp(err) && !errors.As(err, new(dialError)) && c.pool.dialer.sasl == nil {
				err = fmt.Errorf("%w (the broker hung up after the greeting: it may require SASL)", err)
			}
			results <- err
		}()
	}
	var all error
	for range addrs {
		switch err := <-results; {
		case err == nil:
			return nil
		case all == nil:
			all = err
		default:
			all = fmt.Errorf("%w; %w", all, err)
		}
	}
	return all
}
