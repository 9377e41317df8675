package station

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/forecast"
	"github.com/etastream/etastream/stages/internal/hold"
	"github.com/etastream/etastream/stages/internal/inline"
	"github.com/etastream/etastream/stages/internal/learn"
)

// Holder is the station that forecasts and scores the events of some shelves, and has them wait.
type Holder struct {
	Post
	Hold *hold.Stage
	// These are for other goroutines: the events in Hold, and the Unix nanoseconds at which it was last at work.
	Waiting, Heard atomic.Int64

	unpacker  unpacker
	model     outlook
	forecast  *forecast.Stage
	inline    *inline.Stage
	liveBasis *basis.Basis
	entries   []byte
}

// outlook is the learner, as it was last heard of. No row that is due changes it.
type outlook struct{ *learn.Outlook }

func (o *outlook) Layout() *encode.Layout {
	if o.Outlook == nil {
		return nil
	}
	return o.Basis.Layout
}

func (*outlook) Outputs() *schemas.Update   { return nil }
func (*outlook) Room() int                  { return math.MaxInt }
func (*outlook) IsNewClass(table.Cell) bool { return false }

// Run returns only with an error.
func (h *Holder) Run() error {
	h.unpacker.columns, h.inline = h.Columns, &inline.Stage{}
	h.forecast = forecast.New(&h.model, h.Hold.Features())
	for own := crew.Address(h.Seat.Rank); ; {
		h.Waiting.Store(h.Hold.Waiting())
		h.Heard.Store(time.Now().UnixNano())
		var s Share
		if err := h.Seat.Receive(crew.Keeper, own, &s); err != nil {
			return err
		}
		reply, err := h.take(&s)
		if err != nil {
			return err
		}
		if err := h.Seat.Send(own, crew.Leader, reply); err != nil {
			return err
		}
	}
}

func (h *Holder) take(s *Share) (r Reply, err error) {
	if err := h.hear(s.News); err != nil {
		return r, err
	}
	if err := h.foresee(s, &r); err != nil {
		return r, err
	}
	if s.Replan != nil {
		h.Hold.Replan(s.Replan.Features, s.Replan.Recall)
		h.forecast = forecast.New(&h.model, s.Replan.Features)
	}
	if s.Store != nil {
		r.Parts, err = h.store(*s.Store, func(w *checkpoint.Writer) { r.Stored = h.Hold.Save()(w) })
	}
	return r, err
}

func (h *Holder) hear(n *News) (err error) {
	if n == nil {
		return nil
	}
	h.Columns.Follow(n.Columns)
	switch {
	case n.OutlookBasis != nil:
		n.Outlook.Basis, err = basis.Decode(n.OutlookBasis)
		h.model.Outlook = n.Outlook
	case n.Outlook != nil:
		n.Outlook.Basis = h.model.Basis
		h.model.Outlook = n.Outlook
	}
	if n.Live == nil || err != nil {
		return err
	}
	p, err := n.Live.open(&h.liveBasis)
	h.inline = inline.New(n.Live.Asks)
	h.inline.Serve(p, 0)
	return err
}

// foresee passes the facts through the forecasts, the inline scores and the shelves, into a reply.
func (h *Holder) foresee(s *Share, r *Reply) error {
	facts, err := h.unpacker.unpack(s)
	if err != nil {
		return err
	}
	h.entries = h.entries[:0]
	next := func(facts []event.Fact) error {
		if err := h.inline.Answer(facts); err != nil {
			return err
		}
		h.reply(facts, r)
		return nil
	}
	for i := range facts {
		if full := h.forecast.Take(&facts[i]); !full {
			continue
		}
		if err := h.forecast.Flush(next); err != nil {
			return err
		}
	}
	return h.forecast.Flush(next)
}

func (h *Holder) reply(facts []event.Fact, r *Reply) {
	for i := range facts {
		f := &facts[i]
		if f.Kind != event.Came {
			continue
		}
		var said Said
		if f.Forecast != nil {
			said.Forecast = f.Forecast[:len(h.model.Blend.Constant)]
		}
		if answers := f.Row.Batch.Answers; answers != nil {
			said.Scores, said.Extra = answers[f.Row.Index].Scores, answers[f.Row.Index].Extra
		}
		r.Said = append(r.Said, said)
	}
	h.Hold.Hand(facts, func(entry []byte) {
		h.entries = append(h.entries, entry...)
		r.Entries = append(r.Entries, h.entries[len(h.entries)-len(entry):])
	})
}
