// Package publish commits a learner's checkpoints, and sends the models that pass
// the gate to the model topic.
package publish

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/flow"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// Publisher saves and publishes for whichever learner its worker leads.
type Publisher struct {
	// Muted says that it offers no model, since another training is to take over.
	Muted bool

	turn    *sync.Mutex // to commit, so that a long save is not beaten by the other training's time and again
	cfg     *config.Config
	log     *slog.Logger
	session *store.Session
	gate    Gate

	base        *store.Manifest // the checkpoint that the learner went on from
	unpublished time.Time       // since when there is something new to publish; zero if not
	published   time.Time
	agreed      time.Time // when the stored troubles last were the present ones
	stored      time.Time // when the learner's parts were last written
	storedRows  int64     // and the rows that it had
	drifts      int       // that it had then
	importance  importance
}

// Work is a learner, with the stages before it and the input that they have counted.
type Work struct {
	Learner  *learn.Learner
	Stream   *flow.Saved // nil unless events have a time, and the work is to be stored
	Relay    Relay       // has been given the history as of this work
	Status   flow.Status
	Troubles []schemas.Trouble // the job's, of which the status has some
	Progress store.Progress
	Sharing  string // as in the manifest
}

// Relay is what a save needs of the one that writes the history topic.
type Relay interface {
	Flush(ctx context.Context) error
	Collect(ctx context.Context, keep []string, sequence int64) error
}

// Rows counts what has been read, whether it has been learned or is waiting.
func (w Work) Rows() int64 {
	if w.Status.Join == nil {
		return w.Learner.Counts().Rows
	}
	return w.Status.Join.Events()
}

// Occasion is why some work is saved.
type Occasion int

// The occasions. From Routine on the job goes on, so that the learner need not be stored.
const (
	StoreOnly Occasion = iota // no model is offered
	Final                     // the learner is stored, and its model is offered
	Routine                   // its model is offered
	Midstream                 // likewise, and rows are still coming, so the model need not wait for a basis
)

// ErrOvertaken means that someone else has replaced the learner's checkpoint, or that a rollback
// needs the history as it was stored.
var ErrOvertaken = errors.New("overtaken")

// New returns a publisher that keeps the gate's live model up to date.
func New(cfg *config.Config, session *store.Session, gate Gate, log *slog.Logger) *Publisher {
	return &Publisher{cfg: cfg, log: log, session: session, gate: gate, turn: new(sync.Mutex)}
}

// Beside returns a muted publisher for one of two trainings that a worker leads at once.
func (p *Publisher) Beside(cfg *config.Config, session *store.Session, log *slog.Logger) *Publisher {
	return &Publisher{Muted: true, cfg: cfg, log: log, session: session, gate: p.gate, turn: p.turn}
}

// Begin starts over, for a learner that was loaded from the manifest.
func (p *Publisher) Begin(base *store.Manifest, w Work) {
	p.stored, p.storedRows, p.drifts = time.Now(), w.Rows(), w.Learner.Counts().Drifts
	p.base, p.unpublished, p.published = base, time.Time{}, time.Time{}
	p.agreed = time.Now()
}

// Base returns the manifest that holds the learner as it was last saved.
func (p *Publisher) Base() *store.Manifest { return p.base }

// Changed notes that the learner has had something new since the given time, unless
// that is zero.
func (p *Publisher) Changed(since time.Time) {
	if p.unpublished.IsZero() {
		p.unpublished = since
	}
}

// Behind reports whether there is something new to publish.
func (p *Publisher) Behind() bool { return !p.unpublished.IsZero() }

// A learner is stored once the rows since are worth its bytes, or after a while.
const (
	bytesPerRow = 64
	storeEvery  = 15 * time.Minute
)

// Unstored reports whether a restart would have to read some input again.
func (p *Publisher) Unstored() bool { return p.base.Checkpoint.Replay != nil }

// Overdue reports whether it has been so for too long.
func (p *Publisher) Overdue() bool { return p.Unstored() && time.Since(p.stored) > storeEvery }

// Due reports whether it is time to publish: at once on a quiet stream, and on a
// busy one as late as the interval allows.
func (p *Publisher) Due(quiet bool) bool {
	interval := p.cfg.Publish.Every * 9 / 10
	return p.Behind() && time.Since(p.published) >= interval && (quiet || time.Since(p.unpublished) >= interval)
}

// Silent reports whether no model has gone out yet.
func (p *Publisher) Silent() bool { return p.published.IsZero() && p.gate.Live.Get() == nil }

// Poll takes in what operators' commands and other writers have done.
func (p *Publisher) Poll(ctx context.Context) error {
	if err := p.adoptHead(ctx); err != nil {
		return err
	}
	whole, err := p.session.CompleteLive(ctx)
	if !whole || !p.base.Covered {
		p.Changed(time.Now())
	}
	if err != nil {
		return err
	}
	return p.FollowLive(ctx)
}

