package worker

import (
	"errors"

	"github.com/etastream/etastream/stages/internal/event/spill"
)

// A disk that has been damaged so often is given up, or the job would never get on.
const mostDiskFaults = 3

// withDisk runs a function with the folder for waiting events, which may be nil. If that is damaged
// it returns nil, so that the next leader loads them again from the state topic.
func (w *worker) withDisk(run func(*spill.Folder) error) error {
	folder := w.openDisk()
	defer folder.Close()
	return w.unlessDisk(catchingDisk(func() error { return run(folder) }))
}

// openDisk may return nil.
func (w *worker) openDisk() *spill.Folder {
	if !w.cfg.Timed() || w.diskFaults >= mostDiskFaults {
		return nil
	}
	return spill.Open(w.cfg.Worker.Dir, w.cfg.Name, w.log)
}

// unlessDisk books an error that is the disk's, and returns any other.
func (w *worker) unlessDisk(err error) error {
	fault, damaged := errors.AsType[*spill.Fault](err)
	if !damaged {
		return err
	}
	w.diskFaults++
	w.log.Warn("worker.dir is damaged, which loses nothing: the job goes on from its last save", "cause", fault)
	if w.diskFaults == mostDiskFaults {
		w.log.Warn("worker.dir is damaged again and again, so until a restart waiting events stay in memory")
	}
	return nil
}

func catchingDisk(run func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = spill.Recovered(r)
		}
	}()
	return run()
}
