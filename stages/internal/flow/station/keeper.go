package station

import (
	"context"
	"slices"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/cells"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/inline"
	"github.com/etastream/etastream/stages/internal/relay"
)

// Post is what each station is given.
type Post struct {
	Seat    *crew.Seat
	Columns *cells.Dictionary
	// WritePart stores one on the state topic. It is called beside those of other stations.
	WritePart func(ctx context.Context, place checkpoint.Place, name string, data []byte) error
}

func (p Post) store(place checkpoint.Place, put func(*checkpoint.Writer)) (checkpoint.Parts, error) {
	return place.Write(func(name string, data []byte) error { return p.WritePart(p.Seat.Life, place, name, data) }, put)
}

// Keeper is the station that has the history, and sends it to its consumers.
type Keeper struct {
	Post
	History *history.Stage
	Relay   *relay.Relay // may be nil
	Held    bool         // as of the last parcel, for the history to ask

	unpacker  unpacker
	inline    inline.Stage
	liveBasis *basis.Basis
	shares    []Share // by rank
}

// Run returns only with an error.
func (k *Keeper) Run() error {
	k.unpacker.columns, k.shares = k.Columns, make([]Share, k.Seat.Workers())
	for {
		var p Parcel
		if err := k.Seat.Receive(crew.Leader, crew.Keeper, &p); err != nil {
			return err
		}
		report, err := k.take(&p)
		if err != nil {
			return err
		}
		if err := k.Seat.Send(crew.Keeper, crew.Leader, report); err != nil {
			return err
		}
	}
}

func (k *Keeper) take(p *Parcel) (r Report, err error) {
	k.Held = p.Held
	if err := k.hear(p.News); err != nil {
		return r, err
	}
	if err := k.remember(p); err != nil {
		return r, err
	}
	if err := k.steer(p, &r); err != nil {
		return r, err
	}
	if err := k.deal(p, &r); err != nil {
		return r, err
	}
	if err := k.publish(p); err != nil {
		return r, err
	}
	if p.Store != nil {
		r.Parts, err = k.store(*p.Store, func(w *checkpoint.Writer) { r.Stored = new(k.History.Save()(w)) })
	}
	r.Standing = k.History.Standing()
	return r, err
}

func (k *Keeper) hear(n *News) error {
	if n == nil {
		return nil
	}
	k.Columns.Follow(n.Columns)
	if n.Live == nil {
		return nil
	}
	p, err := n.Live.open(&k.liveBasis)
	k.inline.Serve(inline.Bind(p, k.History.Served()), 0)
	return err
}

// remember passes the facts through the history, and into the shares.
func (k *Keeper) remember(p *Parcel) error {
	facts, err := k.unpacker.unpack(&p.Share)
	if err != nil {
		return err
	}
	for i := range facts {
		f := &facts[i]
		f.Features = nil
		if err := k.History.Take(f); err != nil {
			return err
		}
		k.inline.Take(f)
		if f.Kind == event.Due || f.Kind == event.Dropped {
			f.Cells = nil // the leader has the label
		} else if f.Kind != event.Came {
			continue
		}
		share := &k.shares[k.Seat.Holder(f.Event)]
		share.Facts = AppendFact(share.Facts, f)
	}
	return nil
}

// steer does a task on the history.
func (k *Keeper) steer(p *Parcel, r *Report) (err error) {
	var recall *event.Recall
	replanned := false
	switch p.Task { //nolint:exhaustive // the others are the relay's
	case Describe:
		replanned = true
	case Order:
		k.History.Order()
	case Revise:
		recall, err = k.History.Revise()
		replanned = recall != nil
	case Settle:
		err = k.History.Settle(func(feature string) bool { return slices.Contains(p.Reads, feature) })
		replanned = true
	case Freeze, Thaw:
		_, err = k.History.Freeze(p.Task == Freeze)
	}
	if replanned {
		r.Plan, r.Replan = k.History.Plan(), &Replan{Features: k.History.Features(), Recall: recall}
	}
	return err
}

// deal sends the shares that have anything in them.
func (k *Keeper) deal(p *Parcel, r *Report) error {
	for rank := range k.shares {
		s := Share{News: p.News, Facts: k.shares[rank].Facts, Answers: p.Answers, Replan: r.Replan, Store: p.Store}
		if p.Task == Describe { // which changes nothing
			s.Replan = nil
		}
		if s.News == nil && len(s.Facts) == 0 && s.Replan == nil && s.Store == nil {
			continue
		}
		if err := k.Seat.Send(crew.Keeper, crew.Address(rank), s); err != nil {
			return err
		}
		k.shares[rank].Facts = s.Facts[:0]
		r.Holders = append(r.Holders, rank)
	}
	return nil
}

// publish is the only use of the relay, so a keeper whose leader is gone writes nothing more.
func (k *Keeper) publish(p *Parcel) error {
	if p.Relay == nil || k.History.Standing().Editions.Oldest > p.Relay.Oldest {
		return nil
	}
	ctx, served := k.Seat.Life, relay.Served{Store: k.History.Served(), Lineage: p.Relay.Lineage, Fence: p.Relay.Fence}
	switch p.Task { //nolint:exhaustive // the others are the history's
	case SendAll:
		if err := k.Relay.SendAll(ctx, served); err != nil {
			return err
		}
		return k.Relay.Flush(ctx)
	case Sync:
		return k.Relay.Sync(ctx, served)
	case Collect:
		return k.Relay.Collect(ctx, p.Keep, p.Relay.Fence)
	}
	return k.Relay.Send(ctx, served)
}
