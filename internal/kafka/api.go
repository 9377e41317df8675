// Package kafka is a small Kafka client that retries transient faults.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"time"
)

var errPending = errors.New("kafka: not implemented yet")
var ErrNoTopic = errors.New("the topic does not exist")

type Config struct {
	Brokers  []string
	TLS      *tls.Config
	SASL     SASL
	Patience time.Duration
	Log      *slog.Logger
}
type SASL struct{ Mechanism, Username, Password string }
type Client struct{}
type Record struct {
	Offset     int64
	Key, Value []byte
	Headers    []Header
}
type Header struct {
	Key   string
	Value []byte
}
type FetchOptions struct {
	Wait     time.Duration
	MaxBytes int
}
type Fetched struct {
	Records   []Record
	Next, End int64
}
type OutOfRangeError struct{ Offset, Start, End int64 }
type BadBatchError struct {
	Offset, Next int64
	Err          error
}
type TopicSpec struct {
	Name       string
	Partitions int
	Compacted  bool
}
type GroupConfig struct {
	Group, Topic   string
	SessionTimeout time.Duration
}
type Group struct{}
type Assignment struct {
	Partitions []int
	Total      int
	Err        error
}

func (*OutOfRangeError) Error() string { return "offset out of range" }
func (*BadBatchError) Error() string   { return "bad batch" }
func (r Record) Header(key string) string {
	for _, h := range r.Headers {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}
func Connect(ctx context.Context, cfg Config) (*Client, error) { return nil, errPending }
func (c *Client) Close()                                       {}
func (c *Client) Produce(ctx context.Context, topic string, partition int, records ...Record) (last int64, err error) {
	return 0, errPending
}
func (c *Client) Fetch(ctx context.Context, topic string, partition int, offset int64, opt FetchOptions) (Fetched, error) {
	return Fetched{}, errPending
}
func (c *Client) Partitions(ctx context.Context, topic string) (int, error) { return 0, errPending }
func (c *Client) Offsets(ctx context.Context, topic string, partition int) (start, end int64, err error) {
	return 0, 0, errPending
}
func (c *Client) CreateTopic(ctx context.Context, spec TopicSpec) error { return errPending }
func (c *Client) CheckCompacted(ctx context.Context, topic string) (warnings []string, err error) {
	return nil, errPending
}
func (c *Client) Join(ctx context.Context, cfg GroupConfig) (*Group, error) { return nil, errPending }
func (c *Client) Committed(ctx context.Context, group, topic string) (map[int]int64, error) {
	return nil, errPending
}
func (g *Group) Assignments() <-chan Assignment                          { return nil }
func (g *Group) Commit(ctx context.Context, offsets map[int]int64) error { return errPending }
func (g *Group) Close()                                                  {}
