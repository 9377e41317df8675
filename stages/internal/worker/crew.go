package worker

import (
	"context"
	"time"

	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/relay"
	"github.com/etastream/etastream/stages/internal/store"
)

// Where events have a time, the workers share the middle of the chain. This is the leader's part in that.

func (w *worker) newStaff() *flow.Staff {
	client := w.Session.Client
	return &flow.Staff{
		Config:    flow.Config{Job: w.cfg, Log: w.log},
		OpenDisk:  w.openDisk,
		OpenRelay: func(ctx context.Context) *relay.Relay { return relay.New(ctx, w.cfg, client, w.log) },
		WritePart: func(ctx context.Context, place checkpoint.Place, name string, data []byte) error {
			return store.WritePart(ctx, client, w.cfg.Kafka.State, place, name, data)
		},
	}
}

// standDown ends this worker's term, if it has one.
func (w *worker) standDown() {
	if err := w.unlessDisk(w.staff.Stop()); err != nil {
		w.log.Warn("this worker could not do its share", "cause", err)
	}
}

// muster calls the roll, or returns nil if the worker is to lead alone. One that retrains is.
func (w *worker) muster(ctx context.Context) *crew.Chief {
	hasHelpers := len(w.assignment.Partitions) < w.assignment.Total
	if !w.cfg.Timed() || w.group == nil || !hasHelpers || w.Publisher.Muted {
		return nil
	}
	return crew.Lead(ctx, crew.Muster{Job: w.cfg, Client: w.Session.Client, Log: w.log, Group: w.group})
}

// mayShare reports whether a chain that was loaded now should be shared.
func (l *leader) mayShare() bool {
	if !l.chief.Helped() || time.Now().Before(l.w.setbacks.aloneUntil) {
		return false
	}
	// A model from before a reset may read columns that do not travel with the events.
	lineage, version := l.w.Session.Models.Live()
	return !l.w.cfg.Score.Inline || version == 0 || lineage == l.head.Lineage
}

// sharer returns [flow.Config.Share].
func (l *leader) sharer(read store.PartReader) func(root string) (*crew.Seat, error) {
	w := l.w
	if !l.mayShare() {
		w.staff.Drop()
		return nil
	}
	return func(root string) (*crew.Seat, error) {
		w.standDown()
		seat, err := l.chief.Begin(root, w.staff.Shelves())
		if err != nil {
			return nil, err
		}
		w.log.Info("sharing the events", "workers", seat.Workers())
		return seat, w.staff.Start(seat, read)
	}
}

// regroups reports whether the chain should be saved, and loaded again by other workers than have it now.
func (l *leader) regroups() bool {
	if l.chain.Shared() {
		return l.chief.Outdated()
	}
	return l.mayShare() && l.chain.Shareable()
}

// setbacks counts the terms that have failed at one checkpoint. A fault that keeps coming back
// must not keep the job from getting on, so the leader then works alone for a while.
type setbacks struct {
	root       string
	count      int
	aloneUntil time.Time
}

func (w *worker) noteEnd(ended *crew.Ended) {
	const most, respite = 3, 5 * time.Minute
	w.log.Warn("the workers go on from the last save", "cause", ended)
	if !ended.Failed {
		return
	}
	s := &w.setbacks
	if root := w.Session.State.Head.Stream.Root; root != s.root {
		*s = setbacks{root: root}
	}
	s.count++
	if s.count >= most {
		s.aloneUntil = time.Now().Add(respite)
		w.log.Warn("sharing fails again and again, so for some minutes this worker does all the work")
	}
}
