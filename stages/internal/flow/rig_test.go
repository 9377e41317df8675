package flow

import (
	"cmp"
	"log/slog"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/report"
	"github.com/etastream/etastream/internal/testkit/rowtest"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/checkpoint"
	"github.com/etastream/etastream/stages/internal/event"
	"github.com/etastream/etastream/stages/internal/message"
	"github.com/etastream/etastream/stages/internal/order"
	"github.com/etastream/etastream/stages/internal/shape"
)

const (
	start  = 1.7e9
	topics = "name: j\nkafka: {brokers: [b:1], input: events}\n"
	linear = "kernels: [{type: linear}]\nmkl: {lambda: 1e-4}\n"
)

// row is an event or a label. Its time is in "t".
type row = rowtest.Row

func timeOf(r row) float64 { return r["t"].(float64) }

func inOrder(rows []row) []row {
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	return rows
}

// rig is a chain on partitions in memory, driven as a worker would drive it.
type rig struct {
	testing.TB
	*Chain
	events, labels []*partition
	merger         *order.Merger
	messageRows    func() int
	joined         bool // the events have their labels, though the job has a topic of those
	log            strings.Builder
	journal        report.Journal
	parts          map[string][]byte
	team           *team       // nil for one worker
	learned        [][]float64 // the rows that the learner got
}

func newRig(t testing.TB, yaml string) *rig {
	r := &rig{TB: t, parts: map[string][]byte{}, messageRows: func() int { return 512 }}
	job, err := config.Parse("job.yaml", []byte(topics+yaml), config.Options{NoEnvironment: true})
	r.must(err)
	c := Config{Job: job, Log: slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	c.Hooks.OnRows = func(rows encode.Rows) {
		for i := range rows.Len() {
			r.learned = append(r.learned, slices.Clone(rows.Row(i)))
		}
	}
	r.Chain, r.journal.Log = New(c), c.Log
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// partition is a lane whose rows are all in memory.
type partition struct {
	*rig
	name          message.Partition
	rows          []row
	written       int // of the rows, those that are on the topic
	pulled, given int
	forecasts     []predict.Result
	faults        encode.Faults
}

func (r *rig) newPartition(name message.Partition, rows []row) *partition {
	return &partition{rig: r, name: name, rows: rows, written: len(rows), forecasts: make([]predict.Result, len(rows))}
}

func (p *partition) Name() message.Partition { return p.name }

func (p *partition) Next() (order.Run, order.Status, error) {
	switch p.pulled {
	case len(p.rows):
		return nil, order.Ended, nil
	case p.written:
		return nil, order.Idle, nil
	}
	first := p.pulled
	p.pulled = min(first+p.messageRows(), p.written)
	from := shape.Source{Labels: p.name.Labels, OwnLabels: p.joined || p.config.Job.Labels.Input == "", Partition: p.name.Number, Offset: -1}
	from.File = p.name.Number == event.Filed
	b, err := p.Open(rowtest.Batch(p.TB, p.rows[first:p.pulled]...), from)
	if err != nil {
		return nil, order.Behind, err
	}
	b.Forecasts = p.forecasts[first:p.pulled]
	return run{p, b}, order.Behind, nil
}

type run struct {
	*partition
	batch *shape.Batch
}

func (m run) Times() []float64 { return m.batch.Times }
func (m run) Done() error      { return nil }

func (m run) Give(row int, at event.Place) error {
	err := m.Add(m.batch, row, at)
	m.faults.Add(m.given, m.batch.Faults[row])
	m.given++
	return err
}

// write gives the topics one partition each.
func (r *rig) write(events, labels []row) {
	r.events = []*partition{r.newPartition(message.Partition{}, events)}
	r.labels = []*partition{r.newPartition(message.Partition{Labels: true}, labels)}
	r.open()
}

// open starts to read from the first rows that were not given.
func (r *rig) open() {
	var lanes []order.Lane
	for _, p := range slices.Concat(r.events, r.labels) {
		p.pulled = p.given
		lanes = append(lanes, p)
	}
	r.merger = r.Merge(lanes, false)
}

// read gives all that is written, and calls between after every few rows.
func (r *rig) read(between func()) {
	for moved := true; moved; {
		var err error
		moved, err = r.merger.Step(64)
		r.must(err)
		if r.team != nil && !r.Shared() && r.Shareable() {
			r.restart()
		}
		between()
	}
	r.must(r.Flush())
	r.journal.Note(r.InputTroubles())
}

// fit learns all of some rows, as of a file.
func (r *rig) fit(events, labels []row) {
	r.write(events, labels)
	r.read(func() {})
	r.finish()
}

func (r *rig) finish() {
	r.must(r.Finish())
	r.must(r.Learner().Flush())
}

// restart goes on from a checkpoint, as after a kill. It returns the bytes that the stages before the learner added.
func (r *rig) restart() (written int) {
	r.must(r.Flush())
	stored := func(name string) bool { return r.parts[name] != nil }
	stream := checkpoint.NewWriter(stored)
	stream.Place.Stored = slices.Collect(maps.Keys(r.parts))
	r.must(r.Save().Write(stream))
	learner, err := r.Learner().Save(stored)
	r.must(err)
	for name, part := range stream.Fresh {
		r.parts[name] = slices.Clone(part)
		written += len(part)
	}
	maps.Copy(r.parts, learner.Fresh)
	read := func(name string) ([]byte, error) { return slices.Clone(r.parts[name]), nil }
	r.config.Share = r.team.sharer(read)
	r.Chain, err = Load(r.config, Roots{Stream: stream.Root, Learner: learner.Root}, read)
	r.must(err)
	r.open()
	return written
}

// scores returns each event's first, or NaN.
func (r *rig) scores() (all []float64) {
	for _, p := range r.events {
		for _, f := range p.forecasts {
			all = append(all, append(slices.Clip(f.Scores), math.NaN())[0])
		}
	}
	return all
}

// labelsBy returns the label with which each row was learned, by the value of a numeric column.
func (r *rig) labelsBy(column string) map[float64]int {
	layout, labels := r.Learner().Forecaster().Layout(), map[float64]int{}
	if layout == nil {
		return labels
	}
	slot := layout.Slots[slices.IndexFunc(layout.Fields, func(f schemas.Field) bool { return f.Name == column })]
	for _, values := range r.learned {
		labels[values[slot]] = int(values[layout.Width])
	}
	return labels
}

func sameBits(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) })
}

// sameAs reports whether two rigs have the same forecasts, history and counts, to the bit.
func (r *rig) sameAs(other *rig) bool {
	return sameBits(r.scores(), other.scores()) && slices.Equal(r.History(), other.History()) && reflect.DeepEqual(r.Status(), other.Status())
}
