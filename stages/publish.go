package stages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// save commits the learner with its positions and, if asked to, offers a model.
// The model's version is that of the commit, which comes first: so one number
// never names two models, and no model gets ahead of the stored state.
func (l *leader) save(ctx context.Context, publish bool) error {
	var candidate *learn.Snapshot
	covered := publish
	if publish && l.base.Held != store.HeldByRollback {
		var err error
		if candidate, err = l.learner.Snapshot(); err != nil && !errors.Is(err, learn.ErrNoRows) {
			l.log.Warn("the rows so far give no model", "cause", err)
			covered = false
		}
	}
	for {
		if err := errors.Join(l.state.Sync(ctx, 0), l.adoptHead()); err != nil {
			return err
		}
		next, fresh, err := l.checkpoint()
		if err != nil {
			return err
		}
		// A resume that came in meanwhile still waits for its model.
		next.Covered = covered && (candidate != nil || !next.Resumed || l.learner.Counts().Rows == 0)
		file, err := l.offer(next, candidate)
		if err != nil {
			return err
		}
		won, err := l.state.Commit(ctx, next, fresh)
		if err != nil {
			return err
		}
		if won {
			l.base = l.state.Head
			return l.saved(ctx, publish, candidate, file)
		}
	}
}

// checkpoint returns the next manifest, and the parts that it adds.
func (l *leader) checkpoint() (*store.Manifest, map[string][]byte, error) {
	stored := l.base.Checkpoint.Parts
	saved, err := l.learner.Save(func(name string) bool { _, ok := stored[name]; return ok })
	if err != nil {
		return nil, nil, err
	}
	next := l.base.Next()
	next.Settings, next.Progress, next.Epoch = storedSettings(l.cfg), l.progress.Clone(), l.epoch()
	next.Checkpoint = store.Checkpoint{Root: saved.Root, Parts: map[string]int64{}}
	for _, name := range saved.Names {
		if next.Checkpoint.Parts[name] = stored[name]; saved.Fresh[name] != nil {
			next.Checkpoint.Parts[name] = next.Sequence
		}
	}
	return next, saved.Fresh, nil
}

// offer adds the candidate to the manifest's history and returns it encoded,
// unless a rollback or the gate holds it back.
func (l *leader) offer(next *store.Manifest, candidate *learn.Snapshot) (*schemas.File, error) {
	if candidate == nil || next.Held == store.HeldByRollback {
		return nil, nil
	}
	l.dropUnsent(next)
	if live := l.monitor.Live(); l.cfg.Publish.Gate && !next.Resumed && live != nil && live.Update.Lineage == next.Lineage {
		if v := candidate.Compare(live); v.Worse {
			l.log.Warn("the gate holds back a model that is worse than the live one on the newest rows",
				"loss", v.Candidate, "live_loss", v.Live, "rows", v.Rows, "live_version", live.Update.Version)
			next.Held = store.HeldByGate
			next.GateHolds++
			return nil, nil
		}
	}
	u := candidate.Update
	u.Lineage, u.Version, u.Created = next.Lineage, next.Sequence, time.Now().UTC()
	update, err := u.Encode()
	if err != nil {
		return nil, err
	}
	next.Held, next.Resumed = "", false
	next.Add(store.Published{
		Version: report.Version{Created: u.Created, Rows: u.Rows, Recent: u.Recent},
		Basis:   u.Basis, Checkpoint: next.Checkpoint,
	}, l.cfg.Publish.History)
	return &schemas.File{Basis: candidate.Encoded, Update: update}, nil
}

// dropUnsent takes out of the history the models whose writers died before
// sending them.
func (c *cluster) dropUnsent(m *store.Manifest) {
	m.History = slices.DeleteFunc(m.History, func(p store.Published) bool { return !c.models.Has(m.Lineage, p.Version.Version) })
}

// saved does what follows a commit.
func (l *leader) saved(ctx context.Context, offered bool, candidate *learn.Snapshot, file *schemas.File) error {
	if file != nil {
		live, err := predict.New(candidate.Basis, candidate.Update)
		if err == nil {
			err = l.models.Publish(ctx, l.base, *file)
		}
		if err != nil {
			return err
		}
		l.monitor.SetLive(live)
		l.log.Info("published", "version", live.Update.Version, "rows", live.Update.Rows)
	}
	if offered {
		l.unpublished, l.published = time.Time{}, time.Now()
	}
	return nil
}

// completeLive reports whether the newest model in the history is on the topic.
// A rollback whose command died half-way is finished here.
func (c *cluster) completeLive(ctx context.Context) (bool, error) {
	head := c.state.Head
	if len(head.History) == 0 {
		return true, nil
	}
	newest := head.History[len(head.History)-1]
	if c.models.Has(head.Lineage, newest.Version.Version) {
		return true, nil
	}
	if err := c.models.Sync(ctx); err != nil || c.models.Has(head.Lineage, newest.Version.Version) {
		return true, err
	}
	if head.Held != store.HeldByRollback {
		return false, nil
	}
	file, err := c.models.Read(ctx, head.Lineage, newest.RollbackOf)
	if err != nil {
		return false, fmt.Errorf("the rollback to version %d cannot be finished; 'pipeline resume' gives it up: %w", newest.RollbackOf, err)
	}
	u, err := schemas.DecodeUpdate(file.Update)
	if err != nil {
		return false, err
	}
	u.Version, u.Created, u.RollbackOf = newest.Version.Version, newest.Created, newest.RollbackOf
	if file.Update, err = u.Encode(); err != nil {
		return false, err
	}
	return true, c.models.Publish(ctx, head, file)
}

// followLive gives the monitor the live model, if someone else has published it.
func (j *job) followLive(ctx context.Context) error {
	_, version := j.models.Live()
	if live := j.monitor.Live(); version == 0 || live != nil && live.Update.Version >= version {
		return nil
	}
	file, err := j.models.Read(ctx, "", 0)
	var live *predict.Predictor
	if err == nil {
		live, err = predict.Open(file)
	}
	if err != nil { // the next model that is published mends this
		j.log.Warn("the live model cannot be read", "cause", err)
		return ctx.Err()
	}
	j.monitor.SetLive(live)
	return nil
}
