package flow

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/etastream/etastream/stages/internal/event/spill"
)

func TestADiskChangesNoResult(t *testing.T) {
	t.Parallel()
	events, inMemory, onDisk, dir := orders(26_000), newRig(t, searching), newRig(t, searching), t.TempDir()
	inMemory.fit(events, nil)

	config, random := onDisk.config, rand.New(rand.NewPCG(1, 0))
	config.Disk = spill.Open(dir, "job", config.Log)
	config.Disk.Resident = 0
	defer config.Disk.Close()
	onDisk.Chain = New(config)
	onDisk.write(events, nil)
	onDisk.read(func() {
		if random.IntN(80) == 0 {
			onDisk.restart()
		}
	})
	onDisk.finish()

	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) < 4 || len(onDisk.Status().Join.Revisions) == 0 {
		t.Errorf("it has the files %q, and the plan has changed %d times", files, len(onDisk.Status().Join.Revisions))
	}
	if !inMemory.sameAs(onDisk) {
		t.Error("the forecasts, the history or the counts differ")
	}
}
