package worker

import (
	"context"

	"github.com/etastream/etastream/stages/internal/publish"
	"github.com/etastream/etastream/stages/internal/relay"
)

// outlet is the way to the history topic: this worker's relay, or that of the one which keeps a shared chain's history.
type outlet interface {
	publish.Relay
	Send(context.Context, relay.Served) error
	SendAll(context.Context, relay.Served) error
	Sync(context.Context, relay.Served) error
	Close()
}

func (l *leader) openOutlet(ctx context.Context) outlet {
	switch {
	case l.chain.Shared():
		return l.chain.Relay()
	case l.head.Standby:
		return (*relay.Relay)(nil)
	}
	return relay.New(ctx, l.w.cfg, l.w.Session.Client, l.w.log)
}

// cleared reports whether the history is as it was last given to the relay, but for its sums.
func (l *leader) cleared() bool {
	return l.chain.Served() == l.history.Store && l.chain.Editions().Oldest == l.oldest
}

// sendHistory passes the history to one of the relay's methods. Before it goes out without the sums of
// retired features, the models that read those must be barred from a rollback. That takes the publisher.
func (l *leader) sendHistory(ctx context.Context, send func(context.Context, relay.Served) error) error {
	if !l.cleared() {
		l.oldest = l.chain.Editions().Oldest
		if err := l.publisher.Outdate(ctx, l.oldest); err != nil {
			return err
		}
	}
	base := l.publisher.Base()
	l.history = relay.Served{Store: l.chain.Served(), Lineage: base.HistoryLineage(), Fence: base.Sequence}
	return send(ctx, l.history)
}

// sendHistoryAside is for when the publisher is in use. A history under a new plan waits for it.
func (l *leader) sendHistoryAside(ctx context.Context) error {
	if !l.cleared() {
		return nil
	}
	return l.relay.Send(ctx, l.history)
}
