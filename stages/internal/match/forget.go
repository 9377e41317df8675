package match

import (
	"math"
	"slices"

	"github.com/etastream/etastream/stages/internal/event"
)

// After a rewind, the input since is read again so that the join knows its ids and times. Nothing
// of it is learned, then or later, and none of its labels reaches the history.

// forgotten is what rewinds have taken out of learning.
type forgotten struct {
	Events []span
	Labels int64 // those below this number count no more, unless their event already has them
	// Thinning says that the last positive that fell due was forgotten. The defaults up to the
	// next one go with it, or its loss would be learned as a lower rate.
	Thinning bool
}

type span struct{ From, To int64 }

func (f *forgotten) has(n int64) bool {
	return slices.ContainsFunc(f.Events, func(s span) bool { return s.From <= n && n < s.To })
}

// going reports whether the input that is to be forgotten is being read.
func (f *forgotten) going() bool { return f.Labels == math.MaxInt64 }

// Forget runs a function that adds rows which are never to be learned.
func (s *Stage) Forget(add func() error) error {
	f := &s.Forgot
	f.Events = slices.DeleteFunc(f.Events, func(old span) bool { return old.To <= s.events.First() })
	f.Events = append(f.Events, span{s.events.Next(), math.MaxInt64})
	f.Labels = math.MaxInt64
	err := add()
	f.Events[len(f.Events)-1].To = s.events.Next()
	f.Labels = s.labels.Next()
	return err
}

// forgo takes a waiting event out of learning, with its label. A positive goes on to its deadline,
// where it shows that the events around it have not lost their labels.
func (j *join) forgo(n, number int64) {
	l := j.labels.get(number)
	j.labels.move(number, closed)
	if j.spec.Default != nil && j.spec.positive(l) {
		j.events.Move(n, forgone)
		return
	}
	j.drop(n, j.knownAt(n, l))
}

// drop closes an event that will never be learned.
func (j *join) drop(n int64, now float64) {
	j.Totals.Expired++
	j.events.Move(n, closed)
	j.emit(event.Dropped, n, now, nil)
}

// takeBack closes a held event's label, which the history then loses, and returns its number.
func (j *join) takeBack(n int64) int64 {
	number, l := j.unhold(n, closed)
	j.emit(event.Retracted, n, max(j.knownAt(n, l), j.events.head(n).place), j.value(n, l))
	return number
}
