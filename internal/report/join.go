package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// fact is a line of a model's summary.
type fact struct{ Name, Text string }

// joinFacts says what became of the events and the labels.
func joinFacts(j *schemas.Join) []fact {
	facts := []fact{
		{"events", fmt.Sprintf("%d matched, %d defaulted, %d expired (%d withheld from the default), %d waiting",
			j.Matched, j.Defaulted, j.Expired, j.Withheld, j.Waiting)},
		{"labels", fmt.Sprintf("%d unmatched (%d late, %d without an event), %d recovered, %d duplicate, %d corrected, %d voided, %d pending",
			j.Unmatched, j.Late, j.Strangers(), j.Recovered, j.Duplicate, j.Corrected, j.Voided, j.Pending)},
		{"label delays", Delays(j)},
	}
	if j.Wait > 0 {
		facts = append(facts, fact{"wait", Wait(j)})
	}
	if j.Mistimed > 0 {
		facts = append(facts, fact{"mistimed", fmt.Sprintf("%d events and labels", j.Mistimed)})
	}
	if j.Negative > 0 {
		facts = append(facts, fact{"negative", fmt.Sprintf("%d of the unmatched labels were earlier than their events", j.Negative)})
	}
	if j.Keys > 0 {
		facts = append(facts, fact{"history", fmt.Sprintf("%d keys, and %d evicted", j.Keys, j.Evicted)})
	}
	for _, r := range j.Revisions {
		facts = append(facts, fact{"plan", revision(r)})
	}
	return facts
}

// Wait spells the time for which an event waits.
func Wait(j *schemas.Join) string {
	if j.Wait == 0 {
		return "for as long as it takes"
	}
	return table.SpellSpan(j.Wait)
}

// Delays sums up how late the labels are.
func Delays(j *schemas.Join) string {
	quantiles := j.DelayQuantiles
	if len(quantiles) == 0 {
		quantiles = binEdges(j.Delays)
	}
	var parts []string
	for i, seconds := range quantiles[:min(len(quantiles), len(schemas.DelayPercents))] {
		parts = append(parts, fmt.Sprintf("%d%% within %s", schemas.DelayPercents[i], spellDelay(seconds)))
	}
	return cmp.Or(strings.Join(parts, ", "), "none has come")
}

// binEdges bounds the quantiles from above, by up to a factor of two. A model of format 2 has nothing closer.
func binEdges(bins []int64) (seconds []float64) {
	var total, below int64
	for _, n := range bins {
		total += n
	}
	percents := schemas.DelayPercents
	for i, n := range bins {
		below += n
		for ; len(percents) > 0 && 100*below >= percents[0]*total; percents = percents[1:] {
			seconds = append(seconds, math.Ldexp(1, i))
		}
	}
	return seconds
}

// spellDelay rounds, since SpellSpan gives seconds with all their digits and takes zero for all time.
func spellDelay(seconds float64) string { return table.SpellSpan(max(math.Round(10*seconds)/10, 1)) }

// revision says in words how a history's plan has changed.
func revision(r schemas.Revision) string {
	text := fmt.Sprintf("after %d events, %d features came and %d went", r.Events, r.Added, r.Dropped)
	if len(r.Came) > 0 {
		text += "; new keys: " + strings.Join(r.Came, ", ")
	}
	if len(r.Went) > 0 {
		text += "; keys dropped: " + strings.Join(r.Went, ", ")
	}
	return Plain(text)
}
