package flow

import (
	"time"

	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/flow/station"
	"github.com/etastream/etastream/stages/internal/hold"
	"github.com/etastream/etastream/stages/internal/inline"
)

// circuit sends facts round the stations in parcels, and gives the learner what comes back, in their order.
// After a failure of the chain it does nothing.
type circuit struct {
	chain  *Chain
	seat   *crew.Seat
	herald station.Herald
	relay  *station.Relay // nil until the history is to go to its topic

	live     *predict.Predictor
	inline   *inline.Stage // which here only compares
	features []string

	open     station.Share
	packed   int            // facts in it
	kept     *event.Facts   // of those, the events that came and that are due
	underWay []*event.Facts // the same of each parcel, oldest first
	last     trip
	events   int64
	moved    time.Time // when a parcel last had facts
	sent     time.Time
}

// trip is what has come back of a parcel.
type trip struct {
	station.Report
	replies []station.Reply // by rank
}

// What is under way is forecast by an older learner. So a parcel has a small part of the events so far, up
// to a size that dwarfs the cost of a message. An event gives about four facts.
const (
	eventsPerFact, leastFacts, mostFacts = 32, 256, 8192
	mostUnderWay                         = crew.Window - 2
)

func newCircuit(c *Chain, seat *crew.Seat) *circuit {
	return &circuit{chain: c, seat: seat, inline: inline.New(c.config.Asks), kept: &event.Facts{}}
}

// pack adds a fact to the next parcel, and reports whether that is full.
func (c *circuit) pack(f *event.Fact) (full bool) {
	switch f.Kind { //nolint:exhaustive // the others need not be kept
	case event.Read: // which no station needs
		return false
	case event.Came:
		c.events = f.Event
		c.open.Answers = c.open.Answers || f.Row.Batch != nil && f.Row.Batch.Answers != nil
		c.kept.Add(&event.Fact{Kind: f.Kind, Event: f.Event, Row: f.Row})
	case event.Due:
		c.kept.Add(f)
	}
	c.open.Facts = station.AppendFact(c.open.Facts, f)
	c.packed++
	return int64(c.packed) >= min(max(c.events/eventsPerFact, leastFacts), mostFacts) || len(c.open.Facts) >= parcelBytes
}

// dispatch sends the facts so far in a parcel. It takes in those that are back, and waits for one if too many are not.
func (c *circuit) dispatch(p station.Parcel) {
	if c.chain.failure.get() == nil {
		c.chain.failure.set(c.send(p))
	}
	c.underWay = append(c.underWay, c.kept)
	c.open, c.packed, c.kept = station.Share{Facts: c.open.Facts[:0]}, 0, &event.Facts{}
	for len(c.underWay) > mostUnderWay || len(c.underWay) > 1 && c.isBack() {
		c.receive()
	}
}

func (c *circuit) send(p station.Parcel) (err error) {
	chain := c.chain
	p.Facts, p.Answers, p.Relay = c.open.Facts, c.open.Answers, c.relay
	p.Held = chain.config.Held != nil && chain.config.Held()
	c.sent = time.Now()
	if c.packed > 0 { // or else nothing needs the news yet
		c.moved = c.sent
		p.News, err = c.herald.News(chain.shape.Columns.All(), chain.learner.Forecaster().Outlook())
		if err != nil {
			return err
		}
	}
	return c.seat.Send(crew.Leader, crew.Keeper, p)
}

// isBack reports whether the oldest parcel has been all the way round.
func (c *circuit) isBack() bool {
	for rank := range c.seat.Workers() {
		if !c.seat.Has(crew.Address(rank), crew.Leader) {
			return false
		}
	}
	return c.seat.Has(crew.Keeper, crew.Leader)
}

// drain returns once all the facts so far are back.
func (c *circuit) drain() {
	if c.packed > 0 {
		c.dispatch(station.Parcel{})
	}
	for len(c.underWay) > 0 {
		c.receive()
	}
}

func (c *circuit) receive() {
	facts := c.underWay[0].List
	c.underWay = c.underWay[1:]
	if c.chain.failure.get() == nil {
		c.chain.failure.set(c.collect(facts))
	}
}

func (c *circuit) collect(facts []event.Fact) error {
	t := trip{replies: make([]station.Reply, c.seat.Workers())}
	if err := c.seat.Receive(crew.Keeper, crew.Leader, &t.Report); err != nil {
		return err
	}
	for _, rank := range t.Holders {
		if err := c.seat.Receive(crew.Address(rank), crew.Leader, &t.replies[rank]); err != nil {
			return err
		}
	}
	c.last = t
	if err := c.answer(facts, t.replies); err != nil {
		return err
	}
	entry := func(event int64) []byte { return pop(&t.replies[c.seat.Holder(event)].Entries) }
	err := c.chain.learn(hold.Handed(facts, entry, c.features, c.chain.shape.Columns))
	if t.Replan != nil {
		c.features = t.Replan.Features
	}
	return err
}

func pop[T any](list *[]T) T {
	first := (*list)[0]
	*list = (*list)[1:]
	return first
}

// answer puts what the models have said of the events into their batches.
func (c *circuit) answer(facts []event.Fact, replies []station.Reply) (err error) {
	var answer predict.Result
	if c.live != nil && c.chain.config.Job.Score.Inline {
		answer, err = c.live.Empty(c.chain.config.Asks)
	}
	outputs := c.chain.learner.Forecaster().Outputs()
	for i := range facts {
		f := &facts[i]
		if f.Kind != event.Came {
			continue
		}
		said, b, row := pop(&replies[c.seat.Holder(f.Event)].Said), f.Row.Batch, f.Row.Index
		if b == nil {
			continue
		}
		f.Forecast = said.Forecast
		if b.Forecasts != nil && said.Forecast != nil {
			b.Forecasts[row] = predict.Result{Update: outputs, Scores: said.Forecast}
		}
		switch {
		case b.Answers == nil || c.live == nil:
		case said.Scores == nil:
			_, faults := b.Encode(c.live.Basis.Layout)
			b.Answers[row].Fault = faults[row]
		default:
			answer.Scores, answer.Extra = said.Scores, said.Extra
			b.Answers[row].Result = answer
		}
	}
	c.inline.Compare(facts)
	return err
}
