package stages_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etastream/etastream/internal/codec"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/kafka/produce"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/testkit/jobtest"
	"github.com/etastream/etastream/stages"
)

// arrowStream is a message with any number of batches, from Arrow's own writer.
func arrowStream(j *jobtest.Job, batches [][]jobtest.Row, opts ...ipc.Option) []byte {
	number := arrow.PrimitiveTypes.Float64
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: number}, {Name: "b", Type: number}, {Name: "y", Type: number}}, nil)
	var out bytes.Buffer
	w, builder := ipc.NewWriter(&out, append(opts, ipc.WithSchema(schema))...), array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, rows := range batches {
		for _, r := range rows {
			for i, v := range []float64{r.A, r.B, r.Y} {
				builder.Field(i).(*array.Float64Builder).Append(v)
			}
		}
		j.Must(w.Write(builder.NewRecord()))
	}
	j.Must(w.Close())
	return out.Bytes()
}

func TestTheModelDoesNotDependOnHowRowsArrive(t *testing.T) {
	t.Parallel()
	rows := usualRows(1, 6000)
	ways := map[string]func(j *jobtest.Job){
		"a row a message": func(j *jobtest.Job) { j.SendRows(0, rows, 1) },
		"several batches": func(j *jobtest.Job) {
			for part := range slices.Chunk(rows, 750) {
				j.Send(0, arrowStream(j, [][]jobtest.Row{nil, part[:1], part[1:500], nil, part[500:], nil}))
			}
		},
		"with pauses and restarts": func(j *jobtest.Job) {
			sent := 0
			for _, upTo := range []int{70, 300, 1111, 6000} {
				w := startWorker(j, false)
				j.SendRows(0, rows[sent:upTo], 333)
				j.AwaitRows(upTo)
				w.stop()
				sent = upTo
			}
		},
	}
	for name, send := range ways {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 1, "publish.gate: false")
			send(j)
			runToEnd(j)
			j.WantSame(j.WantRows(len(rows)), calmModel(j, rows))
		})
	}
}

func TestAQuietStreamNeedNotWaitOutTheInterval(t *testing.T) {
	j := newJob(t, 1, "publish.every: 1h")
	j.SendRows(0, usualRows(1, 70), 70)
	startWorker(j, false)
	j.AwaitRows(70)
}

func TestStartOnAnEmptyTopic(t *testing.T) {
	j := newJob(t, 1)
	runToEnd(j)
	_, _, err := stages.Live(t.Context(), j.Config, false, new(jobtest.Log).Logger())
	wantFailure(t, err, "no model")

	w := startWorker(j, false)
	w.await("leading")
	rows := usualRows(1, 10)
	j.Send(0, arrowStream(j, nil), nil, jobtest.Arrow(j, rows[:5]), jobtest.Arrow(j, rows[5:], "y", "b", "a"))
	j.WantSame(j.AwaitRows(10), calmModel(j, rows))
	j.Until("offset 4 is committed", func() bool {
		offsets, err := j.Client.Committed(t.Context(), j.Config.Kafka.Group, j.Config.Kafka.Input)
		return err == nil && offsets[0] == 4
	})
	w.stop()
	if rejects := j.Read(j.Config.Kafka.Rejects); len(rejects) > 0 {
		t.Errorf("rejected: %s", rejects[0].Header("reason"))
	}
}

func TestAMissingInputIsAwaitedAndNeverCreated(t *testing.T) {
	j := newJob(t, 0)
	if err := startWorker(j, true).wait(); !errors.Is(err, kafka.ErrNoTopic) {
		t.Fatalf("--until-end gave %v", err)
	}
	startWorker(j, false).await("waiting for the input topic")
	producer, err := produce.New(t.Context(), j.Config, new(jobtest.Log).Logger())
	j.Must(err)
	defer producer.Close()
	j.Must(producer.Send(t.Context(), jobtest.Batch(j, usualRows(1, 2500))))
	j.AwaitRows(2500)
}

