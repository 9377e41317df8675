package worker

import (
	"context"

	"github.com/etastream/etastream/stages/internal/flow"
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

// historian gives a chain's history to its outlet. Before that goes out without the sums of retired
// features, the models that read those must be barred from a rollback, which takes the publisher.
type historian struct {
	chain     *flow.Chain
	publisher *publish.Publisher
	relay     outlet

	given  relay.Served // last
	oldest int64        // the edition that it then had
}

func (w *worker) newHistorian(ctx context.Context, chain *flow.Chain) *historian {
	h := &historian{chain: chain, publisher: w.Publisher}
	switch {
	case chain.Shared():
		h.relay = chain.Relay()
	case w.Publisher.Base().Standby:
		h.relay = (*relay.Relay)(nil)
	default:
		h.relay = relay.New(ctx, w.cfg, w.Session.Client, w.log)
	}
	return h
}

// cleared reports whether the history is as it was last given, but for its sums.
func (h *historian) cleared() bool {
	return h.chain.Served() == h.given.Store && h.chain.Editions().Oldest == h.oldest
}

// give passes the history to one of the outlet's methods.
func (h *historian) give(ctx context.Context, send func(outlet, context.Context, relay.Served) error) error {
	if !h.cleared() {
		h.oldest = h.chain.Editions().Oldest
		if err := h.publisher.Outdate(ctx, h.oldest); err != nil {
			return err
		}
	}
	base := h.publisher.Base()
	h.given = relay.Served{Store: h.chain.Served(), Lineage: base.HistoryLineage(), Fence: base.Sequence}
	return send(h.relay, ctx, h.given)
}

// giveAside is for when the publisher is in use. A history under a new plan waits for it.
func (h *historian) giveAside(ctx context.Context) error {
	if !h.cleared() {
		return nil
	}
	return h.relay.Send(ctx, h.given)
}
