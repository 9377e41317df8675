package flow

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event/spill"
	"github.com/etastream/etastream/stages/internal/flow/station"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/hold"
	"github.com/etastream/etastream/stages/internal/relay"
	"github.com/etastream/etastream/stages/internal/shape"
)

// Staff runs one worker's stations, in one term after another. Between terms it keeps its shelves,
// so that it loads only those that it gains. It is not safe for concurrent use.
type Staff struct {
	Config Config
	// Each of these may return nil.
	OpenDisk  func() *spill.Folder
	OpenRelay func(context.Context) *relay.Relay
	// WritePart is that of a [station.Post].
	WritePart func(ctx context.Context, place checkpoint.Place, name string, data []byte) error

	seat    *crew.Seat
	holder  *station.Holder
	disk    *spill.Folder // of the shelves
	running sync.WaitGroup
	failure *failure
}

// Start loads the stations of a seat and sets them to work, after a Stop. An error has ended the term.
func (s *Staff) Start(seat *crew.Seat, read checkpoint.Reader) (err error) {
	s.seat, s.failure = seat, &failure{}
	defer func() { s.fail(err) }()
	defer catchDamage(&err)
	var r root
	if err := read.Decode(seat.Root, &r); err != nil {
		return err
	}
	if err := s.startHolder(&r, read); err != nil || seat.Rank != crew.Keeper.Rank() {
		return err
	}
	return s.startKeeper(&r, read)
}

// post has columns of its own, since one station may hear of new ones before another.
func (s *Staff) post(r *root) (station.Post, *shape.Stage) {
	shapes := shape.New(shapeSpec(s.Config.Job))
	shapes.Load(r.Shape)
	return station.Post{Seat: s.seat, Columns: shapes.Columns, WritePart: s.WritePart}, shapes
}

func (s *Staff) startHolder(r *root, read checkpoint.Reader) error {
	if s.holder == nil {
		s.disk = s.OpenDisk()
	}
	post, _ := s.post(r)
	spec := hold.Spec{Columns: post.Columns, Disk: s.disk}
	for _, rank := range s.seat.Owners {
		spec.Own = append(spec.Own, rank == s.seat.Rank)
	}
	shelves := hold.New(spec)
	if s.holder != nil {
		shelves.Inherit(s.holder.Hold)
	}
	s.holder = &station.Holder{Post: post, Hold: shelves}
	if err := shelves.Load(r.Hold, read); err != nil {
		return err
	}
	s.run(s.holder.Run)
	return nil
}

func (s *Staff) startKeeper(r *root, read checkpoint.Reader) error {
	post, shapes := s.post(r)
	keeper, config := &station.Keeper{Post: post}, s.Config
	config.Disk, config.Held = s.OpenDisk(), func() bool { return keeper.Held }
	context.AfterFunc(s.seat.Life, config.Disk.Close)
	keeper.History = history.New(historySpec(config, shapes), config.Log)
	if err := keeper.History.Load(r.History, read); err != nil {
		return err
	}
	keeper.Relay = s.OpenRelay(s.seat.Life)
	s.run(func() error {
		defer keeper.Relay.Close()
		return keeper.Run()
	})
	return nil
}

func (s *Staff) run(station func() error) {
	s.running.Go(func() {
		defer func() {
			if r := recover(); r != nil {
				s.fail(spill.Recovered(r))
			}
		}()
		s.fail(station())
	})
}

// fail passes over nil, and over what follows from the term's end.
func (s *Staff) fail(err error) {
	if err != nil && s.seat.Life.Err() == nil {
		s.failure.set(err)
		s.seat.Fail(fmt.Errorf("worker %d of %d: %w", s.seat.Rank+1, s.seat.Workers(), err))
	}
}

// Working reports whether it is in a term.
func (s *Staff) Working() bool { return s.seat != nil && s.seat.Life.Err() == nil }

// Idle returns for how long no work has come in a term.
func (s *Staff) Idle() time.Duration { return time.Since(time.Unix(0, s.holder.Heard.Load())) }

// Waiting returns the number of events that it holds in a term.
func (s *Staff) Waiting() int64 {
	if !s.Working() {
		return 0
	}
	return s.holder.Waiting.Load()
}

// Shelves returns the numbers of those that it has.
func (s *Staff) Shelves() []int {
	if s.holder == nil {
		return nil
	}
	return s.holder.Hold.Shelves()
}

// Stop ends its term, if that still lasts. It returns the failure of its own stations, after which it has no shelves.
func (s *Staff) Stop() error {
	if s.seat == nil {
		return nil
	}
	s.seat.End(&crew.Ended{Why: "a worker has left"})
	s.running.Wait()
	s.seat = nil
	err := s.failure.get()
	if err != nil {
		s.Drop()
	}
	return err
}

// Drop lets go of the shelves, after a Stop.
func (s *Staff) Drop() {
	s.disk.Close()
	s.holder, s.disk = nil, nil
}
