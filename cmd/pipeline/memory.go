package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector stops a large heap from doubling between collections. What makes it large,
// waiting events and the history, holds few pointers and is cheap to mark.
func paceCollector() {
	const headroom, leastPercent = 128 << 20, 20
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(250 * time.Millisecond) {
		metrics.Read(live)
		debug.SetGCPercent(int(max(leastPercent, 100*headroom/max(live[0].Value.Uint64(), headroom))))
	}
}
