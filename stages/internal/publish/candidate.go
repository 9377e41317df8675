package publish

import (
	"errors"
	"time"

	"github.com/etastream/etastream/stages/internal/learn"
	"github.com/etastream/etastream/stages/internal/store"
)

// candidate returns the model to offer, if one is wanted, and whether no later one is owed for these rows.
func (p *Publisher) candidate(w Work, wanted bool) (s *learn.Snapshot, covered bool) {
	if !wanted || p.base.Held == store.HeldByRollback {
		return nil, wanted
	}
	snapshot, covered := w.Learner.Snapshot, true
	if w.More && w.Learner.Provisional() && w.Learner.Counts().Rows > 0 {
		snapshot, covered = w.Learner.Glimpse, false
	}
	s, err := snapshot()
	if errors.Is(err, learn.ErrNoRows) {
		return nil, covered
	} else if err != nil {
		p.log.Warn("the rows so far give no model", "cause", err)
		return nil, false
	}
	u := s.Update
	if u.Importance = p.importance.of(s, !w.Routine); w.Stream != nil {
		u.Join, u.RejectedRows = &w.Stream.Counts, u.RejectedRows+w.Stream.Rejected
	}
	if s.Basis.Plan != nil {
		u.HistoryTopic, u.HistoryLineage = p.cfg.History.Topic, p.base.Past()
	}
	return s, covered
}

// importance is measured only now and then, which bounds its share of the job's time.
type importance struct {
	rises map[string]float64
	rows  int64
	due   time.Time
}

func (m *importance) of(s *learn.Snapshot, last bool) map[string]float64 {
	const share, manyRows = 40, 1 << 16
	grown := s.Update.Rows - m.rows
	if began := time.Now(); m.rises == nil || grown < 0 || grown > min(m.rows/16, manyRows) && (last || began.After(m.due)) {
		m.rises, m.rows = s.Importance(), s.Update.Rows
		m.due = began.Add(share * time.Since(began))
	}
	return m.rises
}
