package worker

import (
	"context"
	"errors"
	"time"

	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/store"
)

// This is a helper's part in sharing the middle of the chain. It lasts while the worker does not lead.

// lend takes up a new term, or ends one that is over.
func (w *worker) lend(ctx context.Context) {
	if !w.cfg.Timed() || w.Session.State.Head.Awaits(w.cfg) { // its leader does all the work
		w.resign()
		w.staff.Drop()
		return
	}
	if w.member == nil {
		w.member = crew.Enlist(ctx, w.Session.Client, w.cfg.Kafka.Work, w.log)
	}
	seat := w.member.Seat()
	if seat != nil || !w.staff.Working() {
		w.standDown()
	}
	if seat != nil {
		w.takeSeat(ctx, seat)
	}
	w.member.Offer(crew.Hand{Partitions: w.assignment.Partitions, Shelves: w.staff.Shelves()})
}

func (w *worker) takeSeat(ctx context.Context, seat *crew.Seat) {
	state := w.Session.State
	err := state.Sync(ctx, 0)
	if err == nil {
		err = state.LoadFor(ctx, w.cfg, func(m *store.Manifest, read store.PartReader) error {
			if m.Stream.Root != seat.Root {
				return errors.New("the state has moved on")
			}
			return w.staff.Start(seat, read)
		})
	}
	if err != nil {
		seat.Fail(err)
		return
	}
	w.log.Info("sharing the events", "workers", seat.Workers(), "shelves", w.staff.Shelves(), "keeps_history", seat.Rank == crew.Keeper.Rank())
}

// resign ends this worker's term at once, and makes it deaf to roll calls.
func (w *worker) resign() {
	w.member.Close()
	w.member = nil
	w.standDown()
}

// linger is for a helper that stops. It leaves the group, and goes on with its share until the leader
// has saved and ended the term, so that no work is done again. It gives up on a leader that is silent.
func (w *worker) linger(ctx context.Context) {
	const patience = 5 * time.Second
	if w.member == nil || !w.staff.Working() {
		return
	}
	w.member.Offer(crew.Hand{Partitions: w.assignment.Partitions, Leaving: true})
	w.group.Close()
	left := time.Now()
	for ctx.Err() == nil && w.staff.Working() && time.Since(left) < drainTime-patience {
		if min(w.staff.Idle(), time.Since(left)) >= patience {
			return
		}
		time.Sleep(tick)
	}
}
