package schemas

import "slices"

// Trouble is something that is wrong with a job now. It ends when its cause does.
type Trouble struct {
	Kind TroubleKind `json:"kind"`
	// Grave says that the job is not learning as it should, and so is unhealthy.
	Grave bool `json:"grave"`
	// Text gives the figures, and what to do. It is a sentence without its capital and its full stop.
	Text string `json:"text"`
}

// TroubleKind names a trouble in a metric. A list has at most one of each.
type TroubleKind string

// The troubles of one process.
const (
	Stopped     TroubleKind = "stopped"
	KafkaAway   TroubleKind = "kafka_away"
	KafkaSilent TroubleKind = "kafka_silent"
	Starting    TroubleKind = "starting"
	Stalled     TroubleKind = "stalled"
)

// The troubles of a job.
const (
	RegistryAway    TroubleKind = "registry_away"
	NothingPasses   TroubleKind = "nothing_passes"   // data.where
	RowsUnlabelled  TroubleKind = "rows_unlabelled"  // that should carry their label
	LabelsRejected  TroubleKind = "labels_rejected"  // they cannot be read
	LabelsLate      TroubleKind = "labels_late"      // they come after the wait
	LabelsUnmatched TroubleKind = "labels_unmatched" // they find no event
	LabelsSilent    TroubleKind = "labels_silent"    // their topic, or one of its partitions, is silent or far behind
	LabelsMissing   TroubleKind = "labels_missing"   // a stretch of events has next to none
	EventsMistimed  TroubleKind = "events_mistimed"
	LabelsMistimed  TroubleKind = "labels_mistimed"
	InputRejected   TroubleKind = "input_rejected"
	ColumnMissing   TroubleKind = "column_missing"
	ColumnRetyped   TroubleKind = "column_retyped"
	ColumnUnknown   TroubleKind = "column_unknown" // an expression reads it, and no row has had it
	ColumnNew       TroubleKind = "column_new"
	Useless         TroubleKind = "no_better_than_constant"
	DoubtfulTask    TroubleKind = "doubtful_task"
	HeldByGate      TroubleKind = "held_by_gate"
	HeldByRollback  TroubleKind = "held_by_rollback"
	HeldByRetrain   TroubleKind = "held_by_retrain"
	NoModel         TroubleKind = "no_model" // to score with
	Behind          TroubleKind = "behind"
	OpenTransaction TroubleKind = "open_transaction"
	Idle            TroubleKind = "idle"
)

var processKinds = []TroubleKind{Stopped, KafkaAway, KafkaSilent, Starting, Stalled}

// TroubleKinds lists them all, causes before their effects.
var TroubleKinds = append(slices.Clip(processKinds),
	RegistryAway, NothingPasses, RowsUnlabelled, LabelsRejected, LabelsLate, LabelsUnmatched, LabelsSilent, LabelsMissing,
	EventsMistimed, LabelsMistimed, ColumnMissing, ColumnRetyped, ColumnUnknown, InputRejected, Useless, DoubtfulTask,
	HeldByGate, HeldByRollback, HeldByRetrain, NoModel, Behind, OpenTransaction, Idle, ColumnNew,
)

// OfProcess reports whether it says nothing of the job's other workers.
func (t Trouble) OfProcess() bool { return slices.Contains(processKinds, t.Kind) }

// Troubles returns a list in its order: the grave ones first, and causes before their effects.
// It leaves out those without a text, and all but the first of a kind.
func Troubles(all ...Trouble) (list []Trouble) {
	for _, t := range all {
		if t.Text != "" && !slices.ContainsFunc(list, func(other Trouble) bool { return other.Kind == t.Kind }) {
			list = append(list, t)
		}
	}
	rank := func(t Trouble) int {
		place := slices.Index(TroubleKinds, t.Kind)
		if t.Grave {
			return place - len(TroubleKinds)
		}
		return place
	}
	slices.SortStableFunc(list, func(a, b Trouble) int { return rank(a) - rank(b) })
	return list
}

// SameTroubles reports whether two lists differ at most in their texts.
func SameTroubles(a, b []Trouble) bool {
	return slices.EqualFunc(a, b, func(x, y Trouble) bool { return x.Kind == y.Kind && x.Grave == y.Grave })
}
