package event

import "github.com/etastream/etastream/internal/num/packed"

// Recall is the values that some new features would have had, for the events from one on.
type Recall struct {
	Names  []string
	First  int64
	Values packed.Floats[float32] // event by event
}

// Of returns an event's, or nil if it has none.
func (r *Recall) Of(n int64) []float32 {
	at := int(n-r.First) * len(r.Names)
	if at < 0 || at >= len(r.Values) {
		return nil
	}
	return r.Values[at:][:len(r.Names)]
}
