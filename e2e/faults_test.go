//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/internal/testkit/jobtest"
)

func (p *process) signal(t testing.TB, s syscall.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		t.Fatalf("%v: %v\n%s", s, err, p.Tail())
	}
}

// count picks the length of a fault run.
func count(short, full int) int {
	if os.Getenv("ETASTREAM_TEST_FULL") == "1" {
		return full
	}
	return short
}

// schedule returns the source of a fault run's choices.
func schedule(t testing.TB) *rand.Rand {
	seed, _ := strconv.ParseUint(os.Getenv("ETASTREAM_TEST_SEED"), 10, 64) // unset is 0
	t.Logf("ETASTREAM_TEST_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 2))
}

type position struct{ Offset, Row int64 }

// stateWatch follows the state topic, as its documentation describes it.
type stateWatch struct {
	mu        sync.Mutex
	sequence  int64
	positions map[int]position
	offered   []map[int]position // where helpers' contributions end
	merged    int                // those that a manifest has since reached in a round

}

func watchState(j *jobtest.Job) *stateWatch {
	w := &stateWatch{sequence: -1}
	j.Tail(j.Config.Kafka.State, func(r kafka.Record) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if err := w.add(r); err != nil {
			j.Errorf("state offset %d: %v", r.Offset, err)
		}
	})
	return w
}

func (w *stateWatch) add(r kafka.Record) error {
	var doc struct {
		Sequence     int64
		Epoch        string
		Progress, To struct{ Positions map[int]position }
	}
	switch r.Header("type") {
	case "contribution":
		err := cbor.Unmarshal(r.Value, &doc)
		w.offered = append(w.offered, doc.To.Positions)
		return err
	case "manifest":
		text, err := gzip.NewReader(bytes.NewReader(r.Value))
		if err != nil {
			return err
		}
		if err := json.NewDecoder(text).Decode(&doc); err != nil || doc.Sequence <= w.sequence {
			return err
		}
		var waiting []map[int]position
		for _, to := range w.offered {
			if !reaches(doc.Progress.Positions, to) {
				waiting = append(waiting, to)
			} else if doc.Epoch != "" && !reaches(w.positions, to) {
				w.merged++
			}
		}
		w.sequence, w.positions, w.offered = doc.Sequence, doc.Progress.Positions, waiting
	}
	return nil
}

func reaches(positions, to map[int]position) bool {
	after := maps.Clone(positions)
	if after != nil {
		maps.Copy(after, to)
	}
	return after != nil && maps.Equal(after, positions)
}

// saved returns the number of input messages that the stored state covers, and the
// number of contributions that have been merged.
func (w *stateWatch) saved() (messages, merged int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.positions {
		messages += int(p.Offset)
	}
	return messages, w.merged
}
