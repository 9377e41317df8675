package match

import (
	"fmt"
	"math"
	"time"

	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// Troubles returns what is wrong with the recent input.
func (s *Stage) Troubles() []schemas.Trouble {
	j := &s.join
	return schemas.Troubles(
		lateLabels(j), unmatchedLabels(j), silentLabels(j), pausedLabels(j), missingLabels(j),
		mistimed(schemas.EventsMistimed, j.Clock.Mistimed, "events", "data.time"),
		negativeDelays(j), mistimed(schemas.LabelsMistimed, j.Watermark.Mistimed, "labels", "labels.time"),
	)
}

// fewLabels is the number below which their shares say nothing, and manyEvents that from which a lack of them does.
const fewLabels, manyEvents = 19, 1000

// missesAll reports whether labels come and next to none finds its event, where they used to.
func missesAll(j *join) bool {
	return j.Drought.Lacking >= j.Doubt.limit() && j.Drought.Misses >= dozens
}

func lateLabels(j *join) schemas.Trouble {
	a := &j.Arrivals
	share := a.Late / (a.Late + a.Hits)
	tolerated := 0.1
	if j.spec.Delay { // the late ones are the longest, and the upper quantiles rest on them
		tolerated = 0.03
	}
	if a.Late < fewLabels/2 || share < tolerated {
		return schemas.Trouble{}
	}
	text := fmt.Sprintf("%.0f%% of the recent labels came after their event had stopped waiting: "+
		"lengthen labels.wait from %v, or check that labels.time and data.time are on one clock", 100*share, duration(j.spec.Wait))
	return schemas.Trouble{Kind: schemas.LabelsLate, Grave: share > 0.5 || missesAll(j) && a.Late > a.Strangers, Text: text}
}

func unmatchedLabels(j *join) schemas.Trouble {
	const advice = "check that labels.id and data.id hold the same ids, and that no events are missing or late"
	a, t := &j.Arrivals, schemas.Trouble{Kind: schemas.LabelsUnmatched}
	switch share := a.Strangers / (a.Strangers + a.Late + a.Hits); {
	case a.Strangers < fewLabels:
	case share > 0.95, missesAll(j) && a.Strangers >= a.Late:
		t.Grave, t.Text = true, "the join matches almost nothing of the recent labels: "+advice
	case share > 0.15:
		t.Text = fmt.Sprintf("%.0f%% of the recent labels have found no event: %s", 100*share, advice)
	}
	return t
}

// patience returns how long labels may fail to come before that is a trouble.
func patience(j *join) float64 { return min(j.wait(), max(4*j.Drought.Longest, time.Hour.Seconds())) }

// starved reports whether the labels have failed to come for long, and not merely to match.
func starved(j *join) bool {
	return j.Drought.Lacking >= j.Doubt.limit() && j.Clock.Now-j.Drought.Since > patience(j) && !missesAll(j)
}

func silentLabels(j *join) schemas.Trouble {
	const waiting = "%s has been silent for %s of event time, and the events go on waiting for it: check the producers of labels.input"
	const orResume = ", or run 'pipeline resume' if they no longer write to it"
	w, text := &j.Watermark, ""
	switch p := w.laggard(); {
	case j.labels.Next() == 0, j.OnlyVoids:
		if j.events.Next() >= manyEvents && (j.Totals.Expired > 0 || j.Clock.Now-j.Began > j.wait()) {
			text = fmt.Sprintf("nothing is being learned, since no event has had the label %q: check data.label and labels.input", j.spec.Labels[0])
		}
	case !j.spec.LabelTopic:
	case p != nil && min(w.Newest, j.Clock.Now)-p.claimed() > max(patience(j), dozens*p.gap()):
		text = fmt.Sprintf(waiting, fmt.Sprint("partition ", p.Number, " of the label topic"), table.SpellSpan(j.Clock.Now-p.Time)) + orResume
	case starved(j) && j.Clock.Now-w.claimed() > patience(j):
		text = fmt.Sprintf(waiting, "the label topic", table.SpellSpan(j.Clock.Now-max(w.claimed(), j.Began)))
	}
	return schemas.Trouble{Kind: schemas.LabelsSilent, Grave: text != "", Text: text}
}

// pausedLabels warns of a silence that is unusual, long before it is sure to be an outage.
func pausedLabels(j *join) schemas.Trouble {
	const advice = "check labels.input and its producers"
	t, silence := schemas.Trouble{Kind: schemas.LabelsSilent}, j.Clock.Now-j.Drought.Since
	switch {
	case !j.spec.LabelTopic || missesAll(j) || starved(j):
	case j.labels.Next() == 0 && j.events.Next() >= manyEvents:
		t.Text = fmt.Sprintf("no label has come yet, for %d events: if one should have by now, %s", j.events.Next(), advice)
	case j.Drought.Lacking >= j.Doubt.limit() && silence > max(4*j.Drought.Longest, time.Minute.Seconds()):
		t.Text = fmt.Sprintf("dozens of labels have failed to come in the last %s of event time: %s", table.SpellSpan(math.Round(silence)), advice)
	}
	return t
}

func missingLabels(j *join) schemas.Trouble {
	const advice = "check the producers of labels.input, or run 'pipeline resume' if the rate has truly fallen"
	t := schemas.Trouble{Kind: schemas.LabelsMissing}
	switch doubted := len(j.Doubt.Events); {
	case starved(j) && silentLabels(j).Text == "":
		t.Grave = true
		t.Text = fmt.Sprintf("next to no label has come for %s of event time: %s", table.SpellSpan(j.Clock.Now-j.Drought.Since), advice)
	case doubted > 0 && doubter{j}.lacking() >= j.Doubt.limit():
		t.Text = fmt.Sprintf("a stretch of %d events has no label, and is not learned with labels.default: check labels.input", doubted)
	}
	return t
}

func negativeDelays(j *join) schemas.Trouble {
	share := j.Timing.Negative.Share
	if share < 0.05 {
		return schemas.Trouble{}
	}
	const text = "%.0f%% of the recent labels are earlier than their events, and give no delay: check that labels.time and data.time are on one clock"
	return schemas.Trouble{Kind: schemas.LabelsMistimed, Grave: share > 0.5, Text: fmt.Sprintf(text, 100*share)}
}

func mistimed(kind schemas.TroubleKind, count tally, rows, key string) schemas.Trouble {
	if count.Share < 0.05 {
		return schemas.Trouble{}
	}
	const text = "%.0f%% of the recent %s have a time far from their neighbours': check %s and the producers' clocks"
	return schemas.Trouble{Kind: kind, Text: fmt.Sprintf(text, 100*count.Share, rows, key)}
}
