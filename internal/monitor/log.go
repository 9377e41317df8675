package monitor

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
)

// Watch returns a handler that passes records on to next, and counts warnings
// and errors, also those that next is not enabled for.
func (m *Monitor) Watch(next slog.Handler) slog.Handler { return watcher{m, next} }

type watcher struct {
	monitor *Monitor
	next    slog.Handler
}

func (w watcher) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || w.next.Enabled(ctx, level)
}

func (w watcher) Handle(ctx context.Context, r slog.Record) error {
	switch {
	case r.Level >= slog.LevelError:
		w.monitor.errors.Add(1)
	case r.Level >= slog.LevelWarn:
		w.monitor.warnings.Add(1)
		w.monitor.noteWarning(r)
	}
	if !w.next.Enabled(ctx, r.Level) {
		return nil
	}
	return w.next.Handle(ctx, r)
}

func (w watcher) WithAttrs(attrs []slog.Attr) slog.Handler {
	return watcher{w.monitor, w.next.WithAttrs(attrs)}
}

func (w watcher) WithGroup(name string) slog.Handler {
	return watcher{w.monitor, w.next.WithGroup(name)}
}

// noteWarning keeps what a job that has not started is waiting for.
func (m *Monitor) noteWarning(r slog.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.status.Observed.IsZero() {
		m.warning = r.Message
		for attr := range r.Attrs {
			m.warning += " (" + attr.String() + ")"
		}
	}
}

// Report logs the troubles as they begin and end, until it is stopped.
func (m *Monitor) Report(log *slog.Logger) (stop func()) {
	journal := report.Journal{Log: log}
	note := func() {
		// Every start has this one, and what keeps it from ending is in the log already.
		usual := func(t schemas.Trouble) bool { return t.Kind == schemas.Starting && !t.Grave }
		journal.Note(slices.DeleteFunc(m.Status().Troubles, usual))
	}
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(100 * time.Millisecond); ; note() {
			select {
			case <-ticks:
			case <-stopped:
				note()
				return
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}
