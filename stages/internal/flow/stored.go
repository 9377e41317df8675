package flow

import (
	"fmt"

	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event/spill"
	"github.com/etastream/etastream/stages/internal/flow/station"
	"github.com/etastream/etastream/stages/internal/format2"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/hold"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/match"
	"github.com/etastream/etastream/stages/internal/order"
	"github.com/etastream/etastream/stages/internal/shape"
)

// version is the format that root has.
const version = 3

// root has each stage's part of a checkpoint. The learner has a root of its own.
type root struct {
	Version int
	Shape   shape.Stored
	Order   []order.Stored
	Match   match.Stored
	History history.Stored
	Hold    hold.Stored
}

// Saved is the stages before the learner, as they were at one moment. Unless they are shared, it may be used while they go on.
type Saved struct {
	shape  shape.Stored
	order  []order.Stored
	match  func(*checkpoint.Writer) match.Stored
	middle func(*checkpoint.Writer) (history.Stored, hold.Stored)
}

// Save returns the state of a chain that has been flushed, or nil if its rows have no time.
func (c *Chain) Save() *Saved {
	if !c.Timed() {
		return nil
	}
	c.middle.halt()
	return &Saved{shape: c.shape.Save(), order: c.order.Save(), match: c.match.Save(), middle: c.middle.save()}
}

// Write puts it in a new writer.
func (s *Saved) Write(w *checkpoint.Writer) error {
	r := root{Version: version, Shape: s.shape, Order: s.order, Match: s.match(w)}
	r.History, r.Hold = s.middle(w)
	if w.Err == nil {
		w.PutValue(&w.Root, "stream", r)
	}
	return w.Err
}

// Roots names a chain's checkpoint. Each is empty for what has seen nothing.
type Roots struct{ Stream, Learner string }

// Load returns a chain that goes on, bit for bit, like the one that was saved.
func Load(config Config, roots Roots, read checkpoint.Reader) (*Chain, error) {
	c := New(config)
	var relearned bool
	if roots.Stream != "" {
		var err error
		relearned, err = loadStream(c, roots.Stream, read)
		if err != nil {
			return nil, fmt.Errorf("checkpoint %s: %w", roots.Stream, err)
		}
	}
	if relearned {
		return c, nil
	}
	learner, err := learn.Load(c.learnSpec(), config.Log, learn.Source{Root: roots.Learner, Read: read})
	if err != nil {
		return nil, err
	}
	c.teach(learner)
	return c, replanLearner(c, nil) // it may be from before a rewind, or an upgrade
}

// catchDamage, when deferred, takes the panic of a load for its error.
func catchDamage(err *error) {
	switch r := recover().(type) {
	case nil:
	case *spill.Fault:
		*err = r
	default: // an entry that runs past its end
		*err = checkpoint.ErrDamaged
	}
}

// loadStream reports whether it has brought the learner up to date as well.
func loadStream(c *Chain, name string, read checkpoint.Reader) (relearned bool, err error) {
	defer catchDamage(&err)
	data, err := read(name)
	if err != nil {
		return false, err
	}
	stored, err := checkpoint.VersionOf(data)
	switch {
	case err != nil:
		return false, err
	case stored == format2.Version:
		return loadFormat2(c, data, read)
	case stored == version:
		return false, load(c, name, data, read)
	}
	return false, fmt.Errorf("it has version %d, and this release reads up to %d: upgrade the job", stored, version)
}

func load(c *Chain, name string, data []byte, read checkpoint.Reader) error {
	var r root
	if err := checkpoint.Decode(data, &r); err != nil {
		return err
	}
	c.shape.Load(r.Shape)
	c.order.Load(r.Order)
	if c.config.Share == nil || r.History.Survey != nil {
		if err := c.match.Load(r.Match, read); err != nil {
			return err
		}
		return c.local.load(&r, read)
	}
	seat, err := c.config.Share(name)
	if err != nil {
		return err
	}
	if err := c.match.Load(r.Match, read); err != nil { // while the others load theirs
		return err
	}
	c.local, c.shared = nil, newShared(c, seat)
	c.middle = c.shared
	c.shared.do(station.Parcel{Task: station.Describe})
	return c.failure.get()
}
