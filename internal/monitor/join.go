package monitor

import (
	"github.com/etastream/etastream/schemas"
)

// JoinTotals has a join's counts as counters, which never fall.
type JoinTotals struct {
	// Outcomes has what became of events and labels. A label stays "unmatched" once it is "recovered".
	Outcomes map[string]int64
	// These rows are in Outcomes too.
	Late, Withheld, Mistimed int64
}

// raisedTo returns a copy in which no total is below the join's.
func (t JoinTotals) raisedTo(j *schemas.Join) JoinTotals {
	if j == nil {
		return t
	}
	outcomes := map[string]int64{
		"matched": j.Matched, "defaulted": j.Defaulted, "expired": j.Expired,
		"unmatched": j.Unmatched + j.Recovered, "recovered": j.Recovered,
		"duplicate": j.Duplicate, "corrected": j.Corrected, "voided": j.Voided, "backfilled": j.Backfilled,
	}
	for outcome, n := range t.Outcomes {
		outcomes[outcome] = max(outcomes[outcome], n)
	}
	return JoinTotals{Outcomes: outcomes, Late: max(t.Late, j.Late), Withheld: max(t.Withheld, j.Withheld), Mistimed: max(t.Mistimed, j.Mistimed)}
}
