package match

import (
	"math"
	"math/bits"
	"slices"

	"github.com/etastream/etastream/schemas"
)

// totals counts what has become of the events and labels that no longer wait.
type totals struct {
	Matched, Defaulted, Expired, Unmatched int64
	RepeatedEvents, RepeatedLabels         int64
	Corrected, Voided, Backfilled          int64
	Late, Recovered, Withheld              int64
	Delays                                 delays
}

// delays counts the labels by their delay, in two histograms.
type delays struct {
	Octaves []int64 // as published
	Fine    []int64 // for quantiles; entry i has those of about finest·2^(i/steps) seconds
}

const (
	finest = 1.0 / 64
	steps  = 16 // in an octave, so that a quantile is within 2.2%
)

func count(bins []int64, bin int) []int64 {
	for len(bins) <= bin {
		bins = append(bins, 0)
	}
	bins[bin]++
	return bins
}

func (d *delays) note(seconds float64) {
	d.Octaves = count(d.Octaves, bits.Len64(uint64(max(seconds, 0))))
	d.Fine = count(d.Fine, fineBin(seconds))
}

func fineBin(seconds float64) int { return int(math.Round(steps * math.Log2(max(seconds/finest, 1)))) }

// survival returns a function that gives the share of delays above some seconds.
func (d *delays) survival() func(seconds float64) float64 {
	from := make([]float64, len(d.Fine)+1) // the delays from each bin on
	for bin, n := range slices.Backward(d.Fine) {
		from[bin] = from[bin+1] + float64(n)
	}
	return func(seconds float64) float64 { return from[min(fineBin(seconds)+1, len(d.Fine))] / max(from[0], 1) }
}

func fineSeconds(bin int) float64 { return finest * math.Exp2(float64(bin)/steps) }

func (d *delays) longest() float64 { return fineSeconds(len(d.Fine)) }

func (d *delays) total() (labels int64) {
	for _, n := range d.Fine {
		labels += n
	}
	return labels
}

func (d *delays) quantiles() (seconds []float64) {
	total, below := d.total(), int64(0)
	percents := schemas.DelayPercents
	for bin, n := range d.Fine {
		below += n
		for ; len(percents) > 0 && 100*below >= percents[0]*total; percents = percents[1:] {
			seconds = append(seconds, fineSeconds(bin))
		}
	}
	return seconds
}

// Counts returns where the events and labels stand.
func (s *Stage) Counts() schemas.Join {
	t := &s.Totals
	return schemas.Join{
		Waiting: s.events.Open(), Matched: t.Matched, Defaulted: t.Defaulted, Expired: t.Expired,
		Pending: s.labels.Open(), Unmatched: t.Unmatched, Corrected: t.Corrected, Voided: t.Voided, Backfilled: t.Backfilled,
		Duplicate: t.RepeatedEvents + t.RepeatedLabels,
		Late:      t.Late, Recovered: t.Recovered, Withheld: t.Withheld, Negative: s.Timing.Negative.Total,
		Mistimed: s.Clock.Mistimed.Total + s.Watermark.Mistimed.Total,
		Delays:   slices.Clone(t.Delays.Octaves), DelayQuantiles: t.Delays.quantiles(),
		Clock: finite(s.Clock.Now), LabelClock: finite(watermarkOf(&s.join)),
		Wait: finite(s.spec.Wait),
	}
}

func finite(t float64) float64 {
	if math.IsInf(t, 0) {
		return 0
	}
	return t
}
