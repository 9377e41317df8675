package learn

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/basis"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/mkl"
)

// A checkpoint is a root part, which holds all that changes at every step, and
// parts that never change: bases, metrics and window segments. Each is named by
// its content, so an unchanged part is written once.

var decoding = func() cbor.DecMode {
	mode, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32, MaxMapPairs: 1 << 20, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err != nil {
		panic(err)
	}
	return mode
}()

// Saved is a checkpoint.
type Saved struct {
	Root  string
	Names []string          // of all the parts
	Fresh map[string][]byte // those that are not stored yet
}

// put adds a part. It is encoded only if it has no name yet, or is not stored.
func (s *Saved) put(name *string, kind string, stored func(string) bool, encode func() ([]byte, error)) error {
	if *name == "" || !stored(*name) {
		data, err := encode()
		if err != nil {
			return err
		}
		sum := sha256.Sum256(data)
		if *name = kind + "-" + hex.EncodeToString(sum[:10]); !stored(*name) {
			s.Fresh[*name] = data
		}
	}
	s.Names = append(s.Names, *name)
	return nil
}

// Save returns a checkpoint, given a test for the parts that are stored already.
// It refuses a learner whose weights are not finite.
func (l *Learner) Save(stored func(name string) bool) (*Saved, error) {
	s := &Saved{Fresh: map[string][]byte{}}
	var errs []error
	put := func(name *string, kind string, value any) {
		errs = append(errs, s.put(name, kind, stored, func() ([]byte, error) { return cbor.Marshal(value) }))
	}
	for _, t := range l.teams() {
		if !t.finite() {
			return nil, errors.New("the model is not finite, and is neither saved nor published")
		}
		errs = append(errs, s.put(&t.BasisPart, "basis", stored, func() ([]byte, error) { return t.encoded, nil }))
		errs = append(errs, s.put(&t.MetricPart, "metric", stored, t.metric.MarshalBinary))
	}
	for _, seg := range l.Window.Segments {
		put(&seg.Name, "rows", seg.rows)
	}
	put(&s.Root, "learner", &l.state)
	return s, errors.Join(errs...)
}

func (t *team) finite() bool {
	return !slices.ContainsFunc(t.Racers, func(r *racer) bool {
		return slices.ContainsFunc(r.Solver.Weights(), func(v float32) bool { return v*0 != 0 })
	})
}

// Source is where a checkpoint is loaded from.
type Source struct {
	Root string // empty for a new learner
	Read func(name string) ([]byte, error)
	// Earlier, if set, is a learner whose unchanging parts need not be read again.
	Earlier *Learner
	// NoWindow leaves out the window, for a learner that will only delegate.
	NoWindow bool
}

func (s Source) decode(name string, into any) error {
	data, err := s.Read(name)
	if err == nil {
		err = decoding.Unmarshal(data, into)
	}
	return err
}

// Load returns a learner that goes on, bit for bit, like the one that was saved.
func Load(cfg *config.Config, log *slog.Logger, from Source) (*Learner, error) {
	l := New(cfg, log)
	if from.Root == "" {
		return l, nil
	}
	if err := l.load(from); err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", from.Root, err)
	}
	return l, nil
}

func (l *Learner) load(from Source) (err error) {
	if err := from.decode(from.Root, &l.state); err != nil {
		return err
	}
	if l.Rejected == nil {
		l.Rejected = map[encode.Reason]int64{}
	}
	if l.Warmup != nil {
		l.state = state{Rows: l.Rows, Rejected: l.Rejected, Warmup: l.Warmup}
		return l.validateWarmup()
	}
	if l.layout, err = encode.NewLayout(l.Fields); err != nil {
		return err
	}
	if from.NoWindow {
		l.Window.Segments = nil
	}
	for _, seg := range l.Window.Segments {
		if seg == nil {
			return errDamaged
		}
		if err := from.decode(seg.Name, &seg.rows); err != nil {
			return err
		}
	}
	if err := l.validate(); err != nil {
		return err
	}
	for _, t := range l.teams() {
		if err := t.load(from); err != nil {
			return err
		}
		if !slices.Equal(t.basis.Fields, l.Fields) {
			return errDamaged
		}
		t.reenter(&l.cfg.MKL)
		if err := l.attachSolvers(t); err != nil {
			return err
		}
	}
	return nil
}

func (t *team) load(from Source) (err error) {
	if from.Earlier != nil {
		for _, old := range from.Earlier.teams() {
			if old.BasisPart == t.BasisPart && old.MetricPart == t.MetricPart {
				t.basis, t.encoded, t.metric = old.basis, old.encoded, old.metric
				return nil
			}
		}
	}
	if t.encoded, err = from.Read(t.BasisPart); err != nil {
		return err
	}
	if t.basis, err = basis.Decode(t.encoded); err != nil {
		return err
	}
	metric, err := from.Read(t.MetricPart)
	if err != nil {
		return err
	}
	t.metric = &mkl.Metric{}
	return t.metric.UnmarshalBinary(metric)
}

// reenter starts the race again from the leader's weights, if the config now asks
// for other racers.
func (t *team) reenter(m *config.MKL) {
	racers, leader := entrants(m, len(t.basis.Groups))
	if slices.EqualFunc(racers, t.Racers, func(a, b *racer) bool {
		return a.Strength == b.Strength && a.HalfLife == b.HalfLife && a.Uniform == b.Uniform
	}) {
		return
	}
	for _, r := range racers {
		if !r.Uniform {
			r.Solver = t.leader().Solver
		}
	}
	t.Racers, t.Leader = racers, leader
}
