// Package inline scores each event with the live model, as a consumer would whose history is
// up to the event before. It stores nothing.
package inline

import (
	"github.com/etastream/etastream/internal/feature/encode"
	"github.com/etastream/etastream/internal/feature/history"
	"github.com/etastream/etastream/internal/predict"
	"github.com/etastream/etastream/internal/table"
	"github.com/etastream/etastream/stages/internal/event"
)

// Stage reads each event at its own time, and scores many at once, since only so is a model quick.
// One goroutine may Take while another calls the rest, except for Serve.
type Stage struct {
	asks  predict.Asks
	model *predict.Predictor // nil while there is none
	lag   lag
	since int64 // the rows that the learner had when the model was set

	rows encode.Rows

	// These are Take's.
	event         history.Event
	row, features []float64
}

// New takes what scores have besides the scores.
func New(asks predict.Asks) *Stage { return &Stage{asks: asks} }

// Bind returns a model with the history that is served, or nil if it reads one and there is none.
func Bind(p *predict.Predictor, served *history.Store) *predict.Predictor {
	switch {
	case p == nil || p.Basis.Plan == nil:
		return p
	case served == nil:
		return nil
	}
	p = new(*p)
	p.History = served.Under(p.Basis.Plan)
	return p
}

// Serve sets the model of a stage that has been flushed. It is nil, or for Take comes from [Bind].
// The learner has so many rows by now.
func (s *Stage) Serve(p *predict.Predictor, learned int64) {
	s.model, s.since = p, learned
	s.lag, s.rows = lag{}, encode.Rows{}
	if p != nil && p.Basis.Plan != nil {
		s.features = make([]float64, len(p.Basis.Plan.Features))
	}
}

// Take reads the features of an event that came, if its batch has room for answers.
func (s *Stage) Take(f *event.Fact) {
	b, i := f.Row.Batch, f.Row.Index
	if f.Kind != event.Came || b == nil || b.Answers == nil || s.model == nil {
		return
	}
	layout := s.model.Basis.Layout
	rows, faults := b.Encode(layout)
	if faults[i] != nil {
		b.Answers[i].Fault = faults[i]
		return
	}
	s.row = append(s.row[:0], rows.Row(i)...)
	if plan := s.model.Basis.Plan; plan != nil {
		s.model.AddPast(s.row, s.features, &s.event, f.Row.Cells(plan.Columns))
	}
	f.Served = s.row
}

// Compare notes how far some events' answers are from the learner's forecasts.
func (s *Stage) Compare(facts []event.Fact) {
	for i := range facts {
		if f := &facts[i]; f.Forecast != nil && f.Row.Batch.Answers != nil {
			s.lag.note(f.Row.Batch.Answers[f.Row.Index].Result, f.Forecast)
		}
	}
}

// Answer scores the events that Take has read, which are among some facts.
func (s *Stage) Answer(facts []event.Fact) error {
	s.rows.Truncate(0)
	var answers []*event.Answer
	for i := range facts {
		f := &facts[i]
		if f.Served == nil {
			continue
		}
		rows, _ := f.Row.Batch.Encode(s.model.Basis.Layout)
		row := rows.Slice(f.Row.Index, f.Row.Index+1)
		row.Values = f.Served
		s.rows.Append(row)
		answers = append(answers, &f.Row.Batch.Answers[f.Row.Index])
	}
	if answers == nil {
		return nil
	}
	result, err := s.model.Detail(s.rows, s.model.Rows(s.rows), s.asks)
	if err != nil {
		return err
	}
	for i, a := range answers {
		a.Result = result.Slice(i, i+1)
	}
	return nil
}

// Table answers rows that have no time, and so pass no other stage. It takes the learner's
// forecasts of some of the first.
func (s *Stage) Table(b *table.Batch, forecasts [][]float64) ([]event.Answer, error) {
	answers := make([]event.Answer, b.Rows)
	if s.model != nil {
		rows, faults := (&event.Batch{Batch: b}).Encode(s.model.Basis.Layout)
		result, err := s.model.Detail(rows, s.model.Rows(rows), s.asks)
		if err != nil {
			return nil, err
		}
		for i := range answers {
			answers[i].Fault = faults[i]
			if faults[i] == nil {
				answers[i].Result = result.Slice(i, i+1)
			}
		}
	}
	for i, forecast := range forecasts {
		if forecast != nil {
			s.lag.note(answers[i].Result, forecast)
		}
	}
	return answers, nil
}

// Outrun reports whether the model has fallen behind a learner that has learned so many rows.
func (s *Stage) Outrun(learned int64) bool {
	if s.model == nil {
		return s.lag.rows > 0
	}
	// Publishing takes as long as thousands of rows, so an old job must not do so at every step.
	const fewRows, share, manyRows = 128, 64, 1 << 15
	newer := learned - s.since
	if newer >= 0 && newer < min(max(learned/share, fewRows), manyRows) {
		return false
	}
	// A young learner's forecasts are no measure yet, and its models cost little.
	const growth = 16
	young := learned < manyRows && newer >= learned/growth
	return young || s.lag.matters()
}
