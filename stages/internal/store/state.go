package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etastream/etastream/internal/codec/envelope"
	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/kafka"
	"github.com/etastream/etastream/stages/internal/checkpoint"
)

// The types of document on the state topic.
const (
	typeManifest     = "manifest"
	typePart         = "part"
	typeContribution = "contribution"
)

// State is a view of the state topic, for one goroutine.
type State struct {
	// Head is the newest manifest as of the last Sync, or nil if there is none.
	// It must not be changed.
	Head *Manifest
	head envelope.Document
	log  *topicLog

	standby bool
}

// StandBy makes this the view of the training that is not being served: Head has that in the first place.
func (s *State) StandBy() { s.standby, s.Head = true, s.Head.standBy() }

// NewID returns a random name, for a lineage or for one writer's document.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// OpenState reads the state topic to its end.
func OpenState(ctx context.Context, client *kafka.Client, topic string) (*State, error) {
	s := &State{log: newTopicLog(client, topic)}
	return s, s.Sync(ctx, 0)
}

// Sync reads on to the end. If there is nothing new, it waits that long for some.
func (s *State) Sync(ctx context.Context, wait time.Duration) error {
	return retryGone(ctx, s.log, wait, func() error {
		doc, found := s.log.newest(typeManifest)
		if !found || doc == s.head || s.Head != nil && doc.Version <= s.Head.Sequence {
			return nil
		}
		data, err := s.log.read(ctx, doc)
		if err != nil {
			return err
		}
		m, err := decodeManifest(data)
		if err != nil {
			return fmt.Errorf("topic %s: %w", s.log.topic, err)
		}
		if s.standby {
			m = m.standBy()
		}
		s.Head, s.head = m, doc
		return nil
	})
}

// retryGone syncs and calls read, and does both again for as long as what read
// wanted has been superseded in the meantime.
func retryGone(ctx context.Context, l *topicLog, wait time.Duration, read func() error) error {
	var err error
	for before := int64(-2); before != l.next; wait = 0 {
		before = l.next
		if err := l.sync(ctx, wait); err != nil {
			return err
		}
		if err = read(); !errors.Is(err, errGone) {
			break
		}
	}
	return err
}

// PartReader returns a part of a checkpoint.
type PartReader = func(name string) ([]byte, error)

// LoadFor is Load for a job, which fails if its config cannot go on from the head.
func (s *State) LoadFor(ctx context.Context, cfg *config.Config, load func(*Manifest, PartReader) error) error {
	return s.Load(ctx, func(m *Manifest, read PartReader) error {
		if err := m.Compare(cfg).Err(); err != nil {
			return err
		}
		return load(m, read)
	})
}

// Load calls load with the head and a reader of its parts, and again with the new
// head if the parts were superseded meanwhile.
func (s *State) Load(ctx context.Context, load func(*Manifest, PartReader) error) error {
	for {
		m := s.Head
		err := load(m, func(name string) ([]byte, error) {
			version := cmp.Or(m.Checkpoint.Parts[name], m.Stream.Parts[name])
			doc := envelope.Document{Type: typePart, Lineage: m.Lineage, Version: version, Name: name}
			data, err := s.log.read(ctx, doc)
			if errors.Is(err, errGone) { // compaction may have kept only a later copy
				err = retryGone(ctx, s.log, 0, func() (err error) { data, err = s.log.read(ctx, doc); return err })
			}
			return data, err
		})
		if !errors.Is(err, errGone) {
			return err
		}
		if syncErr := s.Sync(ctx, 0); syncErr != nil || s.Head == m {
			return errors.Join(err, syncErr)
		}
	}
}

func partOf(m *Manifest, name string, data []byte) document {
	return document{envelope.Document{Type: typePart, Lineage: m.Lineage, Version: m.Sequence, Name: name}, data}
}

// WritePart writes one ahead of its manifest's Commit.
func (s *State) WritePart(ctx context.Context, m *Manifest, name string, data []byte) error {
	return s.log.write(ctx, partOf(m, name, data))
}

// WritePart is [State.WritePart] for any goroutine of any worker.
func WritePart(ctx context.Context, client *kafka.Client, topic string, place checkpoint.Place, name string, data []byte) error {
	return newTopicLog(client, topic).write(ctx, partOf(&Manifest{Lineage: place.Lineage, Sequence: place.Sequence}, name, data))
}

// Commit writes the fresh parts and then a manifest that follows the head, and
// reports whether it is the head now. If not, it has lost or has already been
// followed by another. A crash at any point leaves the old head or the new, whole.
func (s *State) Commit(ctx context.Context, m *Manifest, fresh map[string][]byte) (won bool, err error) {
	var docs []document
	for name, data := range fresh {
		docs = append(docs, partOf(m, name, data))
	}
	data, err := m.encode()
	if err != nil {
		return false, err
	}
	if err := s.log.write(ctx, docs...); err != nil {
		return false, err
	}
	own, err := s.log.writeOnce(ctx, document{envelope.Document{Type: typeManifest, Lineage: m.Lineage, Version: m.Sequence}, data})
	if err != nil {
		return false, err
	}
	if err := s.Sync(ctx, 0); err != nil {
		return false, err
	}
	if !slices.Contains(own, s.head) {
		// A loser withdraws, because a winner of an earlier release may send its key
		// twice, and compaction would then leave the loser ahead of it.
		return false, s.log.collect(ctx, typeManifest, func(doc envelope.Document) bool { return slices.Contains(own, doc) })
	}
	return true, s.collect(ctx)
}

// collect deletes what the head does not need. A later manifest can only refer to
// what this one does or to parts under its own number, so even a zombie that does
// this long afterwards deletes nothing that is live.
func (s *State) collect(ctx context.Context) error {
	m := s.Head
	live := map[envelope.Document]bool{s.head: true}
	for _, c := range m.checkpoints() {
		for name, version := range c.Parts {
			live[envelope.Document{Type: typePart, Lineage: m.Lineage, Version: version, Name: name}] = true
		}
	}
	const patience = 64 // commits, for a contribution that its writer left unfinished
	return s.log.collect(ctx, typeManifest, func(doc envelope.Document) bool {
		if doc.Type == typeContribution {
			return doc.Version < m.Sequence-patience
		}
		return (doc.Type == typeManifest || doc.Type == typePart) && doc.Version <= m.Sequence && !live[doc]
	})
}
