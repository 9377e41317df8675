package join

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/schemas"
	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/learn/checkpoint"
)

// page is one of the history's. Its data is let go once it is stored.
type page struct {
	history.Page
	name string
}

// Saved is a join as it was at one moment. It may be used while the join goes on.
type Saved struct {
	Counts   schemas.Join
	Rejected int64

	root     checkpoint.Join
	segments [2][]*segment
	pages    []*page
}

// Save returns the state of a join that has been flushed. Whole makes the history's pages start afresh.
func (j *Join) Save(whole bool) *Saved {
	s := &Saved{Counts: j.Counts(), root: checkpoint.Join{
		Version: checkpoint.Version, Counts: j.counts, Rejected: map[string]int64{}, Repeats: j.repeats, Last: j.last, NewestLabel: j.newestLabel,
		Covered: j.covered, Counted: j.counted, Surveying: j.past.surveying, Steps: slices.Clip(j.past.steps), Levels: j.past.levels,
		Retired: j.past.retired, Fresh: slices.Clone(j.past.fresh),
	}}
	s.root.Counts.Delays, s.root.Counts.Evicted = s.Counts.Delays, s.Counts.Evicted
	for reason, n := range j.rejected {
		s.root.Rejected[string(reason)], s.Rejected = n, s.Rejected+n
	}
	for _, c := range j.columns.columns {
		s.root.Columns = append(s.root.Columns, checkpoint.Column{Name: c.Name, Nested: c.Nested})
	}
	for k, l := range []*ledger{&j.events, &j.labels} {
		var states []byte
		for _, g := range l.segments {
			if g != nil {
				if states = append(states, g.states...); len(g.starts) < segmentRows {
					g = &segment{data: g.data} // which the join goes on appending to
				}
			}
			s.segments[k] = append(s.segments[k], g)
		}
		s.root.Ledgers[k] = checkpoint.Ledger{First: l.first, Next: l.next, States: s2.Encode(nil, states)}
	}
	if p := &j.past; p.store != nil {
		if whole || !p.store.Tracked {
			p.pages, p.store.Tracked = nil, true
		}
		fresh, outdated := p.store.Changes(checkpoint.Each(p.pages, func(p *page) history.Page { return p.Page }))
		p.pages = slices.Concat(p.pages[outdated:], checkpoint.Each(fresh, func(p history.Page) *page { return &page{Page: p} }))
		s.pages, s.root.History = p.pages, p.store.History
	}
	return s
}

// Write returns the checkpoint, given a test for the parts that are stored already.
func (s *Saved) Write(stored func(name string) bool) (*checkpoint.Writer, error) {
	w, root := checkpoint.NewWriter(stored), s.root
	for k, segments := range s.segments {
		for _, g := range segments {
			name := ""
			if g != nil {
				w.PutBytes(&g.name, "waiting", g.data)
				name = g.name
			}
			root.Ledgers[k].Segments = append(root.Ledgers[k].Segments, name)
		}
	}
	for _, p := range s.pages {
		if w.PutBytes(&p.name, "history", p.Data); stored(p.name) {
			p.Data = nil
		}
		root.Pages = append(root.Pages, checkpoint.Page{Name: p.name, First: p.First, Span: p.Span})
	}
	w.PutValue(&w.Root, "join", root)
	return w, w.Err
}

// Pages returns the names of the history's pages in order, after a Write.
func (s *Saved) Pages() []string {
	return checkpoint.Each(s.pages, func(p *page) string { return p.name })
}

// Pages returns the names of those that the join was loaded with, or has saved.
func (j *Join) Pages() []string { return (&Saved{pages: j.past.pages}).Pages() }

// Unsaved reports whether the history has changed since the last Save.
func (j *Join) Unsaved() bool { return j.past.store != nil && j.past.store.Changed() }

// History returns the whole of it as one page, or nil if there is none.
func (j *Join) History() []byte {
	if j.past.store == nil {
		return nil
	}
	return j.past.store.Bytes()
}