func TestJSONGivesTheModelOfArrow(t *testing.T) {
	j := newJob(t, 1, "kafka.format: json")
	rows := usualRows(1, 600)
	var objects [][]byte
	for _, r := range rows[:100] {
		objects = append(objects, fmt.Appendf(nil, `{"a": %v, "b": %v, "y": %v}`, r.A, r.B, r.Y))
	}
	lines, err := codec.JSON.Encode(jobtest.Batch(j, rows[100:]))
	j.Must(err)
	j.Send(0, append(objects, lines)...)
	runToEnd(j)
	j.WantSame(j.WantRows(600), calmModel(j, rows))

	j.Send(0, []byte(`{"a": 1, "y": 2}`)) // an absent key is a missing value
	runToEnd(j)
	j.WantRows(601)
}

func TestAbortedRowsAreNotLearned(t *testing.T) {
	j := newJob(t, 1)
	peer := j.Peer(kgo.TransactionalID(j.Config.Name))
	send := func(rows []jobtest.Row, how kgo.TransactionEndTry) {
		j.Must(peer.BeginTransaction())
		j.Must(peer.ProduceSync(t.Context(), kgo.SliceRecord(jobtest.Arrow(j, rows))).FirstErr())
		j.Must(peer.EndTransaction(t.Context(), how))
	}
	rows := usualRows(1, 600)
	send(rows[:300], kgo.TryCommit)
	send(jobtest.Draw(2, 300, jobtest.Flipped), kgo.TryAbort)
	send(rows[300:], kgo.TryCommit)
	j.Until("the last marker is written", func() bool {
		_, end, err := j.Client.Offsets(t.Context(), j.Config.Kafka.Input, 0)
		return err == nil && end == 6
	})
	runToEnd(j)
	j.WantSame(j.WantRows(600), calmModel(j, rows))
}

func TestCompactedInput(t *testing.T) {
	j := newJob(t, 0)
	input := j.Config.Kafka.Input
	j.CreateCompactable(input)
	rows, old := usualRows(1, 600), jobtest.Arrow(j, jobtest.Draw(2, 50, jobtest.Flipped))
	for i, value := range [][]byte{old, jobtest.Arrow(j, rows[:300]), old, old, jobtest.Arrow(j, rows[300:])} {
		j.Produce(input, 0, kafka.Record{Key: []byte{byte(min(i/2, 1))}, Value: value})
	}
	j.Compact(input)
	runToEnd(j)
	j.WantSame(j.WantRows(600), calmModel(j, rows))
}

func TestAddedPartitions(t *testing.T) {
	j := newJob(t, 1, "publish.gate: false")
	w := startWorker(j, false)
	j.SendRows(0, usualRows(1, 300), 100)
	j.AwaitRows(300)
	j.Grow(3)
	for p := range 3 {
		j.SendRows(p, usualRows(uint64(2+p), 200), 100)
	}
	j.AwaitRows(900)
	w.stop()
	j.Grow(4)
	j.SendRows(3, usualRows(9, 100), 100)
	runToEnd(j)
	j.WantRows(1000)
}

func TestLostOffsets(t *testing.T) {
	t.Parallel()
	for _, read := range []int{0, 300} { // rows before the loss
		t.Run(fmt.Sprint(read), func(t *testing.T) {
			j := newJob(t, 1, "publish.gate: false")
			j.SendRows(0, usualRows(1, read), 100)
			w := startWorker(j, false)
			j.Until("the position is saved", func() bool {
				offsets, err := j.Client.Committed(t.Context(), j.Config.Kafka.Group, j.Config.Kafka.Input)
				offset, ok := offsets[0]
				return err == nil && ok && offset == int64(read/100)
			})
			w.stop()
			j.SendRows(0, usualRows(2, 500), 100)
			j.Expire(int64(read/100 + 2))
			wantFailure(t, startWorker(j, true).wait(), j.Config.Kafka.Input, "partition 0", "kafka.on_lost_offset")

			w = startWorker(j.With("kafka.on_lost_offset: earliest"), false)
			j.AwaitRows(read + 300)
			w.await("input was lost")
			w.awaitStatus("two offsets count as lost", func(s monitor.Status) bool { return s.LostOffsets == 2 })
		})
	}
}

func TestANewJobStartsAtWhatRetentionLeft(t *testing.T) {
	j := newJob(t, 1)
	j.SendRows(0, usualRows(1, 500), 100)
	j.Expire(2)
	runToEnd(j)
	j.WantRows(300)
}
