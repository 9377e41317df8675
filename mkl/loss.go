package mkl

import (
	"fmt"
	"math"
	"slices"
)

// LossType names a loss.
type LossType string

// The losses. The first two are summed over the outputs.
const (
	Squared  LossType = "squared"  // (y−f)²/2
	Huber    LossType = "huber"    // squared up to a threshold, linear beyond
	Logistic LossType = "logistic" // log(1+exp(−yf)), y = ±1
	Hinge    LossType = "hinge"    // max(0, 1−yf), y = ±1
	Softmax  LossType = "softmax"  // log Σ exp f_k − y·f, y one-hot
)

// Loss compares a row's labels y with its scores f, one of each per output.
type Loss struct {
	Type       LossType
	Thresholds []float64 // Huber's, per output
}

// hingeWidth is the span of margins over which the solver rounds off the hinge.
const hingeWidth = 0.5

func (l *Loss) validate(outputs int) error {
	switch l.Type {
	case Squared:
		return nil
	case Huber:
		if len(l.Thresholds) == outputs && slices.Min(l.Thresholds) > 0 {
			return nil
		}
		return fmt.Errorf("huber loss needs %d positive thresholds", outputs)
	case Logistic, Hinge, Softmax:
		if (l.Type == Softmax) == (outputs > 1) {
			return nil
		}
		return fmt.Errorf("%s loss cannot have %d outputs", l.Type, outputs)
	}
	return fmt.Errorf("unknown loss %q", l.Type)
}

// Value returns one row's loss.
func (l *Loss) Value(y, f []float32) (sum float64) {
	switch l.Type {
	case Logistic:
		margin := float64(y[0] * f[0])
		return max(-margin, 0) + math.Log1p(math.Exp(-math.Abs(margin)))
	case Hinge:
		return max(0, 1-float64(y[0]*f[0]))
	case Softmax:
		top := slices.Max(f)
		for _, v := range f {
			sum += math.Exp(float64(v - top))
		}
		return math.Log(sum) + float64(top) - dot(y, f)
	}
	for k, v := range f {
		r := math.Abs(float64(v) - float64(y[k]))
		clipped := r
		if l.Thresholds != nil {
			clipped = min(r, l.Thresholds[k])
		}
		sum += clipped * (r - clipped/2)
	}
	return sum
}

// slope sets dst to the loss's derivative in f. The hinge is smoothed around the
// dual variable centre, in [0, 1]: at the optimum's own, smoothing changes nothing.
func (l *Loss) slope(dst, y, f []float32, centre float32) {
	switch l.Type {
	case Squared:
		for k, v := range f {
			dst[k] = v - y[k]
		}
	case Huber:
		for k, v := range f {
			limit := float32(l.Thresholds[k])
			dst[k] = max(-limit, min(limit, v-y[k]))
		}
	case Logistic:
		dst[0] = -y[0] * float32(1/(1+math.Exp(min(float64(y[0]*f[0]), negligibleExponent))))
	case Hinge:
		dst[0] = -y[0] * max(0, min(1, centre+(1-y[0]*f[0])/hingeWidth))
	case Softmax:
		top := slices.Max(f)
		var sum float32
		for k, v := range f {
			dst[k] = float32(math.Exp(max(float64(v-top), -negligibleExponent)))
			sum += dst[k]
		}
		for k := range f {
			dst[k] = dst[k]/sum - y[k]
		}
	}
}

// negligibleExponent keeps slopes out of the denormals, which are slow.
const negligibleExponent = 25

// conjugate returns sup over f of r·f − loss(y, f), for slopes r.
func (l *Loss) conjugate(y, r []float32) (sum float64) {
	entropy := func(p float64) float64 {
		if p <= 0 {
			return 0
		}
		return p * math.Log(p)
	}
	switch l.Type {
	case Logistic:
		p := float64(-y[0] * r[0])
		return entropy(p) + entropy(1-p)
	case Hinge:
		return float64(y[0] * r[0])
	case Softmax:
		for k, v := range r {
			sum += entropy(float64(v) + float64(y[k]))
		}
		return sum
	}
	return dot(r, y) + dot(r, r)/2
}

// curvature returns the range in which the metric's h may move. The top bounds
// the second derivative.
func (l *Loss) curvature() (least, most float64) {
	switch l.Type {
	case Logistic:
		return 1.0 / 64, 0.25
	case Softmax:
		return 1.0 / 128, 0.5
	case Hinge:
		return 1.0 / 16, 1 / hingeWidth
	}
	return 1, 1
}