// Plan returns the history that a stored join keeps, which its learner must be loaded with.
func Plan(name string, read checkpoint.Reader) (*schemas.History, error) {
	var root checkpoint.Join
	if name == "" {
		return nil, nil
	}
	err := read.Decode(name, &root)
	return root.History, err
}

// Load returns a join that goes on like the one that was saved under a name, or a new one for "".
func Load(cfg *config.Config, learner *learn.Learner, name string, read checkpoint.Reader, log *slog.Logger) (j *Join, err error) {
	if j = New(cfg, learner, log); name == "" {
		return j, nil
	}
	defer func() {
		if recover() != nil { // an entry that runs past its end
			err = checkpoint.ErrDamaged
		}
		if err != nil {
			err = fmt.Errorf("checkpoint %s: %w", name, err)
		}
	}()
	var root checkpoint.Join
	if err := read.Decode(name, &root); err != nil {
		return nil, err
	}
	j.counts, j.repeats, j.last, j.newestLabel, j.covered, j.counted = root.Counts, root.Repeats, root.Last, root.NewestLabel, root.Covered, root.Counted
	j.past = past{surveying: root.Surveying, steps: root.Steps, levels: root.Levels, retired: root.Retired}
	for reason, n := range root.Rejected {
		j.rejected[encode.Reason(reason)] = n
	}
	for _, c := range root.Columns[len(j.columns.columns):] {
		j.columns.number(c.Name, c.Nested)
	}
	for k, l := range []*ledger{&j.events, &j.labels} {
		if err := l.load(root.Ledgers[k], read); err != nil {
			return nil, err
		}
	}
	if root.History != nil {
		err = j.past.load(&root, cfg.History.MaxKeys, read)
	}
	if err == nil {
		j.index()
	}
	return j, err
}

func (l *ledger) load(stored checkpoint.Ledger, read checkpoint.Reader) error {
	states, err := s2.Decode(nil, stored.States)
	if err != nil {
		return err
	}
	l.first, l.next, l.segments = stored.First, stored.Next, make([]*segment, len(stored.Segments))
	for k, name := range stored.Segments {
		if name == "" {
			continue
		}
		g := &segment{name: name, latest: -never}
		if g.data, err = read(name); err != nil {
			return err
		}
		for at := 0; at < len(g.data); at += 4 + int(le.Uint32(g.data[at:])) {
			g.starts = append(g.starts, uint32(at))
			if g.latest = max(g.latest, g.at(len(g.starts)-1).time()); states[len(g.starts)-1] < matched {
				g.open++
			}
		}
		if int64(len(g.starts)) != min(l.next-(l.first+int64(k))*segmentRows, segmentRows) {
			return checkpoint.ErrDamaged
		}
		g.states, states = slices.Clone(states[:len(g.starts)]), states[len(g.starts):]
		l.segments[k], l.open = g, l.open+int64(g.open)
	}
	return nil
}

func (p *past) load(root *checkpoint.Join, maxKeys int, read checkpoint.Reader) error {
	if err := p.open(root.History, maxKeys); err != nil {
		return err
	}
	copy(p.fresh, root.Fresh)
	p.store.Tracked, p.store.Evicted = true, root.Counts.Evicted
	for _, stored := range root.Pages {
		data, err := read(stored.Name)
		if err == nil {
			err = p.store.Apply(data)
		}
		if err != nil {
			return err
		}
		p.pages = append(p.pages, &page{history.Page{First: stored.First, Span: stored.Span}, stored.Name})
	}
	return nil
}

// index makes the maps and queues from the ledgers.
func (j *Join) index() {
	j.byID = make(map[uint64]int64, j.events.open)
	j.events.each(func(n int64, e entry, s state) {
		if j.byID[e.id()] = n; s < matched && j.wait < never {
			j.deadlines.push(due{e.time() + j.wait, n})
		}
	})
	j.labels.each(func(n int64, e entry, s state) {
		switch s {
		case waiting:
			j.future.push(due{e.time(), n})
		case held:
			j.heldLabels[j.byID[e.id()]] = n
		case early:
			j.earlyByID[e.id()] = n
			j.orphans.push(due{e.time() + j.wait, n})
		}
	})
}
