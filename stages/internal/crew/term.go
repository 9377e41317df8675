package crew

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/etastream/etastream/internal/kafka"
)

// term is a seat whose pipes go through the topic.
type term struct {
	Seat
	id      string
	members []string
	board   *board
	running sync.WaitGroup

	mu    sync.Mutex
	pipes map[route]chan []byte
}

type route struct{ From, To Address }

// piece is the key of a record in an inbox. A write may be repeated, in pieces of another size.
type piece struct {
	_        struct{} `cbor:",toarray"`
	Term     string
	From, To Address
	Serial   int // of its message on that route
	At, Of   int // bytes of the message
}

// heard is an end that needs no telling.
type heard struct{ *Ended }

func (h heard) Unwrap() error { return h.Ended }

func startTerm(ctx context.Context, b *board, id string, c *charter, rank int) *term {
	t := &term{id: id, members: c.Members, board: b, pipes: map[route]chan []byte{}}
	t.Seat = Seat{Rank: rank, Owners: c.Owners, Root: c.Root, Pipe: t.pipe}
	t.Life, t.End = context.WithCancelCause(ctx)
	t.running.Go(func() {
		t.Fail(b.read(t.Life, b.inbox(rank), c.Offsets[rank], t.sorter()))
		t.tell(ctx)
	})
	return t
}

// hear ends the term if a notice does.
func (t *term) hear(n notice) {
	switch {
	case t == nil:
	case n.Ended != nil && n.Term == t.id:
		t.End(heard{n.Ended})
	case n.Charter != nil && n.Term != t.id:
		t.End(&Ended{Why: "another worker leads"})
	}
}

// end returns the notice of an end that this worker has made, or else an empty one.
func (t *term) end() notice {
	if t == nil {
		return notice{}
	}
	ended, own := context.Cause(t.Life).(*Ended) //nolint:errorlint // one that was heard is wrapped
	if !own {
		return notice{}
	}
	return notice{Term: t.id, Ended: ended}
}

// tell tries only briefly. The leader also learns of a helper's end at the next roll call.
func (t *term) tell(ctx context.Context) {
	if end := t.end(); end.Ended != nil {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_ = t.board.post(ctx, end)
	}
}

// close returns once the others have been told.
func (t *term) close(why string) {
	if t != nil {
		t.End(&Ended{Why: why})
		t.running.Wait()
	}
}

func (t *term) pipe(from, to Address) chan []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := route{from, to}
	if t.pipes[r] == nil {
		messages := make(chan []byte, Window)
		t.pipes[r] = messages
		if to.Rank() != t.Rank {
			go func() { t.Fail(t.carry(r, messages)) }()
		}
	}
	return t.pipes[r]
}

// carry writes a route's messages, and returns only with an error.
func (t *term) carry(r route, messages <-chan []byte) error {
	for serial := 0; ; serial++ {
		select {
		case <-t.Life.Done():
			return t.Life.Err()
		case data := <-messages:
			if err := t.write(piece{Term: t.id, From: r.From, To: r.To, Serial: serial, Of: len(data)}, data); err != nil {
				return err
			}
		}
	}
}

func (t *term) write(p piece, data []byte) error {
	b := t.board
	return b.client.Fitting(b.topic, func(room int) error {
		var records []kafka.Record
		for p.At = 0; p.At < len(data); p.At += room {
			key, err := cbor.Marshal(p)
			if err != nil {
				return err
			}
			records = append(records, kafka.Record{Key: key, Value: data[p.At:min(p.At+room, len(data))]})
		}
		_, err := b.client.Produce(t.Life, b.topic, b.inbox(p.To.Rank()), records...)
		return err
	})
}

// sorter returns a function that puts this worker's records together, and into their pipes.
func (t *term) sorter() func(kafka.Record) error {
	arriving := map[route]*assembly{}
	return func(record kafka.Record) error {
		var p piece
		if cbor.Unmarshal(record.Key, &p) != nil || p.Term != t.id || p.To.Rank() != t.Rank {
			return nil //nolint:nilerr // it is for another
		}
		r := route{p.From, p.To}
		if arriving[r] == nil {
			arriving[r] = &assembly{}
		}
		whole, err := arriving[r].add(p, record.Value)
		if err != nil {
			return fmt.Errorf("topic %s, offset %d: %w", t.board.topic, record.Offset, err)
		}
		if whole == nil {
			return nil
		}
		select {
		case t.pipe(p.From, p.To) <- whole:
			return nil
		case <-t.Life.Done():
			return t.Life.Err()
		}
	}
}

// assembly is the message that is arriving on a route.
type assembly struct {
	serial int
	data   []byte
}

// add returns the message once it is whole.
func (a *assembly) add(p piece, value []byte) (whole []byte, err error) {
	switch {
	case p.Serial < a.serial:
		return nil, nil
	case p.Serial > a.serial || p.At > len(a.data) || p.At < 0:
		return nil, errors.New("a record before this one is missing")
	case len(value) == p.Of:
		a.data = value
	default:
		a.data = append(a.data, value[min(len(a.data)-p.At, len(value)):]...)
	}
	if len(a.data) < p.Of {
		return nil, nil
	}
	whole = a.data
	*a = assembly{serial: a.serial + 1}
	return whole, nil
}
