package learn

import (
	"math"

	"github.com/etastream/etastream/stages/internal/learn/race"
)

// detector watches the published model's loss for a lasting rise, with a CUSUM
// over the means of blocks of rows. Blocks' scores are clipped, so that it takes
// several bad blocks, and not one wild row, to raise an alarm.
type detector struct {
	Alarms int

	Sum            float64 // of the open block
	Count          int
	Blocks         int // since the last alarm
	Mean, Variance float64
	Excess         float64
}

const (
	blockRows  = 256
	calmBlocks = 8  // needed to know the usual level
	usualSpan  = 64 // blocks over which that level is averaged
	clipScore  = 3
	allowance  = 1
	threshold  = 8
)

// observe reports whether the losses complete the evidence for a drift.
func (d *detector) observe(losses []float32) bool {
	for len(losses) > 0 {
		n := min(len(losses), blockRows-d.Count)
		if d.Sum, d.Count, losses = d.Sum+race.Sum(losses[:n]), d.Count+n, losses[n:]; d.Count < blockRows {
			break
		}
		mean := d.Sum / blockRows
		d.Sum, d.Count = 0, 0
		if d.block(mean) {
			return true
		}
	}
	return false
}

func (d *detector) block(mean float64) bool {
	if d.Blocks >= calmBlocks {
		// A rise of a tenth is not worth starting afresh for, however sure.
		deviation := max(math.Sqrt(d.Variance), d.Mean/10, 1e-6)
		score := min((mean-d.Mean)/deviation, clipScore)
		mean = d.Mean + score*deviation
		if d.Excess = max(0, d.Excess+score-allowance); d.Excess > threshold {
			*d = detector{Alarms: d.Alarms + 1}
			return true
		}
	}
	d.Blocks++
	rate, change := 1/float64(min(d.Blocks, usualSpan)), mean-d.Mean
	d.Mean += rate * change
	d.Variance = (1 - rate) * (d.Variance + rate*change*change)
	return false
}
