package stages_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/brokertest"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

func TestValuesOutOfRangeLeaveNoTrace(t *testing.T) {
	j := newJob(t, 1)
	clean := jobtest.Draw(1, 200, func(a, _ float64) float64 { return 2 * a })
	j.SendRows(0, slices.Insert(slices.Clone(clean), 50, jobtest.Row{A: 1e200, Y: 1}, jobtest.Row{A: 1, Y: math.Inf(1)}), 64)
	runToEnd(j)
	u := j.WantRows(200)
	if u.RejectedRows != 2 {
		t.Errorf("%d rows were rejected, want 2", u.RejectedRows)
	}
	j.WantSame(u, calmModel(j, clean))
}

func TestBadRowsAreCountedByReason(t *testing.T) {
	j := newJob(t, 1, "kafka.format: json", "data.weight: w", "data.warmup: 4")
	j.Send(0, []byte(strings.Repeat(`{"a":1,"b":2,"y":1,"w":1}`+"\n"+`{"a":2,"b":1,"y":3,"w":1}`+"\n"+`{"a":0,"b":4,"y":7,"w":2}`+"\n", 2)+`
		{"a":1,"b":2,"w":1}
		{"a":1,"b":2,"y":null,"w":1}
		{"a":1e99,"b":2,"y":1,"w":1}
		{"a":"many","b":2,"y":1,"w":1}
		{"a":1,"b":2,"y":1,"w":-1}`))
	runToEnd(j)
	j.WantRows(6)
	want := map[string]int64{"no_label": 2, "out_of_range": 1, "wrong_type": 1, "bad_weight": 1}
	startWorker(j, false).awaitStatus("the counts are back after a restart", func(s monitor.Status) bool { return maps.Equal(s.RejectedRows, want) })
}

// It is not parallel, since it measures the process's allocations.
func TestAHugeBufferSizeIsRejected(t *testing.T) {
	j := jobtest.New(t, brokertest.Addr(t), 1)
	rows := usualRows(1, 900)
	var messages [][]byte
	for part := range slices.Chunk(rows, 300) {
		messages = append(messages, arrowStream(j, [][]jobtest.Row{part}, ipc.WithZstd()))
	}
	const zstdMagic = "\x28\xb5\x2f\xfd"
	binary.LittleEndian.PutUint64(messages[1][bytes.Index(messages[1], []byte(zstdMagic))-8:], 1<<40)
	j.Send(0, messages...)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	runToEnd(j)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<20 {
		t.Errorf("the run allocated %d MiB", allocated>>20)
	}
	j.WantRows(600)
	if got := j.Read(j.Config.Kafka.Rejects); len(got) != 1 || got[0].Header("offset") != "1" || got[0].Header("reason") == "" {
		t.Errorf("the rejects are %v", got)
	}
}

func TestRejectsCarryTheirOriginAndReason(t *testing.T) {
	j := newJob(t, 2)
	j.SendRows(0, usualRows(1, 300), 300)
	runToEnd(j)
	input, large := j.Config.Kafka.Input, bytes.Repeat([]byte("x"), 950<<10)
	bad := []struct {
		value  []byte
		reason string
	}{
		{[]byte("a,b,y\n1,2,3\n"), "Arrow"},
		{jobtest.Arrow(j, usualRows(2, 5), "a", "y"), `"b"`},
		{jobtest.Arrow(j, usualRows(2, 5), "a", "b"), `"y"`},
		{jobtest.Arrow(j, []jobtest.Row{{A: math.Inf(1)}}), "every row"},
		{large, "Arrow"},
	}
	for _, m := range bad {
		j.Produce(input, 1, kafka.Record{Key: []byte("sensor 7"), Value: m.value})
	}
	j.SendRows(1, usualRows(3, 10), 10)
	runToEnd(j)
	runToEnd(j)
	j.WantRows(310)

	rejects := j.Read(j.Config.Kafka.Rejects)
	if len(rejects) != len(bad) {
		t.Fatalf("%d rejects, want %d", len(rejects), len(bad))
	}
	for i, r := range rejects {
		offset := string(rune('0' + i))
		origin := []string{string(r.Key), r.Header("topic"), r.Header("partition"), r.Header("offset"), r.Header("key")}
		if !slices.Equal(origin, []string{input + "/1/" + offset, input, "1", offset, "sensor 7"}) ||
			!strings.Contains(r.Header("reason"), bad[i].reason) || !bytes.Equal(r.Value, bad[i].value[:min(len(bad[i].value), 900<<10)]) {
			t.Errorf("reject %d: origin %q, reason %q, %d bytes", i, origin, r.Header("reason"), len(r.Value))
		}
	}
	if got := rejects[4].Header("truncated_from"); got != "972800" {
		t.Errorf("truncated_from is %q", got)
	}
}

func TestTheJobStopsPastTheRejectShare(t *testing.T) {
	j := newJob(t, 1)
	j.SendRows(0, usualRows(1, 300), 300)
	j.Send(0, slices.Repeat([][]byte{[]byte("garbage")}, 250)...)
	j.SendRows(0, usualRows(2, 10), 10)
	for _, rejected := range []int{101, 202} { // a restart goes on from where it stopped
		wantFailure(t, startWorker(j, false).wait(), "50%", "kafka.max_reject_share", j.Config.Kafka.Rejects, "Arrow")
		j.WantRows(300)
		if got := len(j.Read(j.Config.Kafka.Rejects)); got != rejected {
			t.Fatalf("%d rejects, want %d", got, rejected)
		}
	}
	tolerant := j.With("kafka.max_reject_share: 1", "name: "+brokertest.Name(t))
	runToEnd(tolerant)
	tolerant.WantRows(310)
}

func TestNoUsableRowIsAFailure(t *testing.T) {
	j := newJob(t, 1, "data.label: z")
	j.SendRows(0, usualRows(1, 10), 10)
	wantFailure(t, startWorker(j, true).wait(), "no row", j.Config.Kafka.Input)
}
