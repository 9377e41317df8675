package store

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/etastream/etastream/internal/config"
)

// setting is a config key that bears on stored state.
type setting struct {
	key, value string
	binding    bool // the state means nothing under another value
}

func settings(cfg *config.Config) []setting {
	text := func(v any) string {
		data, _ := json.Marshal(v) // strings, finite numbers, and lists of them
		return string(data)
	}
	set := func(names []string) string { return text(slices.Sorted(slices.Values(names))) }
	number := func(v float64) string {
		switch {
		case v == 0:
			return config.Auto
		case math.IsInf(v, 1):
			return "infinite"
		}
		return text(v)
	}
	d, m := &cfg.Data, &cfg.MKL
	kernels := config.Auto
	if cfg.Kernels != nil {
		kernels = text(cfg.Kernels)
	}
	return []setting{
		{"kafka.input", text(cfg.Kafka.Input), true},
		{"data.label", text(d.Labels), true},
		{"data.task", d.Task, true},
		{"data.classes", text(d.Classes), true},
		{"data.features", set(d.Features), true},
		{"data.ignore", set(d.Ignore), true},
		{"data.categorical", set(d.Categorical), true},
		{"data.text", set(d.Text), true},
		{"data.numeric", set(d.Numeric), true},
		{"data.times", set(d.Times), true},
		{"data.required", set(d.Needed), true},
		{"data.zone", text(d.Zone), true},
		{"data.weight", text(d.Weight), true},
		{"data.id", text(d.ID), true},
		{"data.time", text(d.Time), true},
		{"data.label_time", text(d.LabelTime), true},
		{"labels.input", text(cfg.Labels.Input), true},
		{"labels.id", text(cfg.Labels.ID), false},
		{"labels.wait", cfg.Labels.Wait.String(), false},
		{"labels.default", text(cfg.Labels.Default.Text()), false},
		{"history.keys", text(cfg.History.Keys) + map[bool]string{true: " (none)"}[cfg.Timed() && cfg.History.Off], true},
		{"history.half_lives", text(cfg.History.HalfLives), true},
		{"kernels", kernels, true},
		{"mkl.loss", m.Loss, true},
		{"mkl.norm", number(m.Norm), true},
		{"mkl.penalty", m.Penalty, true},
		{"data.class_weights", fmt.Sprint(d.ClassWeights, " balanced=", d.Balanced), false},
		{"data.warmup", text(d.Warmup), false},
		{"mkl.huber_threshold", number(m.Huber), false},
		{"mkl.lambda", number(m.Lambda), false},
		{"mkl.half_life", number(m.HalfLife), false},
		{"mkl.batch", number(float64(m.Batch)), false},
	}
}

// Settings returns what a manifest keeps of a config.
func Settings(cfg *config.Config) map[string]string {
	values := map[string]string{}
	for _, s := range settings(cfg) {
		values[s.key] = s.value
	}
	return values
}

// Changes is how a config differs from the one under which state was stored.
type Changes struct {
	Adopted []string // those that the learner goes on under
	topic   string
	refused []config.Problem
}

// Compare returns how the config differs from the manifest's.
func (m *Manifest) Compare(cfg *config.Config) (c Changes) {
	c.topic = cfg.Kafka.State
	unset := settings(&config.Config{})
	for i, s := range settings(cfg) {
		old, stored := m.Settings[s.key]
		if !stored { // the key is newer than the state
			old = unset[i].value
		}
		if len(m.Settings) == 0 || old == s.value {
			continue
		}
		change := fmt.Sprintf("was %.300s and is now %.300s", old, s.value)
		if s.binding {
			c.refused = append(c.refused, config.Problem{Source: "stored state", Key: s.key, Cause: change})
		} else {
			c.Adopted = append(c.Adopted, s.key+" "+change)
		}
	}
	return c
}

// Err refuses the changes under which the state would mean nothing.
func (c Changes) Err() error {
	if c.refused == nil {
		return nil
	}
	return fmt.Errorf("the config does not fit the state on %s:\n%w\nChange it back; or add --retrain to 'pipeline run', which keeps the old model live until a new one does as well; or drop it with 'pipeline reset'",
		c.topic, &config.Error{Problems: c.refused})
}
