// Package parallel spreads independent pieces of work over the cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls do(0) to do(n-1), concurrently and in no set order, and waits for
// them. Results are independent of the number of threads as long as each call
// writes only to a place of its own.
func For(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var helpers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// Do calls the functions concurrently, and waits for them. The first starts
// without delay, so it should be the longest.
func Do(work ...func()) { For(len(work), func(i int) { work[i]() }) }

// Ranges cuts 0 to n-1 into a few ranges that do not depend on the number of
// threads, and works on them concurrently.
func Ranges(n int, do func(lo, hi int)) {
	parts := min(n, 8)
	For(parts, func(i int) { do(i*n/parts, (i+1)*n/parts) })
}
