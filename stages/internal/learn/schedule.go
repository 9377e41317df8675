package learn

import (
	"cmp"
	"math"
	"math/bits"
)

// schedule is how much work a learner does when: pure functions of its spec and
// its counts.
type schedule struct {
	spec     *Spec
	age      int64   // rows stepped on since the start or the last drift
	capacity int     // of the window
	halfLife float64 // of the published model, or 0
}

const (
	minBatch = 256
	// Larger batches spread the cost of a step. They also make the model slower to
	// follow a change, so a learner that watches for one keeps them smaller.
	maxBatch         = 16384
	maxWatchingBatch = 2048
)

// batchRows returns the size of the next step, which grows with the stream.
func (s schedule) batchRows() int {
	if s.spec.MKL.Batch > 0 {
		return s.spec.MKL.Batch
	}
	size := min(max(s.age/int64(32*s.effort()), minBatch), maxBatch)
	if s.spec.MKL.HalfLife == 0 {
		size = min(size, maxWatchingBatch)
	}
	if s.halfLife > 0 {
		size = int64(math.Min(float64(size), max(s.halfLife/8, 64)))
	}
	return 1 << (bits.Len64(uint64(size)) - 1)
}

// effort scales the work on replays. The chosen kernels are rough and many, so
// they converge more slowly than a few listed ones.
func (s schedule) effort() int {
	if s.spec.Kernels == nil {
		return 2
	}
	return 1
}

// memory is the number of recent rows that are worth revisiting.
func (s schedule) memory() int64 {
	if h := s.spec.MKL.HalfLife; h > 0 {
		return int64(math.Min(2*h, float64(s.capacity)))
	}
	return int64(s.capacity)
}

// young reports whether the window holds all that the learner remembers. Only then
// are rows replayed, which bounds the extra work after each drift.
func (s schedule) young() bool { return s.age <= s.memory() }

// windowStride thins the rows that enter the window of a long, steady stream, so
// that checkpoints stay small.
func (s schedule) windowStride() int {
	const maxStride = 16
	span := float64(s.age)
	if h := s.spec.MKL.HalfLife; h > 0 {
		span = min(span, 2*h)
	}
	return min(1+int(span)/s.capacity, maxStride)
}

// roundRows is the number of rows that all workers together take in a round.
// Rounds lengthen as the model settles, which keeps their cost in proportion.
func (s schedule) roundRows() int {
	limit := float64(64 * maxBatch)
	if s.spec.MKL.HalfLife == 0 {
		limit = 64 * maxWatchingBatch
	}
	if s.halfLife > 0 {
		limit = min(limit, max(s.halfLife/2, 16*minBatch))
	}
	return int(min(float64(s.age/4), limit))
}

// delegateBatch is the size of the steps of a worker with the given share of a round.
// Many steps on keyed partitions would pull each copy towards its own rows, so a
// long round has larger steps and not more of them.
func (s schedule) delegateBatch(share float64) int {
	const steps, largest = 3, 4 * maxBatch
	return cmp.Or(s.spec.MKL.Batch, min(max(s.batchRows(), int(share*float64(s.roundRows()))/steps+1), largest))
}
