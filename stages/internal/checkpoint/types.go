package checkpoint

import (
	"github.com/etastream/etastream/internal/num/packed"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// These types are the stored format, by their fields' names or tags. No stored name ever
// changes, and the working types are converted to and from them.

// Version is that of the roots which are written.
const Version = 2

// Root is the part that holds all that changes at every step.
type Root struct {
	Version  int
	Rows     int64
	Rejected map[string]int64
	Warmup   *Warmup

	Fields    []schemas.Field
	Unused    []string
	Newcomers []Newcomer
	Target    Target
	Guard     Guard
	Pending   Rows
	Forecasts packed.Floats[float64] `cbor:"Said,omitempty"` // of the pending rows

	Seen, From, Solo int64
	Sample, Rare     Sample
	Champion         *Race
	Build            *Build
	Review           Review
	Detector         Detector
	Scoreboard       Scoreboard
	Evidence         Evidence
}

// Work is the outcome of one delegate's round.
type Work struct {
	Rows       int64
	Rejected   map[string]int64
	NewClasses []string // which the learner must add before the round can count
	Wild       bool     // there were labels or columns that only the learner can judge
	Target     Target   // with the counts of this round alone
	Reach      []float64
	Sample     Rows
	Blocks     [][2]float64 // mean losses of the model and the constant
	Scoreboard Scoreboard
	Evidence   Evidence
	Race       *Race
}

// Newcomer is a column that may be adopted, with its first values.
type Newcomer struct {
	Name   string
	Nested bool
	Cells  []Cell
}

// Guard is the watch for wild labels.
type Guard struct {
	Centre, Reach []float64
	Held          Rows
	Calm          int
	Strays        int `cbor:",omitempty"`
}

// Sample is rows from the whole past.
type Sample struct {
	Capacity int
	Segments []string // the names of parts that hold a Segment
	Tail     Segment
	Upgraded []Segment `cbor:"-"` // in place of Segments, from version 1
}

// Segment is some rows, and the place of each in the stream.
type Segment struct {
	Rows   Rows
	Places []int64
}

// Build is all that a basis in the making depends on.
type Build struct {
	Reason          string
	Sample, Rare    Sample
	Target          Target
	Start, Due      int64
	From, Rise      int64
	Strength        float64
	Steady, Adapted packed.Floats[float32]
}

// Review is when a basis may next be built.
type Review struct {
	Due, Last, Tried, Debt, Rise, Wider int64
	Early                               bool
	Promotions                          int
}

// Detector is the watch for drift.
type Detector struct {
	Alarms, Count, Blocks, Bad int
	Sums, Means, Variances     [2]float64
	Excess                     float64
}

// Mixture is the shares of a race's members, and how they have done of late.
type Mixture struct {
	Shares, Losses, Gaps []float64
	Rows, Level          float64
	Calm                 int64
	Volatile             int64 `cbor:"Hurry"`
	Record               [2]float64
	Recorded             float64
	Constant             []float64
	Weight               float64
}

// Rows stores an encode.Rows.
type Rows struct {
	Width  int
	Values packed.Floats[float64]
	Texts  int
	Tokens [][]uint32
}

// Warmup is the rows that wait for the warm-up's end.
type Warmup struct {
	Names           []string
	Nested, Lacking []string `cbor:",omitempty"`
	Rows            []RawRow
	Varied          bool
	Wait            int
}

// RawRow is one of them.
type RawRow struct {
	Place   string
	Labels  []Cell
	Weight  float64
	Numbers []float64
	Cells   map[int]Cell
}

// Cell stores a table.Cell.
type Cell struct {
	Kind   table.Kind // whose numbers are part of the format
	Zoned  bool       `cbor:",omitempty"`
	Offset int32      `cbor:",omitempty"`
	Num    float64
	Str    string
	Vec    []float64
}

// Target is what is predicted.
type Target struct {
	Labels            int
	Loss              string
	Classes, Keys     []string
	Closed            bool
	Means, Deviations []float64
	Scale             float64
	Seen, Weight      float64
	Sums              []float64
}

// Race is a basis and its racers.
type Race struct {
	ID                    string
	BasisPart, MetricPart string
	Built                 int
	Profile               []Extent
	Racers                []Racer
	Leader, Steps         int
	Cursor                int64
	Mixture               *Mixture `cbor:",omitempty"` // absent in version 1
}

// Extent stores a design.Extent.
type Extent struct {
	Low, High float64
	Levels    []float64
	Outside   float64
	Trend     bool `cbor:",omitempty"`
}

// Racer is one solver, as it marshals itself, and its standing.
type Racer struct {
	Strength, HalfLife float64
	Uniform            bool
	Loss               float64
	Squares            float64 `cbor:",omitempty"`
	Trained            int
	Solver             []byte
}

// Scoreboard has the errors of the published model, the constant and the baseline.
type Scoreboard struct {
	Total, Recent [3]Tally
	Spreads       []Spread `cbor:",omitempty"`
	Lapse         Lapse    `cbor:",omitzero"`
}

// Lapse stores the watch on a model that has stopped being better than a constant.
type Lapse struct {
	Model, Constant, Rows float64
	Usual                 float64
	Lapsed                bool
}

// Spread stores an interval.Tracker.
type Spread struct {
	Level  float64
	Tables []schemas.SpreadTable
	Counts [][]float64
	Ratios []float64
	Seen   float64
}

// Tally stores a tally.Tally.
type Tally struct {
	Values, Squared, Absolute float64
	Labels, Errors            float64
	Scored, LogLoss           float64
	Bounds, Pinball, Covered  float64 `cbor:",omitempty"`
	Counts, Deviance          float64 `cbor:",omitempty"`
	Ranks                     []float64
}

// Evidence is the newest rows, for the gate.
type Evidence struct {
	Rows   Rows
	Losses packed.Floats[float32]
}
