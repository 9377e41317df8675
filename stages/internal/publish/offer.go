package publish

import (
	"context"
	"time"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// offer adds the candidate to the manifest's history and returns it encoded,
// unless a rollback or the gate holds it back.
func (p *Publisher) offer(next *store.Manifest, candidate *learn.Snapshot) (*schemas.File, error) {
	if candidate == nil {
		return nil, nil
	}
	if next.Standby {
		next.Ready = next.Ready || p.gate.Ready(next, candidate, p.cfg.Retrain)
		return nil, nil
	}
	p.session.Models.DropUnsent(next)
	if !p.gate.Admit(next, candidate) {
		return nil, nil
	}
	u := candidate.Update
	u.Lineage, u.Version, u.Created = next.Lineage, next.Sequence, time.Now().UTC()
	update, err := u.Encode()
	if err != nil {
		return nil, err
	}
	next.Add(store.Published{
		Created: u.Created, Rows: u.Rows, Recent: u.Recent, Basis: u.Basis, HistoryLineage: u.HistoryLineage,
		Point: next.Point(), Retrains: next.Retrains, Edition: next.Edition,
	}, p.cfg.Publish.History)
	return &schemas.File{Basis: candidate.Encoded, Update: update}, nil
}

// send publishes a candidate that was admitted, and so has a file.
func (p *Publisher) send(ctx context.Context, candidate *learn.Snapshot, file *schemas.File) error {
	if file == nil {
		return nil
	}
	live, err := predict.New(candidate.Basis, candidate.Update)
	if err != nil {
		return err
	}
	if err := p.session.Models.Publish(ctx, p.base, *file); err != nil {
		return err
	}
	p.gate.Live.Set(live)
	p.log.Info("published", "version", live.Update.Version, "rows", live.Update.Rows)
	return nil
}

// FollowLive takes up the live model, if someone else has published it.
func (p *Publisher) FollowLive(ctx context.Context) error {
	_, version := p.session.Models.Live()
	if live := p.gate.Live.Get(); version == 0 || live != nil && live.Update.Version >= version {
		return nil
	}
	file, err := p.session.Models.Read(ctx, "", 0)
	var live *predict.Predictor
	if err == nil {
		live, err = predict.Open(file)
	}
	if err != nil { // the next model that is published mends this
		p.log.Warn("the live model cannot be read", "cause", err)
		return ctx.Err()
	}
	p.gate.Live.Set(live)
	return nil
}
