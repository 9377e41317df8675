package join

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/files"
)

func replayTimes(t *testing.T, n int, timeOf func(i int) int) (*rig, error) {
	r, path := newRig(t, linear+"data: {label: y, time: t}\nhistory: {keys: none}"), filepath.Join(t.TempDir(), "events.csv")
	text := []byte("t,a,y\n")
	for i := range n {
		text = fmt.Appendf(text, "%d,%d,%d\n", int(epoch)+timeOf(i), timeOf(i), i%7)
	}
	r.must(os.WriteFile(path, text, 0o600))
	file, err := files.Open(path)
	r.must(err)
	return r, r.Replay(t.Context(), Replay{Events: file})
}

func TestAFileIsPutInOrderAsFarAsItCanBe(t *testing.T) {
	r, err := replayTimes(t, 9000, func(i int) int { return i ^ 1023 })
	r.must(err)
	r.feedAll(nil, nil)
	for i := 1; i < 9000; i++ {
		if r.learned[i][1] <= r.learned[i-1][1] {
			t.Fatalf("%v is learned after %v", r.learned[i], r.learned[i-1])
		}
	}
	_, err = replayTimes(t, 2*bufferRows, func(i int) int { return -i })
	if err == nil || !strings.Contains(err.Error(), "events.csv: line") || !strings.Contains(err.Error(), `Sort the rows by "t"`) {
		t.Errorf("a reversed file gives %v", err)
	}
}
