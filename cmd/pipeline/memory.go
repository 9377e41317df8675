package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector collects after about the same amount of garbage at any size of heap. A collection
// costs much the same at any size: what makes a heap large, waiting events and the history, holds few pointers.
func paceCollector() {
	const headroom, leastPercent, mostPercent = 128 << 20, 10, 250
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(250 * time.Millisecond) {
		metrics.Read(live)
		percent := 100 * headroom / max(live[0].Value.Uint64(), 1)
		debug.SetGCPercent(int(min(max(percent, leastPercent), mostPercent)))
	}
}
