package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/protocol"
)

// maxIdle is below the time after which brokers and load balancers drop a quiet connection.
const maxIdle = time.Minute

// pool lends each request a connection of its own. A broker serves a connection's
// requests in order, so a shared one would queue writes behind long polls.
type pool struct {
	dialer dialer

	mu     sync.Mutex
	idle   []idleConn // the most recently used last
	closed bool
}

type idleConn struct {
	*protocol.Conn
	addr  string
	since time.Time
}

// exchange sends one request to one broker and returns the response, of type R.
// hold is how long the request allows the broker to sit on it.
func exchange[R protocol.Message](ctx context.Context, c *Client, addr string, hold time.Duration, req protocol.Message) (res R, err error) {
	msg, err := c.pool.roundTrip(ctx, addr, hold+c.timeout, req)
	if err != nil {
		return res, fmt.Errorf("broker %s: %w", addr, err)
	}
	return msg.(R), nil
}

func (p *pool) roundTrip(ctx context.Context, addr string, timeout time.Duration, req protocol.Message) (msg protocol.Message, err error) {
	conn := p.take(addr)
	if conn == nil {
		if conn, err = p.dialer.dial(ctx, addr); err != nil {
			return nil, err
		}
	}
	_ = conn.SetDeadline(time.Now().Add(timeout)) // fails only once closed, which RoundTrip reports
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	msg, err = conn.RoundTrip(req)
	switch cancelled := !stop(); {
	case cancelled:
	case err == nil:
		p.put(addr, conn)
	default:
		conn.Close()
		// After a restart all of a broker's connections are dead, and each would cost a retry.
		p.discard(func(c idleConn) bool { return c.addr == addr })
	}
	return msg, err
}

func (p *pool) take(addr string) *protocol.Conn {
	p.discard(func(c idleConn) bool { return time.Since(c.since) > maxIdle })
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.addr == addr {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c.Conn
		}
	}
	return nil
}

func (p *pool) put(addr string, conn *protocol.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		conn.Close()
		return
	}
	p.idle = append(p.idle, idleConn{conn, addr, time.Now()})
}

func (p *pool) discard(match func(idleConn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c idleConn) bool {
		if !match(c) {
			return false
		}
		c.Close()
		return true
	})
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.discard(func(idleConn) bool { return true })
}
