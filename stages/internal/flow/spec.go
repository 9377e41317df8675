package flow

import (
	"log/slog"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/crew"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/event/spill"
	"github.com/etastream/etastream/stages/internal/history"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/match"
	"github.com/etastream/etastream/stages/internal/shape"
)

// Config is what a chain is built from.
type Config struct {
	Job *config.Config
	Log *slog.Logger

	Policy learn.Policy // nil for a job's
	Hooks  learn.Hooks
	Asks   predict.Asks // what inline scores have besides the scores
	// Disk, if set, takes the waiting events that are not recent. Where it has lost some, any method
	// may return a [spill.Fault] or panic with one.
	Disk *spill.Folder
	// Held, if set, reports whether an older model is being held live.
	Held func() bool
	// Share, if set, begins a term from a checkpoint. Load calls it if the chain's middle can be shared.
	Share func(root string) (*crew.Seat, error)
	// OnUnmatched, if set, gets each label that matches no event, as a row.
	OnUnmatched func(from event.Origin, row *table.Batch, cause error)
}

func waitOf(cfg *config.Config) float64 {
	if cfg.Labels.Wait <= 0 {
		return math.Inf(1)
	}
	return cfg.Labels.Wait.Seconds()
}

// slack is how far a time may always be from its neighbours': too little to matter to a wait or a half-life.
func slack(cfg *config.Config) float64 { return min(waitOf(cfg)/4, 60) }

func shapeSpec(cfg *config.Config) shape.Spec {
	ignored := table.Among(slices.Concat(cfg.Features().Ignore, cfg.Data.Labels))
	remembered := table.Among(append(slices.Concat(cfg.History.Keys...), cfg.EventTime()))
	return shape.Spec{
		ID: cfg.Data.ID, Time: cfg.EventTime(), Labels: cfg.Data.Labels, KnownAt: cfg.Data.LabelTime,
		LabelID: cfg.Labels.ID, LabelTime: cfg.LabelTime(), FiledTime: cfg.FiledTime(),
		Void: cfg.Labels.VoidColumn(), OneTopic: cfg.OneTopic(),
		Classes:       cfg.Data.Classes,
		Warmup:        cfg.Data.Warmup,
		Value:         cfg.Labels.Value,
		Delay:         cfg.Labels.IsDelay(),
		LabelsMayLack: cfg.Labels.Wait > 0,
		KnownLater:    cfg.Labels.Input != "", // so an own label is from a backfill
		Unused:        func(column string) bool { return ignored(column) && (!cfg.Remembers() || !remembered(column)) },
		Spelling:      schemas.Field{Zone: cfg.Data.Zone, DateOrder: cfg.Data.DateOrder, Days: cfg.Kafka.Envelope != "" || cfg.Labels.Envelope != ""},
	}
}

func matchSpec(c Config, emit func(*event.Fact), refuse func(event.Label, error)) match.Spec {
	cfg := c.Job
	spec := match.Spec{
		Disk:       c.Disk,
		Wait:       waitOf(cfg),
		MaxWaiting: int64(cfg.Labels.MaxWaiting),
		Slack:      slack(cfg),
		Labels:     cfg.Data.Labels,
		LabelTopic: cfg.Labels.Input != "",
		LabelFile:  cfg.Labels.File != "",
		Updates:    cfg.Data.ID != "" && cfg.Kafka.Envelope == table.Debezium,
		OneTopic:   cfg.OneTopic(),
		Delay:      cfg.Labels.IsDelay(),
		Voids:      cfg.Labels.Void != nil && cfg.Data.ID != "",
		Emit:       emit,
		Refuse:     refuse,
	}
	if cfg.Labels.Default.Kind != table.Missing {
		for k := range cfg.Data.Labels {
			spec.Default = spec.Default.Append(k, cfg.Labels.Default)
		}
	}
	return spec
}

func historySpec(c Config, shapes *shape.Stage) history.Spec {
	cfg := c.Job
	spec := history.Spec{History: cfg.History, Data: cfg.Features(), Time: *shapes.TimeField(cfg.EventTime()), Columns: shapes.Columns}
	spec.Counts = cfg.MKL.Loss == config.Poisson
	if spec.Counts || cfg.MKL.Loss == config.Quantile { // few values and a stray word are still no classes
		spec.Data.Task = config.Regression
	}
	spec.Disk = c.Disk
	spec.History.Off = !cfg.Remembers()
	listed := cfg.History.Keys != nil && cfg.History.HalfLives != nil
	namesColumns := slices.ContainsFunc(cfg.Kernels, func(k config.Kernel) bool { return k.Columns != nil })
	spec.Searches = !listed && !namesColumns && c.Policy == nil
	spec.Held = func() bool { return c.Held != nil && c.Held() }
	return spec
}

// LearnSpec returns the part of a config that a learner takes.
func LearnSpec(cfg *config.Config) learn.Spec {
	spec := learn.Spec{Data: cfg.Features(), Kernels: cfg.Kernels, MKL: cfg.MKL, Envelope: cfg.Kafka.Envelope}
	if cfg.Data.Derive != nil {
		spec.Derived = new(cfg.Scope())
	}
	if cfg.Timed() {
		spec.Judge = learn.ByForecasts{}
	}
	return spec
}

func (c *Chain) learnSpec() learn.Spec {
	spec := LearnSpec(c.config.Job)
	spec.Policy, spec.History = c.config.Policy, c.middle.plan()
	return spec
}
