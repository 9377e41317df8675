package schemas

// Join accounts for a job's events and labels. Each event is in one of the first five counts.
type Join struct {
	Waiting   int64 `json:"waiting"`
	Matched   int64 `json:"matched"`
	Defaulted int64 `json:"defaulted"`
	Expired   int64 `json:"expired"`   // dropped for want of a label, or of evidence that none came
	Voided    int64 `json:"voided"`    // taken out of learning by a message
	Unmatched int64 `json:"unmatched"` // labels without an event, or too late
	Duplicate int64 `json:"duplicate"` // events, and labels that repeat their value
	Corrected int64 `json:"corrected"` // labels that repeat an id with another value
	// Pending counts the labels that wait for their event, their time or their event's deadline.
	Pending int64 `json:"pending"`
	// Backfilled counts the events and labels of the topics that a backfill had covered.
	Backfilled int64 `json:"backfilled,omitempty"`

	// Late is the part of Unmatched whose event had stopped waiting.
	Late int64 `json:"late"`
	// Negative is the part of Unmatched that gave no delay, since it was earlier than its event.
	Negative int64 `json:"negative,omitempty"`
	// Recovered counts the labels that were taken out of Unmatched again, when their event came after all.
	Recovered int64 `json:"recovered,omitempty"`
	// Withheld is the part of Expired that did not get the default, since their labels may have been lost.
	Withheld int64 `json:"withheld"`
	// Mistimed counts the events and labels whose time is far from those around them.
	Mistimed int64 `json:"mistimed"`

	// Delays has the labels' delays, with corrections and those too late. Entry i counts those of
	// under 2^i seconds that no earlier entry does.
	Delays []int64 `json:"delays,omitempty"`
	// DelayQuantiles has the seconds within which each of [DelayPercents] of them came. Format 2 lacks it.
	DelayQuantiles []float64 `json:"delay_quantiles,omitempty"`
	Wait           float64   `json:"wait,omitempty"`        // the seconds that an event waits, if that has an end
	Clock          float64   `json:"clock,omitempty"`       // the event time reached, in Unix seconds
	LabelClock     float64   `json:"label_clock,omitempty"` // the time up to which the labels have been read

	Keys    int64 `json:"keys,omitempty"` // in the history
	Evicted int64 `json:"evicted,omitempty"`
	// Revisions has the last changes of its plan.
	Revisions []Revision `json:"revisions,omitempty"`
}

// DelayPercents are the shares of labels for which a join has the delay.
var DelayPercents = []int64{50, 90, 99}

// Events returns the number that have come, without repeats.
func (j *Join) Events() int64 { return j.Waiting + j.Matched + j.Defaulted + j.Expired + j.Voided }

// Strangers returns the number of unmatched labels whose event has not come.
func (j *Join) Strangers() int64 { return j.Unmatched - j.Late - j.Negative }
