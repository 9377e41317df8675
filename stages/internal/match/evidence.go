package match

import (
	"math"
	"slices"

	"github.com/etastream/etastream/stages/internal/event"
)

// dozens is the number of labels that may fail to come by chance: the odds are e^-32.
const dozens = 32

// rate is the share of positives, which are the labels other than the default, among the last events learned.
type rate struct{ Events, Positives float64 }

func (r *rate) note(positive bool) {
	const memory = 2048 // positives
	r.Events++
	if positive {
		r.Positives++
	}
	if r.Positives > memory {
		r.Events, r.Positives = r.Events/2, r.Positives/2
	}
}

// expected returns how many positives so many events would have. Where the rate is known from
// fewer events than that, it returns less: it is minus the logarithm of the chance of none.
func (j *join) expected(events float64) float64 {
	seen := j.Rate.Events + float64(j.events.Open()) - float64(len(j.Doubt.Events))
	return (j.Rate.Positives + float64(j.heldPositives)) * math.Log1p(events/max(seen, 1))
}

// credit is the share of a limit that one label makes up for: a dozen of the dozens. So labels
// that come at less than a twelfth of their rate count as none.
const credit = 3.0 / 8

// drought follows the labels as they come. While they do not, no deadline is taken, so that not
// even the last events before an outage are learned without theirs.
type drought struct {
	Lacking float64 // the positives that the events should have had, less a credit for each label
	Since   float64 // the time when it began
	Misses  int     // labels since then that found no waiting event
	Longest float64 // of those that have ended, in seconds, as between nightly batches

	First  int64   // the first event since the last label
	Excess float64 // what those have lacked beyond the most that Lacking holds
}

// excuse takes back the positives that were expected of an event, unless a label has made up for them.
func (d *drought) excuse(n int64, expected float64) {
	if n < d.First {
		return
	}
	d.Lacking = max(d.Lacking-max(expected-d.Excess, 0), 0)
	d.Excess = max(d.Excess-expected, 0)
}

func (j *join) inDrought() bool { return j.Drought.Lacking >= j.Doubt.limit()/2 }

// expect notes an event.
func (p *progress) expect() {
	d := &p.Drought
	if !p.inDrought() {
		d.Since, d.Misses = p.Clock.Now, 0
	}
	lacking := d.Lacking + p.expected(1)
	d.Lacking = min(lacking, 2*p.Doubt.limit())
	d.Excess += lacking - d.Lacking
}

func (j *join) noteArrival(l label, what arrival) {
	d := &j.Drought
	if l.Origin.Partition != event.Own {
		j.Arrivals.note(what)
	}
	if what == late || what == stranger {
		d.Misses++
		return
	}
	dry := j.inDrought()
	d.First, d.Excess = j.events.Next(), 0
	d.Lacking = max(d.Lacking-credit*j.Doubt.limit(), 0)
	if dry && !j.inDrought() {
		d.Longest = max(d.Longest, j.Clock.Now-d.Since)
	}
}

// Accept takes the labels' present rate for the right one, as an operator has said so many times.
func (s *Stage) Accept(times int64) (changed bool) {
	if times == s.Accepted {
		return false
	}
	s.Accepted = times
	s.Watermark.accept()
	s.Rate, s.Drought = rate{}, drought{Longest: s.Drought.Longest}
	doubted := s.Doubt.Events
	if (doubter{&s.join}).everMatched() {
		s.Doubt = doubt{}
		for _, n := range slices.DeleteFunc(doubted, s.events.isClosed) {
			s.expire(n)
		}
	}
	return true
}
