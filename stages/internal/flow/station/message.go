// Package station is the middle of a chain, spread over the workers of a term:
//
//	leader  →  keeper  →  holders  →  leader
//	match      history    forecast, inline, hold    learn
//
// The leader sends parcels of facts to the keeper, which gives the events their features and passes each
// holder its share. The keeper reports on each parcel, and a holder replies to each share, in order.
package station

import (
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/hold"
)

// Parcel goes from the leader to the keeper.
type Parcel struct {
	Share
	Held  bool   `cbor:",omitempty"` // an older model is being held live
	Relay *Relay `cbor:",omitempty"` // nil while the history is not to be sent to consumers
	// Task is done after the facts.
	Task  Task     `cbor:",omitempty"`
	Reads []string `cbor:",omitempty"` // the features that the model does, for Settle
	Keep  []string `cbor:",omitempty"` // the lineages whose histories stay, for Collect
}

// Task is one of the methods of the history or of its relay.
type Task int

// The tasks. Under Describe, Revise and Settle the report has the plan.
const (
	None Task = iota
	Describe
	Order
	Revise
	Settle
	Freeze
	Thaw
	SendAll
	Sync
	Collect
)

// Relay is the terms on which the history goes to its topic.
type Relay struct {
	Lineage string
	Fence   int64
	// Oldest is the edition before which no model can be rolled back to. A history that has dropped more waits.
	Oldest int64
}

// Share goes from the keeper to a holder, which takes its fields in order.
type Share struct {
	News    *News             `cbor:",omitempty"`
	Facts   []byte            `cbor:",omitempty"`
	Answers bool              `cbor:",omitempty"` // the events are to have inline scores
	Replan  *Replan           `cbor:",omitempty"`
	Store   *checkpoint.Place `cbor:",omitempty"`
}

// Replan is a change of the features that events get.
type Replan struct {
	Features []string
	Recall   *event.Recall
}

// Report goes from the keeper to the leader.
type Report struct {
	Standing history.Standing
	Holders  []int `cbor:",omitempty"` // the ranks of those that have a share, and so reply

	Plan   *schemas.History `cbor:",omitempty"`
	Replan *Replan          `cbor:",omitempty"`

	Stored *history.Stored  `cbor:",omitempty"`
	Parts  checkpoint.Parts `cbor:",omitzero"`
}

// Reply goes from a holder to the leader.
type Reply struct {
	Said    []Said   `cbor:",omitempty"` // for each event that came
	Entries [][]byte `cbor:",omitempty"` // for each that is due

	Stored hold.Stored      `cbor:",omitempty"`
	Parts  checkpoint.Parts `cbor:",omitzero"`
}

// Said is what the models say of an event. Each is nil where there was none, or it could not read the row.
type Said struct {
	_             struct{}  `cbor:",toarray"`
	Forecast      []float64 // without the members'
	Scores, Extra []float64 // of the live model
}
