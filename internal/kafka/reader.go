package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Reader fetches for cursors on any topics, with one request at a time to each broker.
// So a quota slows them all alike, and no cursor holds up another.
type Reader struct {
	client *Client
	conns  *kgo.Client
	life   context.Context
	end    context.CancelFunc

	mu    sync.Mutex
	lanes map[int32]*lane // by broker
}

type lane struct {
	turns   chan *turn
	cursors map[*Cursor]bool
}

// turn is an ask that waits for records.
type turn struct {
	ask
	until time.Time
	done  chan struct{}
}

// ReadWait is how long a cursor waits for a record.
const ReadWait = 500 * time.Millisecond

// NewReader returns a reader, which must be closed.
func (c *Client) NewReader() *Reader {
	r := &Reader{client: c, lanes: map[int32]*lane{}}
	r.conns, _ = c.dial() // the same options have served before
	r.life, r.end = context.WithCancel(c.life)
	return r
}

// Close ends its connections.
func (r *Reader) Close() {
	r.end()
	r.conns.Close()
}

// enter moves a cursor to a broker's lane, or with a negative id to none.
func (r *Reader) enter(c *Cursor, broker int32) *lane {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.lanes {
		delete(l.cursors, c)
	}
	if broker < 0 {
		return nil
	}
	if r.lanes[broker] == nil {
		r.lanes[broker] = &lane{make(chan *turn, 1024), map[*Cursor]bool{}}
		go r.serve(r.lanes[broker])
	}
	r.lanes[broker].cursors[c] = true
	return r.lanes[broker]
}

// serve keeps those that got nothing at the front. It lets the broker wait only when all
// of the lane's cursors are asking, since one that came later would have to wait too.
func (r *Reader) serve(l *lane) {
	var turns []*turn
	for pause := time.Duration(0); ; {
		var again <-chan time.Time
		if len(turns) > 0 {
			again = time.After(pause)
		}
		select {
		case <-r.life.Done():
			return
		case t := <-l.turns:
			turns = append(turns, t)
		case <-again:
		}
		for len(l.turns) > 0 {
			turns = append(turns, <-l.turns)
		}
		r.mu.Lock()
		wait := time.Duration(0)
		if pause = 50 * time.Millisecond; len(turns) >= len(l.cursors) {
			wait, pause = max(time.Until(turns[0].until), 0), time.Millisecond
		}
		r.mu.Unlock()
		var asks []*ask
		for _, t := range turns {
			asks = append(asks, &t.ask)
		}
		fetchAll(r.life, r.conns, wait, asks...)
		served := slices.ContainsFunc(asks, func(a *ask) bool { return a.answer != nil && len(a.answer.RecordBatches) > 0 })
		turns = slices.DeleteFunc(turns, func(t *turn) bool {
			if t.err == nil && (t.answer == nil || len(t.answer.RecordBatches) == 0) {
				crowded := t.answer == nil || served && t.offset < t.answer.LastStableOffset
				if crowded {
					pause = 0
				}
				if crowded || time.Until(t.until) > time.Millisecond {
					return false
				}
			}
			close(t.done)
			return true
		})
	}
}