// adoptHead moves the base to the head, unless that holds another learner.
func (p *Publisher) adoptHead(ctx context.Context) error {
	state := p.session.State
	if err := state.Sync(ctx, 0); err != nil {
		return err
	}
	rolledBack := p.cfg.Remembers() && state.Head.Frozen() && !p.base.Frozen()
	if rolledBack || !state.Head.SameLearner(p.base) {
		return ErrOvertaken
	}
	p.base = state.Head
	return nil
}

// Save commits the learner with its positions, and offers a model if the occasion has one.
// The model's version is that of the commit, which comes first: so one number
// never names two models, and no model gets ahead of the stored state.
func (p *Publisher) Save(ctx context.Context, w Work, occasion Occasion) error {
	candidate, covered := p.candidate(w, occasion)
	if err := w.Relay.Flush(ctx); err != nil { // so that no model precedes its history
		return err
	}
	p.turn.Lock()
	defer p.turn.Unlock()
	for {
		if err := p.Outdate(ctx, w.Status.Editions.Oldest); err != nil {
			return err
		}
		next, fresh, err := p.checkpoint(w, occasion)
		if err == nil && w.Stream != nil {
			err = p.addStream(ctx, w.Stream, next, fresh)
		}
		if err != nil {
			return err
		}
		// A resume that came in meanwhile still waits for its model.
		resumeWaits := next.Publishing == store.Resumed && candidate == nil && w.Learner.Rows() > 0 && p.heard()
		next.Covered = (covered || p.storesWhatIsCovered(w)) && !resumeWaits
		file, err := p.offer(next, candidate)
		if err != nil {
			return err
		}
		won, err := p.session.State.Commit(ctx, next, fresh)
		if err != nil {
			return err
		}
		if !won {
			continue
		}
		if err := p.committed(ctx, w); err != nil {
			return err
		}
		if err := p.send(ctx, candidate, file); err != nil {
			return err
		}
		if occasion != StoreOnly {
			p.unpublished, p.published = time.Time{}, time.Now()
		}
		return nil
	}
}

// Outdate moves the base to the head, and sees to it that no model before the oldest edition can
// be rolled back to. That takes a commit of its own, since the history goes out before a save's.
// If a hold on such a model has come first, the work is given up: read again under the hold, it keeps the sums.
func (p *Publisher) Outdate(ctx context.Context, oldest int64) error {
	for {
		if err := p.adoptHead(ctx); err != nil {
			return err
		}
		next := p.base.Next()
		versions := next.Outdate(oldest)
		if len(versions) == 0 {
			return nil
		}
		newest := next.History[len(next.History)-1].Version
		if next.Publishing.Hold() != "" && slices.Contains(versions, newest) {
			return ErrOvertaken
		}
		won, err := p.session.State.Commit(ctx, next, nil)
		if err != nil {
			return err
		}
		if won {
			p.log.Info("the history drops the sums of retired features, so these versions can no longer be rolled back to", "versions", versions)
		}
	}
}

// Tell stores the job's troubles, for the other workers and for inspect, once a change of them has lasted and no save has had it.
func (p *Publisher) Tell(ctx context.Context, troubles []schemas.Trouble) error {
	const lasting = 2 * time.Second
	if p.base.Standby || schemas.SameTroubles(troubles, p.base.Troubles) {
		p.agreed = time.Now()
	}
	if time.Since(p.agreed) < lasting {
		return nil
	}
	p.turn.Lock()
	defer p.turn.Unlock()
	if err := p.adoptHead(ctx); err != nil {
		return err
	}
	next := p.base.Next()
	next.Troubles = troubles
	if _, err := p.session.State.Commit(ctx, next, nil); err != nil { // one that loses is made again
		return err
	}
	return p.adoptHead(ctx)
}

// heard reports whether its models count: they go out, or they tell when their training may take over.
func (p *Publisher) heard() bool { return !p.Muted || p.base.Standby }

// storesWhatIsCovered reports whether the work is only the parts of what was last offered.
func (p *Publisher) storesWhatIsCovered(w Work) bool {
	return p.base.Covered && p.Unstored() && !p.Behind() && maps.Equal(w.Progress.Positions, p.base.Progress.Positions)
}

// committed takes up the manifest that holds some work.
func (p *Publisher) committed(ctx context.Context, w Work) error {
	p.base, p.drifts = p.session.State.Head, w.Learner.Counts().Drifts
	if p.Unstored() {
		return nil
	}
	p.stored, p.storedRows = time.Now(), w.Rows()
	if len(p.base.History) == 0 { // consumers still have a model from before a reset
		return nil
	}
	var lineages []string
	for _, model := range p.base.History {
		lineages = append(lineages, model.HistoryLineage)
	}
	return w.Relay.Collect(ctx, lineages, p.base.Sequence)
}
