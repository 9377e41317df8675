package stages

import "time"

// A backlog must be read as it was written, a little of every partition at a time.
// Read one by one, keyed partitions would look like drift.

// starvation is how long the others wait for a partition that has a backlog but
// delivers nothing, as when its leader is down.
const starvation = time.Second

func (f *feed) backlog() int64 { return min(f.end.Load(), f.limit) - f.offset }

// next returns the feed whose turn it is, with a current message, or nil if there
// is none to read from now.
func (s *source) next() *feed {
	var turn *feed
	for _, f := range s.feeds {
		if f.current == nil {
			select {
			case f.current = <-f.queue:
				f.memory.Release(f.current.size)
				f.starved = time.Time{}
			default:
			}
		}
		if (f.current != nil || f.expected()) && (turn == nil || f.pass < turn.pass) {
			turn = f
		}
	}
	if turn == nil || turn.current == nil {
		return nil
	}
	for _, f := range s.feeds { // an idle feed saves up no turns
		f.pass = max(f.pass, turn.pass)
	}
	return turn
}

func (f *feed) expected() bool {
	if f.backlog() <= 0 {
		return false
	}
	if f.starved.IsZero() {
		f.starved = time.Now()
	}
	return time.Since(f.starved) < starvation
}

// charge books a share of a message. Its price is the share of the backlog that it
// makes up, so all the backlogs run out together.
func (f *feed) charge(share float64) { f.pass += share / float64(max(f.backlog(), 1)) }

// drained reports whether there is nothing more to read for now.
func (s *source) drained() bool {
	for _, f := range s.feeds {
		if f.backlog() > 0 || f.current != nil {
			return false
		}
	}
	return true
}

// finished reports whether every feed has reached its limit.
func (s *source) finished() bool {
	for _, f := range s.feeds {
		if f.offset < f.limit || f.offset > f.end.Load() {
			return false
		}
	}
	return true
}
