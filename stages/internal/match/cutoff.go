package match

import (
	"errors"
	"slices"

	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/ledger"
)

// An export that ends at one moment lacks the slower labels of its last events. Learning those
// events would make delays look shorter, and the default more common.

// byChance is the most labels that the end of a file with all its labels seems to hide.
// It is expected to hide one, and more than x with the odds e^-x.
const byChance = 8

var errCutOff = errors.New("the input ends before the slower outcomes of the events around this label's, so none of them is learned")

// cutOff drops the last events of a file, from where its end hides their labels.
func (p *progress) cutOff() {
	first := p.events.Next()
	file, filed := p.Watermark.find(event.Filed)
	switch {
	case p.spec.Delay:
		const harmless = 0.005
		p.takeLabels(never)
		first = p.firstHidden(p.Timing.Latest, 1, min(byChance, harmless*float64(p.events.Next())))
	case p.spec.Default != nil && filed:
		perEvent := float64(p.Totals.Delays.total()) / float64(max(p.events.Next(), 1))
		// Of a file that has the events too, the watermark holds only the clock.
		end := max(p.Watermark.Filed, slices.Max(p.Watermark.Partitions[file].Recent.Times))
		first = p.firstHidden(end, perEvent, byChance)
	}
	if first == p.events.Next() {
		return
	}
	p.takeLabels(never)
	dropped := 0
	for n := range p.events.All() {
		if n < first || p.events.State(n) >= ledger.Closed {
			continue
		}
		if p.events.State(n) == held {
			p.refuse(p.takeBack(n), closed, errCutOff)
		}
		p.drop(n, p.Clock.Now)
		dropped++
	}
	p.log.Warn("the last events are not learned, since the input ends before their slower labels", "events", dropped)
}

// firstHidden returns the event by which more than the allowed labels lie beyond some time, given
// how many an event gets. That shows both in the delays so far and in events that are still waiting.
func (p *progress) firstHidden(end, perEvent, allowed float64) int64 {
	longer := p.Totals.Delays.survival()
	var expected, unlabelled float64
	for n, entry := range p.events.All() {
		state := p.events.State(n)
		if state >= ledger.Closed {
			continue
		}
		hidden := perEvent * longer(end-headOf(entry).time)
		expected += hidden
		if state == waiting && hidden > 0 {
			unlabelled++
		}
		if min(expected, unlabelled) > allowed {
			return n
		}
	}
	return p.events.Next()
}
