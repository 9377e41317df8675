// Package crew lets the workers of a job with event time find each other, and pass work, over one topic.
//
// The leader calls the roll, and begins a term with those who answer. A term has fixed members, and
// starts from a checkpoint. Whatever goes wrong ends it, and the next starts from a checkpoint again.
// So nothing on the topic needs to last, and nothing but the leader's commit makes any work count.
package crew

import (
	"context"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/etastream/etastream/stages/internal/checkpoint"
)

// Address is a sender or receiver of work. From 0 up it is the holder of the worker with that rank.
type Address int

// The addresses that are no holder's.
const (
	Leader Address = -2 // has rank 0
	Keeper Address = -1 // of the history, has rank 1
)

// Rank returns that of the worker at the address.
func (a Address) Rank() int {
	if a < 0 {
		return int(a - Leader)
	}
	return int(a)
}

// Window is the most messages that may be under way from one address to another.
const Window = 8

// Seat is one worker's place in a term. It is safe for concurrent use.
type Seat struct {
	// Life ends with the term, and End ends that for all its members.
	Life context.Context
	End  context.CancelCauseFunc

	Rank   int
	Owners []int  // the rank of each shelf's holder
	Root   string // of the stream's checkpoint that the term starts from
	// Pipe returns the messages from one address to another, of which either is this worker's.
	Pipe func(from, to Address) chan []byte
}

// Ended says why a term is over.
type Ended struct {
	Why    string
	Failed bool // some work could not be done, so it may well end so again
}

func (e *Ended) Error() string { return e.Why }

// Fail ends the term for a fault.
func (s *Seat) Fail(err error) { s.End(&Ended{Why: err.Error(), Failed: true}) }

// Workers returns how many the term has.
func (s *Seat) Workers() int { return slices.Max(s.Owners) + 1 }

// Holder returns the address at which an event waits.
func (s *Seat) Holder(event int64) Address { return Address(s.Owners[event%int64(len(s.Owners))]) }

// Send does not wait for the message to arrive.
func (s *Seat) Send(from, to Address, message any) error {
	data, err := cbor.Marshal(message)
	if err != nil {
		return err
	}
	select {
	case s.Pipe(from, to) <- data:
		return nil
	case <-s.Life.Done():
		return context.Cause(s.Life)
	}
}

// Has reports whether a message is there.
func (s *Seat) Has(from, to Address) bool { return len(s.Pipe(from, to)) > 0 }

// Receive waits for the next message. Each comes once, in order.
func (s *Seat) Receive(from, to Address, into any) error {
	select {
	case data := <-s.Pipe(from, to):
		return checkpoint.Decode(data, into)
	case <-s.Life.Done():
		return context.Cause(s.Life)
	}
}
