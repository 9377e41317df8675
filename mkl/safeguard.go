package mkl

import "slices"

// The metric comes from a sample, so a rare row can be far more curved than it
// says, and overshooting on such rows makes the solver diverge. Before a step is
// taken, its true curvature is therefore measured on the batch's own rows.

const strata = 64

// probe is a row that stands for a share of the sample.
type probe struct {
	i     int
	share float64
}

// probes picks the rows to measure. From each stratum of a large sample it takes
// the row that pulls hardest, where any overshoot shows, and two for the rest.
func (s *sample) probes() (probes []probe) {
	n := len(s.strain)
	each := 1 / float64(n)
	if n <= 4*strata {
		for i := range n {
			probes = append(probes, probe{i, each})
		}
		return probes
	}
	for stratum := range strata {
		lo, size := stratum*n/strata, (stratum+1)*n/strata-stratum*n/strata
		top := 0
		for i, strain := range s.strain[lo:][:size] {
			if strain > s.strain[lo+top] {
				top = i
			}
		}
		rest := each * float64(size-1) / 2
		probes = append(probes, probe{lo + top, each}, probe{lo + (top+1)%size, rest}, probe{lo + (top+2)%size, rest})
	}
	return probes
}

// bend is the effect of a change of weights on the sample.
type bend struct {
	curved float64 // the mean of (change in slope)·(change in score)
	plain  float64 // the mean of (change in score)²
}

// bends measures a change to each of the trained sets of weights.
func (s *sample) bends(changes [][]float32) []bend {
	probes := s.probes()
	rows := make([]int, len(probes))
	for p, probe := range probes {
		rows[p] = s.row(probe.i)
	}
	moves := s.Batch.scores(s.layout, rows, slices.Concat(changes...))
	k := s.outputs
	bends := make([]bend, len(changes))
	moved, before, after := make([]float32, k), make([]float32, k), make([]float32, k)
	for p, probe := range probes {
		weight := probe.share * float64(s.weight(rows[p]))
		for set := range bends {
			f, move := s.scores[probe.i*s.width+set*k:][:k], moves[(p*len(bends)+set)*k:][:k]
			for j := range moved {
				moved[j] = f[j] + move[j]
			}
			s.slope(before, &s.loss, rows[p], f)
			s.slope(after, &s.loss, rows[p], moved)
			bends[set].curved += weight * (dot(after, move) - dot(before, move))
			bends[set].plain += weight * dot(move, move)
		}
	}
	return bends
}
