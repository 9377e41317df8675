package encode

import (
	"fmt"
	"math"
	"slices"

	"github.com/etastream/etastream/schemas"
)

// inputLimit keeps squared distances to a wild value within float32.
const inputLimit = 1e9

// Encoder turns rows into the vectors that dense kernels see.
type Encoder struct {
	inputs         []schemas.Input
	scaled, others []wire
}

// wire leads from a slot to an input.
type wire struct {
	slot, input   int
	center, scale float64
}

// NewEncoder checks the inputs against the fields.
func NewEncoder(l *Layout, inputs []schemas.Input) (*Encoder, error) {
	e := &Encoder{inputs: inputs}
	for i, in := range inputs {
		if in.Field < 0 || in.Field >= len(l.Fields) || Tokenized(l.Fields[in.Field].Kind) ||
			in.Element < 0 || in.Element >= max(l.Fields[in.Field].Length, 1) || l.Slots[in.Field]+in.Element >= l.Width {
			return nil, fmt.Errorf("input %d reads no field", i)
		}
		if !wellFormed(in) {
			return nil, fmt.Errorf("input %d has an unknown or malformed encoding %q", i, in.Encoding)
		}
		w := wire{l.Slots[in.Field] + in.Element, i, in.Center, in.Scale}
		if in.Encoding == schemas.Scaled {
			e.scaled = append(e.scaled, w)
		} else {
			e.others = append(e.others, w)
		}
	}
	return e, nil
}

func wellFormed(in schemas.Input) bool {
	switch in.Encoding {
	case schemas.Scaled, schemas.Missing, schemas.Equals:
		return true
	case schemas.Sine, schemas.Cosine:
		return in.Period > 0
	case schemas.Curve:
		return len(in.X) > 0 && len(in.X) == len(in.Y) && slices.IsSorted(in.X)
	}
	return false
}

// Dim is the length of an encoded row.
func (e *Encoder) Dim() int { return len(e.inputs) }

// Encode writes Dim values to dst for each row. Scaling is done in float64, so a
// column such as 1.7e9 + (0, 1, 2) keeps its differences.
func (e *Encoder) Encode(dst []float32, rows Rows) {
	dim := len(e.inputs)
	for i := range rows.Len() {
		from, to := rows.Row(i), dst[i*dim:][:dim]
		for _, s := range e.scaled {
			to[s.input] = narrow((from[s.slot] - s.center) * s.scale)
		}
	}
	for _, o := range e.others { // input by input, which the branch predictor prefers
		in, n := &e.inputs[o.input], rows.Len()
		if in.Encoding == schemas.Curve {
			for lo := 0; lo < n; lo += lanes {
				interpolate(dst[lo*dim+o.input:], dim, in, rows.Values[lo*rows.Width+o.slot:], rows.Width, min(lanes, n-lo))
			}
			continue
		}
		for i := range n {
			dst[i*dim+o.input] = narrow(apply(in, rows.Values[i*rows.Width+o.slot]))
		}
	}
}

// All returns the encoding of every row.
func (e *Encoder) All(rows Rows) []float32 {
	x := make([]float32, rows.Len()*e.Dim())
	e.Encode(x, rows)
	return x
}

func narrow(v float64) float32 {
	switch {
	case v >= -inputLimit && v <= inputLimit:
		return float32(v)
	case math.IsNaN(v):
		return 0
	}
	return float32(math.Copysign(inputLimit, v))
}

func apply(in *schemas.Input, x float64) float64 {
	switch {
	case math.IsNaN(x):
		if in.Encoding == schemas.Missing {
			return in.Scale
		}
	case in.Encoding == schemas.Equals:
		if x == float64(in.Hash) {
			return in.Scale
		}
	case in.Encoding == schemas.Sine:
		return in.Scale * math.Sin(2*math.Pi*phase(x, in.Period))
	case in.Encoding == schemas.Cosine:
		return in.Scale * math.Cos(2*math.Pi*phase(x, in.Period))
	}
	return 0
}

const lanes = 24

// interpolate encodes n values, which lie some way apart. Their binary searches go in step and
// without branches, so that none waits for its own loads or for a misprediction.
func interpolate(dst []float32, dim int, curve *schemas.Input, values []float64, width, n int) {
	var room [lanes]float64
	var found [lanes]int
	xs, ys, all := curve.X, curve.Y, room[:n]
	for k := range all {
		all[k] = values[k*width]
	}
	for left := len(xs); left > 1; left -= left >> 1 {
		half, middle := left>>1, xs[left>>1-1:]
		for k, x := range all {
			found[k] += half & -below(middle[found[k]], x)
		}
	}
	for k, x := range all {
		y := ys[0]
		if i := found[k] + below(xs[found[k]], x); i == len(xs) {
			y = ys[i-1]
		} else if i > 0 {
			y = ys[i-1] + (ys[i]-ys[i-1])*(x-xs[i-1])/(xs[i]-xs[i-1])
		} else if math.IsNaN(x) {
			y = 0
		}
		dst[k*dim] = narrow(y)
	}
}

func below(a, b float64) int {
	if a < b {
		return 1
	}
	return 0
}

// phase returns the share of its period that x is into. math.Mod is ten times slower.
func phase(x, period float64) float64 { return math.FMA(-math.Trunc(x/period), period, x) / period }
