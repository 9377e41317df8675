package checkpoint

import (
	"github.com/etastream/etastream/internal/num/packed"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
)

// These types are the stored format, by their fields' names. No name ever changes,
// and the working types are converted to and from them.

// Root is the part that holds all that changes at every step.
type Root struct {
	Rows     int64
	Rejected map[string]int64
	Warmup   *Warmup

	Fields  []schemas.Field
	Target  Target
	Pending Rows
	Window  Window
	Age     int64

	Champion, Challenger *Race
	Review               Review
	Detector             Detector
	Scoreboard           Scoreboard
	Evidence             Evidence
}

// Work is the outcome of one delegate's round.
type Work struct {
	Rows       int64
	Rejected   map[string]int64
	NewClasses []string // which the learner must add before the round can count
	Target     Target   // with the counts of this round alone
	Window     Rows
	Blocks     []float64 // mean losses, for the drift detector
	Scoreboard Scoreboard
	Evidence   Evidence
	Review     Review
	Teams      []*Race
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
	Names  []string
	Rows   []RawRow
	Varied bool
	Wait   int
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
	Kind table.Kind // whose numbers are part of the format
	Num  float64
	Str  string
	Vec  []float64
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

// Window is the recent rows.
type Window struct {
	Capacity int
	Segments []Segment
	Tail     Rows
	Skipped  int
}

// Segment names a part that holds Rows.
type Segment struct{ Name string }

// Race is a basis and its racers.
type Race struct {
	ID                    string
	BasisPart, MetricPart string
	Built                 int
	Profile               []Extent
	Racers                []Racer
	Leader, Steps         int
	Cursor                int64
}

// Extent stores a design.Extent.
type Extent struct {
	Low, High float64
	Levels    []float64
	Outside   float64
}

// Racer is one solver, as it marshals itself, and its standing.
type Racer struct {
	Strength, HalfLife float64
	Uniform            bool
	Loss               float64
	Trained            int
	Solver             []byte
}

// Review is when the basis is looked at, and how a new one does.
type Review struct {
	Due, Interval, Hastened int64
	Tried, Promotions       int
	Trial                   int
	Sum, Squares            float64
}

// Detector is the watch for drift.
type Detector struct {
	Alarms         int
	Sum            float64
	Count, Blocks  int
	Mean, Variance float64
	Excess         float64
}

// Scoreboard has the errors of the published model, the constant and the baseline.
type Scoreboard struct{ Total, Recent [3]Tally }

// Tally stores a tally.Tally.
type Tally struct {
	Values, Squared, Absolute float64
	Labels, Errors            float64
	Scored, LogLoss           float64
	Ranks                     []float64
}

// Evidence is the newest rows, for the gate.
type Evidence struct {
	Rows   Rows
	Losses packed.Floats[float32]
}
