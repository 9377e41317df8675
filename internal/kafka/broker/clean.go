package broker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// clean compacts the topics in step with what is written, until it is stopped. kfake's
// own cleaner rewrites every compacted topic at each tick, whether it has changed or not.
func clean(cluster *kfake.Cluster, onDisk bool) (stop func()) {
	var written atomic.Int64 // bytes, since the last time
	cluster.ControlKey(int16(kmsg.Produce), func(req kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range req.(*kmsg.ProduceRequest).Topics {
			for _, p := range topic.Partitions {
				written.Add(int64(len(p.Records)))
			}
		}
		return nil, nil, false
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		const enough, small = 64 << 20, 1 << 20
		var total int64
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			// A rewrite costs at most all that was ever written, which this keeps in proportion.
			if n := written.Load(); n > 0 && (!onDisk || total < small || n > min(total/2, enough)) {
				total += written.Swap(0)
				cluster.Compact()
			}
		}
	})
	return func() { cancel(); running.Wait() }
}
