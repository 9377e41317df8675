package parallel

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func TestNestedAndConcurrentLoopsMakeEveryCallOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for n := range 200 {
				calls := make([]int, n*3)
				For(n, func(i int) { For(3, func(j int) { calls[3*i+j]++ }) })
				if !slices.Equal(calls, slices.Repeat([]int{1}, n*3)) {
					t.Errorf("%d loops of 3 made the calls %v", n, calls)
				}
			}
		})
	}
	callers.Wait()
}

func TestRangesCoverAllAndKeepTheirGrain(t *testing.T) {
	for _, grain := range []int{0, 1, 7, 100} {
		for n := range 300 {
			var covered atomic.Int64
			Ranges(n, grain, func(lo, hi int) {
				covered.Add(int64(hi*hi - lo*lo))
				if hi-lo < min(grain, n) {
					t.Errorf("%d to %d of %d is shorter than %d", lo, hi, n, grain)
				}
			})
			if covered.Load() != int64(n*n) {
				t.Errorf("the ranges of grain %d do not cover %d", grain, n)
			}
		}
	}
}
