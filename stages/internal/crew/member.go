package crew

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etastream/etastream/internal/kafka"
)

// Member is a helper's side. It answers roll calls however busy its worker is. Its methods are for one goroutine.
type Member struct {
	id      string
	hand    atomic.Pointer[Hand]
	seat    atomic.Pointer[Seat] // of a term that has begun, until it is taken
	leave   context.CancelFunc
	running sync.WaitGroup

	// These are the listener's.
	term *term
	call string // the last that was heard
}

// Enlist returns one that waits for the topic, which it leaves to the leader to create.
func Enlist(ctx context.Context, client *kafka.Client, topic string, log *slog.Logger) *Member {
	m := &Member{id: newID()}
	listening, leave := context.WithCancel(ctx)
	m.leave = leave
	m.running.Go(func() {
		for warned := false; ; {
			b, err := openBoard(listening, client, topic)
			if err == nil {
				err = b.listen(listening, func(n notice) error { return m.hear(ctx, b, n) })
			}
			m.term.close("a worker has left")
			if !warned && listening.Err() == nil && !errors.Is(err, kafka.ErrNoTopic) {
				warned = true
				log.Warn("kafka.work cannot be used, so this worker stands by", "cause", err)
			}
			if !kafka.Sleep(listening, 500*time.Millisecond) {
				return
			}
		}
	})
	return m
}

func (m *Member) hear(ctx context.Context, b *board, n notice) error {
	m.term.hear(n)
	switch {
	case n.Charter != nil && n.Charter.fits():
		rank := slices.Index(n.Charter.Members, m.id)
		if rank > 0 && (m.term == nil || m.term.id != n.Term) {
			m.term = startTerm(ctx, b, n.Term, n.Charter, rank)
			m.seat.Store(&m.term.Seat)
		}
	case n.Call != "" && n.Hand == nil:
		if n.First && n.Call != m.call {
			m.term.close("another worker leads")
		}
		m.call = n.Call
		if hand := m.hand.Load(); hand != nil {
			ctx, cancel := context.WithTimeout(ctx, callLasts)
			defer cancel()
			answer := m.term.end()
			answer.Call, answer.Hand = n.Call, hand
			return b.post(ctx, answer)
		}
	}
	return nil
}

func (c *charter) fits() bool {
	return len(c.Offsets) == len(c.Members) && len(c.Owners) == Shelves && slices.Min(c.Owners) == 0 && slices.Max(c.Owners) < len(c.Members)
}

// Offer sets what it answers.
func (m *Member) Offer(h Hand) {
	h.ID = m.id
	m.hand.Store(&h)
}

// Seat returns its place in a new term, or nil.
func (m *Member) Seat() *Seat { return m.seat.Swap(nil) }

// Close ends its term. It works on nil.
func (m *Member) Close() {
	if m != nil {
		m.leave()
		m.running.Wait()
	}
}
