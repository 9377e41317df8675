package flow

import (
	"log/slog"

	"github.com/etastream/etastream/schemas"
)

// reporter logs the rows that wrong times and lost labels have touched, each time that their number has doubled.
type reporter struct {
	log                          *slog.Logger
	mistimed, withheld, negative int64
}

func (r *reporter) report(now schemas.Join) {
	if now.Mistimed > 2*r.mistimed {
		r.mistimed = now.Mistimed
		r.log.Warn("some rows have a time far from their neighbours', and are taken in their place: check data.time and labels.time",
			"rows", now.Mistimed)
	}
	if now.Negative > 2*r.negative {
		r.negative = now.Negative
		r.log.Warn("some labels are earlier than their events, and give no delay: check that labels.time and data.time are on one clock",
			"labels", now.Negative)
	}
	if now.Withheld > 2*r.withheld {
		r.withheld = now.Withheld
		r.log.Warn("events are dropped, and not given labels.default, since their labels may have been lost: check labels.input",
			"events", now.Withheld)
	}
}
